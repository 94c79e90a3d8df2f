from poseseg.models.simple_baseline.model import SimpleBaseline

__all__ = ["SimpleBaseline"]
