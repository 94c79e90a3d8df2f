"""YAML that says one thing only, and whose aliases do not multiply."""

from pathlib import Path
from typing import Any

import yaml

from poseseg import limits
from poseseg.data.formats.common import reading
from poseseg.errors import DataError

# libyaml is faster than PyYAML's own parser, and allows tabs after a value.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_nodes(file: Path) -> list[yaml.Node]:
    """The nodes of a file in UTF-8 or UTF-16, with the root first. None for an empty file."""
    limits.check_file_size(file, limits.MAX_MARKUP_BYTES)
    content = file.read_bytes()
    try:
        with reading(file, "the file"):
            _check_extent(content)
            root = yaml.compose(content, _LOADER)
            nodes = list(dict.fromkeys(limits.nested_values(root, limits.MAX_VALUES, children))) if root else []
    except yaml.YAMLError as error:
        raise DataError(
            f"{file}: not valid YAML in UTF-8 ({' '.join(str(error).split())}). "
            "Save it as UTF-8, indent with spaces, and put a path with backslashes in single quotes."
        ) from error
    for mapping in (node for node in nodes if isinstance(node, yaml.MappingNode)):
        seen = set()
        for key, _ in mapping.value:
            if not isinstance(key, yaml.ScalarNode):
                raise DataError(f"{file}: {line_of(key)}: a key must be a name or a number. Put it in quotes.")
            if key.value in seen and key.value != "<<":
                raise DataError(f"{file}: {line_of(key)}: the key {key.value!r} is there twice. Keep one.")
            seen.add(key.value)
    return nodes


def _check_extent(content: bytes) -> None:
    """Before nodes are built, which libyaml does by a recursion that has no bound."""
    depth = count = 0
    for event in yaml.parse(content, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.MAX_NESTING:
            raise limits.too_deep()
        if (count := count + isinstance(event, yaml.NodeEvent)) > limits.MAX_VALUES:
            raise DataError(f"it is over the limit of {limits.MAX_VALUES} values. Shorten it.")


def children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def line_of(node: yaml.Node) -> str:
    return f"line {node.start_mark.line + 1}"


def as_spelt(node: yaml.Node) -> Any:
    """Dicts, lists and text, so that a class called "no" or "010" keeps its name."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: as_spelt(value) for key, value in node.value}
    return list(map(as_spelt, node.value)) if isinstance(node, yaml.SequenceNode) else node.value
