from poseseg.models.yolo_pose.model import YOLOPose

__all__ = ["YOLOPose"]
