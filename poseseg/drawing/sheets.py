"""Several pictures as one."""

import math
from collections.abc import Sequence

from PIL import Image, ImageOps


def contact_sheet(pictures: Sequence[Image.Image], columns: int = 4, cell: int = 384) -> Image.Image:
    """Lay pictures out in rows of square cells."""
    columns = min(columns, len(pictures))
    sheet = Image.new("RGB", (columns * cell, math.ceil(len(pictures) / columns) * cell))
    for i, picture in enumerate(pictures):
        sheet.paste(ImageOps.pad(picture, (cell, cell)), (i % columns * cell, i // columns * cell))
    return sheet
