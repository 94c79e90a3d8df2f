from poseseg.models.hand_baseline.model import HandBaseline

__all__ = ["HandBaseline"]
