"""Pictures of results and labels."""

from poseseg.drawing.heat import draw_heat
from poseseg.drawing.instances import draw_instances
from poseseg.drawing.sheets import contact_sheet

__all__ = ["contact_sheet", "draw_heat", "draw_instances"]
