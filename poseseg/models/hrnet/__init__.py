from poseseg.models.hrnet.model import HRNetPose

__all__ = ["HRNetPose"]
