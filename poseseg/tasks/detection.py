"""One-stage detection: a whole image goes in, and boxes come out."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms

from poseseg.codecs import AnchorCodec
from poseseg.networks.yolo import YOLONetwork
from poseseg.ops import letterbox
from poseseg.structures import Instances
from poseseg.tasks.image_model import ImageModel

_MOST_CANDIDATES = 3000


class Detector(ImageModel):
    """Base of the anchor models. A subclass lists its `presets` and `anchors`, and implements `build_network`.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        class_names: What to find.
        image_size: Images are resized to this long side.
    """

    anchors: ClassVar[Sequence[Sequence[tuple[float, float]]]]
    network: YOLONetwork

    def __init__(
        self, preset: str | None = None, class_names: Sequence[str] = ("person",), image_size: int = 608, **kwargs: Any
    ) -> None:
        super().__init__(preset, **kwargs)
        self.class_names, self.image_size = list(class_names), image_size
        self.save_hyperparameters({"class_names": self.class_names, "image_size": image_size})
        self.codec = AnchorCodec(self.anchors, len(self.class_names))
        self.network = self.build_network().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def build_network(self) -> YOLONetwork:
        raise NotImplementedError

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """RGB in 0..1 (B, 3, H, W) to every candidate's box (B, N, 4) and class scores (B, N, classes)."""
        return self.codec.decode(self.network(images))

    def predict_batch(  # type: ignore[override]
        self,
        images: list[np.ndarray],
        score_threshold: float = 0.25,
        iou_threshold: float = 0.45,
        max_detections: int = 300,
    ) -> list[Instances]:
        """Boxes in uint8 RGB images (H, W, 3), best first."""
        fitted = [letterbox(image, self.image_size, self.codec.strides[-1]) for image in images]
        by_shape = defaultdict(list)  # padding to a common shape would let one image change another's result
        for i, (pixels, _) in enumerate(fitted):
            by_shape[pixels.shape].append(i)
        results = {}
        with self.predicting():
            for indices in by_shape.values():
                outputs = self(self.to_input(np.stack([fitted[i][0] for i in indices])))
                for i, boxes, scores in zip(indices, *outputs, strict=True):
                    scores, labels = scores.max(1)
                    best = scores.topk(min(_MOST_CANDIDATES, int((scores > score_threshold).sum()))).indices
                    kept = best[batched_nms(boxes[best], scores[best], labels[best], iou_threshold)[:max_detections]]
                    placed = boxes[kept].cpu() / torch.tensor(fitted[i][1] * 2)
                    placed = placed.clamp(min=0).minimum(torch.tensor(images[i].shape[1::-1] * 2))
                    results[i] = Instances(
                        boxes=placed, scores=scores[kept].cpu(), labels=labels[kept].cpu(), class_names=self.class_names
                    )
        return [results[i] for i in range(len(images))]

    def nothing(self) -> Instances:
        return Instances(
            boxes=torch.zeros(0, 4),
            scores=torch.zeros(0),
            labels=torch.zeros(0, dtype=torch.long),
            class_names=self.class_names,
        )
