from poseseg.models.stgcn.model import STGCN

__all__ = ["STGCN"]
