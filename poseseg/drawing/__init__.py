"""Pictures of results."""

from poseseg.drawing.instances import draw_instances
from poseseg.drawing.sheets import contact_sheet

__all__ = ["contact_sheet", "draw_instances"]
