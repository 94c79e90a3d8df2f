"""`poseseg inspect`"""

from pathlib import Path
from typing import TYPE_CHECKING

import rich
from rich.table import Table
from rich.text import Text

from poseseg.cli import verb_parser

if TYPE_CHECKING:
    from poseseg.data import Inspection


def main(arguments: list[str]) -> None:
    parser = verb_parser("inspect")
    parser.add_argument("path", type=Path, help="a folder, a label file or a data.yaml")
    parser.add_argument("--images", type=Path, help="the folder of the images, if it is not found")
    parser.add_argument("--format", help="which to read where a folder holds several: labelme, voc, coco, yolo, ...")
    parser.add_argument("--sheet", type=Path, default=Path("contact_sheet.pred.jpg"), help="default: %(default)s")
    parser.add_argument("--convert", nargs=2, metavar=("FORMAT", "FOLDER"), help="also write as coco, labelme or yolo")
    options = parser.parse_args(arguments)

    from dataclasses import replace

    from poseseg.data import inspect_annotations, write_annotations
    from poseseg.media import save_image

    inspection = inspect_annotations(options.path, images=options.images, format=options.format)
    found = inspection.annotations
    empty = sum(not len(sample.instances) for sample in found)
    print(f"{options.path}: {len(found)} images in {found.format} format, {empty} of them without objects.")
    for table in (_classes(inspection), _joints(inspection)):
        if table.rows:
            rich.print(table)
    print(f"{len(inspection.problems)} problems{':' if inspection.problems else '.'}")
    for problem in inspection.problems:
        print(f"- {problem}")
    save_image(inspection.sheet(), options.sheet)
    print(f"The contact sheet is {options.sheet}.")
    if options.convert:
        readable = {sample.image_path for sample in inspection.suspects + inspection.sound}
        kept = replace(found, samples=[sample for sample in found if sample.image_path in readable])
        write_annotations(kept, options.convert[1], options.convert[0])
        print(f"Wrote {len(kept)} images and their labels to {options.convert[1]}.")


def _classes(inspection: "Inspection") -> Table:
    found, counts = inspection.annotations, inspection.objects()
    splits = list(dict.fromkeys(sample.split for sample in found))
    table = Table("", *(split or "no split" for split in splits))
    table.add_row("images", *(str(len(found.subset(split))) for split in splits), end_section=True)
    for name in found.class_names:
        table.add_row(Text(name), *(str(counts[name, split]) for split in splits))
    return table


def _joints(inspection: "Inspection") -> Table:
    table = Table("Joint", "Labelled", "Of those hidden")
    for name, counts in inspection.joints().items():
        table.add_row(Text(name), *map(str, counts))
    return table
