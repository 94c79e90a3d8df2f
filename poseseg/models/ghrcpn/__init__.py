from poseseg.models.ghrcpn.model import GHRCPN

__all__ = ["GHRCPN"]
