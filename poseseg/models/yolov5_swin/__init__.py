from poseseg.models.yolov5_swin.model import YOLOv5Swin

__all__ = ["YOLOv5Swin"]
