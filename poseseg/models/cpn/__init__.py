from poseseg.models.cpn.model import CPN

__all__ = ["CPN"]
