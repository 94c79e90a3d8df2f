"""Any object detector of transformers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from torchvision.ops import batched_nms

from poseseg.data import DetectionDataModule
from poseseg.models.transformers_hub.borrowed import Borrowed, open_pretrained
from poseseg.ops import clip_boxes
from poseseg.structures import Instances
from poseseg.tasks.detection_report import DetectionReport
from poseseg.tasks.image_model import ImageModel, Report

# Their scores run much higher than those of detectors trained with a focal loss.
_SOFTMAX_MODELS = ("detr", "yolos", "table-transformer")


class HubDetector(Borrowed, ImageModel):
    """What `poseseg.load("facebook/detr-resnet-50")` gives. Top-down models take it as their `detector`.

    Args:
        source: A Hub id or a folder.
        revision: A branch, tag or commit on the Hub.
    """

    presets: ClassVar[Mapping[str, None]] = {"hub": None}
    datamodule_class = DetectionDataModule
    fine_tuning: ClassVar[dict[str, Any]] = {}
    skeleton = None
    is_exportable = False

    def __init__(self, source: str, revision: str | None = None) -> None:
        super().__init__()
        self.network, self.processor = open_pretrained("AutoModelForObjectDetection", source, revision)
        names = self.network.config.id2label
        self.class_names = [names.get(label, f"class_{label}") for label in range(max(names) + 1)]
        self.person_threshold = 0.8 if self.network.config.model_type in _SOFTMAX_MODELS else 0.4
        self.save_hyperparameters({"source": source, "revision": revision})

    def predict_batch(  # type: ignore[override]
        self,
        images: list[np.ndarray],
        score_threshold: float | None = None,
        iou_threshold: float = 1.0,
        max_detections: int = 300,
    ) -> list[Instances]:
        """What is in uint8 RGB images (H, W, 3), best first. One at a time, as padding would change the results."""
        least = self.person_threshold if score_threshold is None else score_threshold
        with self.predicting():
            return [self._detect(image, least, iou_threshold)[:max_detections] for image in images]

    def _detect(self, image: np.ndarray, score_threshold: float, iou_threshold: float) -> Instances:
        inputs = self.processor(images=image, return_tensors="pt", input_data_format="channels_last")
        outputs = self.network(**inputs.to(self.device, self.dtype))
        (found,) = self.processor.post_process_object_detection(outputs, score_threshold, [image.shape[:2]])
        boxes = clip_boxes(found["boxes"].float().cpu(), image.shape)
        scores, labels = found["scores"].float().cpu(), found["labels"].cpu()
        everything = Instances(boxes=boxes, scores=scores, labels=labels, class_names=self.class_names)
        return everything[batched_nms(boxes, scores, labels, iou_threshold)]

    def new_report(self, data: Any, thorough: bool) -> Report:
        return DetectionReport(self, data, thorough)  # type: ignore[arg-type]
