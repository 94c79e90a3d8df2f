"""MkDocs hooks that make pages of the README, the changelog, the cards and the notebooks, which lie outside docs/.

Links are written as paths in the repository, so that they work there too, and are turned into the site's here.
"""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS, WEIGHTS = ROOT / "docs", ROOT / "poseseg/zoo/weights"
SOURCES = {
    "index.md": ROOT / "README.md",
    "changelog.md": ROOT / "CHANGELOG.md",
    **{f"cards/{card.parent.name}.md": card for card in WEIGHTS.glob("*/README.md")},
    **{f"notebooks/{notebook.stem}.md": notebook for notebook in ROOT.glob("examples/*.ipynb")},
}
PAGES = {source: page for page, source in SOURCES.items()}


def notebook_parts(text: str) -> Iterator[str]:
    for cell in json.loads(text)["cells"]:
        source = "".join(cell["source"])
        yield source if cell["cell_type"] == "markdown" else f"```python\n{source}\n```"
        for output in cell.get("outputs", ()):
            data = output.get("data") or {"text/plain": output["text"]}
            if "image/jpeg" in data:
                yield f"![The cell's picture](data:image/jpeg;base64,{data['image/jpeg'].strip()})"
            else:
                yield f"```text\n{''.join(data['text/plain']).rstrip()}\n```"


def scores_of(marker: re.Match[str]) -> str:
    """The section of a card that `<!-- scores: NAME -->` stands for, as a quotation."""
    card = (WEIGHTS / marker[1] / "README.md").read_text(encoding="utf-8")
    section = card.split("\n## Scores\n")[1].split("\n## ")[0]
    return "\n".join(f"> {line}" for line in section.strip().splitlines())


def on_files(files: Files, config: MkDocsConfig) -> None:
    for page, source in SOURCES.items():
        text = source.read_text(encoding="utf-8")
        content = "\n\n".join(notebook_parts(text)) if source.suffix == ".ipynb" else text
        files.append(File.generated(config, page, content=content))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    here = page.file.src_uri

    def on_the_site(link: re.Match[str]) -> str:
        target = (SOURCES.get(here, DOCS / here).parent / link[0]).resolve()
        there = PAGES.get(target) or Path(os.path.relpath(target, DOCS)).as_posix()
        return posixpath.relpath(there, posixpath.dirname(here))

    markdown = re.sub(r"(?<=\]\()[\w./-]+(?=[#)])", on_the_site, markdown)
    return re.sub(r"^<!-- scores: (\w+) -->$", scores_of, markdown, flags=re.MULTILINE)
