"""The model card that is saved beside fine-tuned weights."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


def write_card(
    model: str, arguments: Mapping[str, Any], facts: Mapping[str, Any], base_name: str = "", base_card: str = ""
) -> str:
    """Markdown with what is known of a model. The card of the weights it started from is quoted, for their terms."""
    # A detector may be a folder on this computer, which is nobody else's business.
    arguments = {
        key: Path(v).name if key == "detector" and v and Path(v).exists() else v for key, v in arguments.items()
    }
    example = "keypoints" if "frames" in arguments else '"photo.jpg"'
    sections = [
        "---\nlibrary_name: poseseg\ntags: [poseseg]\n---",
        f"# {model}",
        f'```python\nimport poseseg\n\nmodel = poseseg.load("this folder or Hub id")\nmodel.predict({example})\n```',
        f"## Settings\n\n{_code_block(arguments)}",
        f"## Training and scores\n\n{_code_block(facts) if facts else 'poseseg has not trained these weights.'}",
        "## Data, terms and known failures\n\nNot stated by the author of these weights.",
    ]
    if base_card:
        quoted = re.sub(r"(?m)^", "> ", _FRONT_MATTER.sub("", base_card).strip())
        name = re.sub(r"[^\w./ -]", "_", base_name)
        sections.append(f"## Base weights\n\nMade from `{name}`, whose terms still apply. Its own card:\n\n{quoted}")
    return "\n\n".join(sections) + "\n"


def _code_block(values: Mapping[str, Any]) -> str:
    """One line of JSON per value, so that users' names can neither end the block nor become markup."""
    lines = (f"{json.dumps(key, ensure_ascii=False)}: {json.dumps(v, ensure_ascii=False)}" for key, v in values.items())
    return "\n".join(["```yaml", *lines, "```"])
