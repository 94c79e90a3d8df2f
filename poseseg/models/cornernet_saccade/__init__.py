from poseseg.models.cornernet_saccade.model import CornerNetSaccade

__all__ = ["CornerNetSaccade"]
