"""`poseseg validate`"""

import rich
from rich.table import Table
from rich.text import Text

from poseseg.cli.lightning_cli import ZooCLI
from poseseg.files import write_json

_COLUMNS = ("AP", "AP50", "AP75", "APM", "APL", "AR")


def main(arguments: list[str]) -> None:
    cli = ZooCLI("validate", arguments, {"logger": False})
    (logged,) = cli.trainer.validate(cli.model, datamodule=cli.datamodule, verbose=False)
    if not cli.trainer.is_global_zero:
        return
    scores = {name.removeprefix("val/"): value for name, value in logged.items()}
    items = "clips" if "F1" in scores else "photos"
    print(f"{cli.model!r} on {len(cli.datamodule.val_set)} {items}. All figures are percentages.")
    for table in (
        _conditions(scores),
        _occlusion(scores),
        _breakdown(scores, cli.datamodule),
        _body_parts(scores),
        _masks(scores),
        _actions(scores),
    ):
        if table.rows:
            rich.print(table)
    for prefix in ("", "boxes/"):
        if f"{prefix}recall" in scores:
            precision, recall = _cells(scores, f"{prefix}precision", f"{prefix}recall")
            print(f"Boxes at IoU 0.5 and the best F1: precision {precision}, recall {recall}.")
    if cli.config["output"]:
        write_json(cli.config["output"], scores, indent=1)


def _cells(scores: dict[str, float], *names: str) -> list[str]:
    return [f"{100 * scores[name]:.1f}" if name in scores else "n/a" for name in names]


def _conditions(scores: dict[str, float]) -> Table:
    boxes = "true boxes" if "true_boxes" in scores else "whole photos"
    rows = {"": boxes, "darkened/": f"{boxes}, darkened", "whole_photos/": "whole photos", "boxes/": "box AP"}
    table = Table("Condition", *_COLUMNS)
    for prefix, title in rows.items():
        if f"{prefix}AP" in scores:
            table.add_row(title, *_cells(scores, *(prefix + column for column in _COLUMNS)))
    return table


def _masks(scores: dict[str, float]) -> Table:
    columns = ("mIoU", "mPrec", "mRec", "pooled_IoU", "two_class_mIoU")
    table = Table("Condition", *columns)
    for prefix, title in {"": "default", "one_look/": "one look", "darkened/": "darkened"}.items():
        if f"{prefix}mIoU" in scores:
            table.add_row(title, *_cells(scores, *(prefix + column for column in columns)))
    return table


def _actions(scores: dict[str, float]) -> Table:
    table = Table("Action", "Precision", "Recall", "F1", caption=f"accuracy {_cells(scores, 'accuracy')[0]}")
    for suffix in (name.removeprefix("F1") for name in scores if name.partition("/")[0] == "F1"):
        table.add_row(Text(suffix[1:] or "mean"), *_cells(scores, *(s + suffix for s in ("precision", "recall", "F1"))))
    return table


def _occlusion(scores: dict[str, float]) -> Table:
    table = Table("Occlusion ratio", "People", "AP, true boxes")
    for name, people in scores.items():
        method, found, ratio = name.partition("_occlusion/people_")
        if found:
            table.caption = "hidden as labelled" if method == "labelled" else "hidden by seeded rectangles"
            table.add_row(f"{ratio}%", f"{people:.0f}", *_cells(scores, f"{method}_occlusion/{ratio}"))
    return table


def _breakdown(scores: dict[str, float], data: object) -> Table:
    """By joint or by class. Their names are the user's text, and so are never read as markup."""
    if "PCK" not in scores:
        table = Table("Class", "AP50")
        for name in getattr(data, "class_names", ()):
            if f"AP50/{name}" in scores:
                table.add_row(Text(name), *_cells(scores, f"AP50/{name}"))
        return table
    table = Table("Joint", "PCK", "Error, visible", "Error, hidden", caption="errors: of the box's longer side")
    for suffix in [*(name.removeprefix("PCK") for name in scores if name.startswith("PCK/")), ""]:
        table.add_row(
            Text(suffix[1:] or "all"), *_cells(scores, *(g + suffix for g in ("PCK", "error/visible", "error/hidden")))
        )
    return table


def _body_parts(scores: dict[str, float]) -> Table:
    table = Table("Body part", "PCKh@0.5")
    for name in scores:
        if name.startswith("PCKh"):
            table.add_row(name.partition("/")[2] or "mean", *_cells(scores, name))
    return table
