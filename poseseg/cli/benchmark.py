"""`poseseg benchmark`"""

from pathlib import Path
from typing import Any

from poseseg import load
from poseseg.cli import add_runtime_arguments, verb_parser
from poseseg.files import PHOTO, write_json
from poseseg.zoo.registry import MODEL_MODULES, model_class


def main(arguments: list[str]) -> None:
    parser = verb_parser("benchmark")
    parser.add_argument("model", help="anything that load opens; or a class such as HRNetPose, which is untrained")
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="photos, folders or patterns; default: the demo's")
    parser.add_argument("--seconds", type=float, default=5, help="for each measurement; default: %(default)s")
    parser.add_argument("-o", "--output", type=Path, help="also write the figures to this JSON file")
    add_runtime_arguments(parser)
    options = parser.parse_args(arguments)

    import rich
    from rich.table import Table

    from poseseg.media import IMAGE_SUFFIXES, find_files
    from poseseg.tasks.deployable import default_device
    from poseseg.tasks.timing import measure

    photos = find_files(options.sources, IMAGE_SUFFIXES) if options.sources else [PHOTO]
    model: Any = model_class(options.model)().eval() if options.model in MODEL_MODULES else load(options.model)
    model = model.to(options.device or default_device()).optimize(options.runtime or "auto")
    figures = measure(model, photos, options.seconds)
    print(repr(model))
    table = Table("Measure", "Value", box=None)
    for name, value in figures.items():
        table.add_row(name.replace("_", " "), f"{value:.2f}")
    rich.print(table)
    if options.output:
        write_json(options.output, figures, indent=1)
