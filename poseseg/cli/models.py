"""`poseseg models`"""

import rich
from rich.table import Table

from poseseg.cli import verb_parser
from poseseg.zoo.registry import WEIGHTS, list_models


def main(arguments: list[str]) -> None:
    parser = verb_parser("models")
    parser.add_argument("pattern", nargs="?", default="*", help="a wildcard such as 'ghrcpn*'")
    table = Table("Name", "Class", "What it gives", box=None, caption="Each set has its own terms, on its model card.")
    for name in list_models(parser.parse_args(arguments).pattern):
        table.add_row(name, WEIGHTS[name].model, WEIGHTS[name].summary)
    rich.print(table)
