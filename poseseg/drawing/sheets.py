"""Several pictures as one."""

import math
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw, ImageOps


def contact_sheet(
    pictures: Iterable[Image.Image], captions: Sequence[str] = (), columns: int = 4, cell: int = 384
) -> Image.Image:
    """Lay pictures out in rows of square cells."""
    cells = [ImageOps.pad(picture, (cell, cell)) for picture in pictures]
    for picture, caption in zip(cells, captions, strict=False):
        ImageDraw.Draw(picture).text(
            (4, cell - 18), caption, "white", font_size=13, stroke_width=2, stroke_fill="black"
        )
    columns = min(columns, len(cells))
    sheet = Image.new("RGB", (columns * cell, math.ceil(len(cells) / columns) * cell))
    for i, picture in enumerate(cells):
        sheet.paste(picture, (i % columns * cell, i // columns * cell))
    return sheet
