"""Recipes, read as their writer meant them or refused."""

import re
from contextlib import chdir
from pathlib import Path
from typing import Any, NoReturn

import jsonargparse
import yaml
from lightning.pytorch.cli import LightningArgumentParser

from poseseg.data.formats.yaml_files import children, line_of, read_nodes
from poseseg.errors import DataError, first_few
from poseseg.files import tidy_name

# Where names stand, of which "no", "on" and "010" are as good as any other.
_NAMES = dict.fromkeys(("classes", "class_names", "joints", "skeleton"), "sequence") | {"rename": "mapping"}
# YAML 1.1 reads 010 as 8, and 1:30 as 90.
_OTHER_BASE = re.compile(r"[-+]?(0+[1-7][0-7]+|[1-9]\d*(:[0-5]?\d)+)")


class RecipeParser(LightningArgumentParser):
    """jsonargparse would decode a recipe by the locale, let the last of two equal keys win, and not name the file."""

    _recipes: tuple[str, ...] = ()

    def parse_path(self, path: Any, *arguments: Any, **options: Any) -> jsonargparse.Namespace:
        if not (file := Path(path).expanduser()).is_file():  # a pipe can be read only once
            return super().parse_path(path, *arguments, **options)
        self._recipes += (str(file),)
        text = _unambiguous(file)
        with chdir(file.parent):  # a recipe may name other recipes beside it
            return self.parse_string(text, file.name, *arguments, **options)

    def error(self, message: str, *arguments: Any, **options: Any) -> NoReturn:
        if not self._recipes:
            super().error(message, *arguments, **options)
        raise DataError(
            f"{first_few(self._recipes)}, or an option given with it: {message}\n"
            f"`{self.prog} --help` lists the keys. Write numbers like 0.001, and put text in quotes."
        )


def _unambiguous(file: Path) -> str:
    nodes = read_nodes(file)
    if not nodes or not isinstance(nodes[0], yaml.MappingNode):
        raise DataError(f"{file}: a recipe has keys such as model, data and trainer, each with a colon and a space.")
    pairs = (pair for node in nodes if isinstance(node, yaml.MappingNode) for pair in node.value)
    lists = (value for key, value in pairs if _NAMES.get(key.value.rpartition(".")[2]) == value.id)
    for name in (child for names in lists for child in children(names) if isinstance(child, yaml.ScalarNode)):
        name.tag, name.style, name.value = "tag:yaml.org,2002:str", "'", tidy_name(name.value)
    for node in nodes:
        if isinstance(node, yaml.ScalarNode) and not node.style and _OTHER_BASE.fullmatch(node.value):
            raise DataError(
                f"{file}: {line_of(node)}: YAML reads {node.value} as {yaml.safe_load(node.value)}. "
                "Write a number without leading zeros or colons, and put text in quotes."
            )
    return yaml.serialize(nodes[0], allow_unicode=True)
