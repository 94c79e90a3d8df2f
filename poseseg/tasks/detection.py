"""One-stage detection: a whole image goes in, and boxes come out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import batched_nms

from poseseg.codecs.anchors import ANCHORS_PER_LEVEL, AnchorCodec, AnchorOutputs, Targets
from poseseg.data import DetectionDataModule
from poseseg.data.module import ImageDataModule
from poseseg.drawing import draw_heat
from poseseg.errors import DataError
from poseseg.losses import LossWeights, anchor_loss
from poseseg.media import ImageLike, read_image
from poseseg.networks.yolo import YOLONetwork
from poseseg.ops import clip_boxes, letterbox
from poseseg.ops.boxes import PADDING_GREY
from poseseg.runtime.graph import Interface, Outputs, Port
from poseseg.structures import Instances, Skeleton
from poseseg.tasks.activation import activation_map
from poseseg.tasks.detection_report import DetectionReport
from poseseg.tasks.image_model import ImageModel, Report, pixels_port, sample_views
from poseseg.tasks.stored_model import carry_rows, changes, class_sources, distinct_classes

_MOST_CANDIDATES = 3000
_OUTPUTS = {
    "boxes": Port("float32 (batch, candidates, 4): x1, y1, x2, y2 in the input's pixels, before suppression", 0.1),
    "scores": Port("float32 (batch, candidates): confidence in 0..1"),
    "labels": Port("int64 (batch, candidates): indices into class_names", trusted_by="scores"),
    "keypoints": Port("float32 (batch, joints, 2, candidates): x and y in the input's pixels, from its corner", 0.1),
    "keypoint_scores": Port("float32 (batch, joints, candidates): confidence in 0..1"),
    "joint_maps": Port(
        "float32 (batch, joints, 3, height / 8, width / 8): each cell's vote for the nearest such joint, "
        "as x and y in cells from its centre and a logit; the mean of the votes near a keypoint refines it",
        0.02,
    ),
}


class Detector(ImageModel):
    """Base of the anchor models. A subclass lists its `presets` and implements `build_network`.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        class_names: What to find.
        image_size: Images are resized to this long side. Default: the paper's.
        loss_weights: Replaces some of `poseseg.losses.LossWeights`.
    """

    datamodule_class: ClassVar[type[ImageDataModule]] = DetectionDataModule
    identity: ClassVar[tuple[str, ...]] = ("preset", "class_names")
    fine_tuning: ClassVar[dict[str, Any]] = ImageModel.fine_tuning | {
        "learning_rate": 2e-3,
        "backbone_lr_scale": 0.5,
        "optimizer": "muon",
        "freeze_backbone_norms": False,
        "loss_weights": {"classes": 2.0},
    }
    paper_image_size: ClassVar[int] = 640
    skeleton: Skeleton | None = None
    network: YOLONetwork

    def __init__(
        self,
        preset: str | None = None,
        class_names: Sequence[str] = ("person",),
        image_size: int | None = None,
        loss_weights: dict[str, float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(preset, **kwargs)
        self.class_names = distinct_classes(class_names)
        self.image_size = self.paper_image_size if image_size is None else image_size
        if self.image_size < 32:
            raise ValueError(f"image_size is the long side in pixels, at least 32, not {image_size}.")
        if unknown := set(loss_weights or ()) - set(known := [field.name for field in fields(LossWeights)]):
            raise ValueError(f"loss_weights has no {sorted(unknown)}. Choose from {known}.")
        self.save_hyperparameters(
            {"class_names": self.class_names, "image_size": self.image_size, "loss_weights": dict(loss_weights or {})}
        )
        self.network = self.build_network().to(memory_format=torch.channels_last)
        self.codec = AnchorCodec(len(self.network.head.boxes))

    def build_network(self) -> YOLONetwork:
        """The untrained network of `self.presets[self.preset]`."""
        raise NotImplementedError

    @property
    def size_multiple(self) -> int:
        return self.codec.strides[-1]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """RGB in 0..1 (B, 3, H, W) to every candidate's box (B, N, 4) and class scores (B, N, classes)."""
        return self.codec.decode(self.network(images))[:2]

    def infer(self, images: Tensor) -> Outputs:  # type: ignore[override]
        return self.decoded(self.network(self.to_input(images)))

    def decoded(self, raw: AnchorOutputs) -> Outputs:
        boxes, class_scores, _ = self.codec.decode(raw)
        return best_class(boxes, class_scores)

    def interface(self) -> Interface:
        step = self.size_multiple
        content = (
            f"a photo resized to a long side of {self.image_size}, and padded on the right and below, "
            f"with the grey level {PADDING_GREY}, to multiples of {step}"
        )
        examples = [(sample_views(9 * step, 11 * step),), (sample_views(4 * step, 3 * step)[:1],)]
        return Interface({"images": pixels_port("height", "width", content)}, _OUTPUTS, examples, step)

    def predict_batch(  # type: ignore[override]
        self,
        images: list[np.ndarray],
        score_threshold: float = 0.25,
        iou_threshold: float = 0.45,
        max_detections: int = 300,
    ) -> list[Instances]:
        """What is in uint8 RGB images (H, W, 3), best first.

        Args:
            iou_threshold: Boxes of one class that overlap more than this are one object.
        """
        fitted = [letterbox(image, self.image_size, self.size_multiple) for image in images]
        by_shape = defaultdict(list)  # padding to a common shape would let one image change another's result
        for i, (pixels, _) in enumerate(fitted):
            by_shape[pixels.shape].append(i)
        results = {}
        for indices in by_shape.values():
            outputs = self.run(np.stack([fitted[i][0] for i in indices]))
            for row, i in enumerate(indices):
                own = {name: values[row] for name, values in outputs.items()}
                (best,) = (own["scores"] > score_threshold).nonzero(as_tuple=True)
                best = best[own["scores"][best].topk(min(_MOST_CANDIDATES, len(best))).indices]
                kept = batched_nms(own["boxes"][best], own["scores"][best], own["labels"][best], iou_threshold)
                results[i] = _placed(self.instances(own, best[kept[:max_detections]]), fitted[i][1], images[i].shape)
        return [results[i] for i in range(len(images))]

    def instances(self, outputs: Outputs, kept: Tensor) -> Instances:
        """The `kept` candidates among one image's outputs."""
        fields = {name: outputs[name][kept] for name in ("boxes", "scores", "labels")}
        return Instances(**fields, class_names=self.class_names)  # type: ignore[arg-type]

    def plot_activation(self, image: ImageLike, layer: str = "backbone", class_name: str | None = None) -> Image.Image:
        """Draw over a photo which parts of a layer's maps raise the scores: of one class, or of all."""
        pixels = read_image(image)
        return draw_heat(pixels, activation_map(self, pixels, layer, class_name))

    def loss(self, batch: tuple[Tensor, Targets]) -> Tensor:
        if not isinstance(batch[1], Targets):
            raise DataError(f"{type(self).__name__} trains on mosaics, from {self.datamodule_class.__name__}.")
        images, targets = batch
        weights, sigmas = LossWeights(**self.hparams["loss_weights"]), self.skeleton.sigmas if self.skeleton else ()
        loss = anchor_loss(self.network(self.to_input(images)), targets, self.codec, weights, sigmas)
        if self.hparams["optimizer"] != "sgd" or self._trainer is None:
            return loss
        # YOLOv5's rates are for the sum over all the images of a step, where Lightning takes the mean.
        return loss * len(images) * self.trainer.accumulate_grad_batches * self.trainer.world_size

    def new_report(self, data: Any, thorough: bool) -> Report:
        return DetectionReport(self, data, thorough)

    def adapt(self, state: dict[str, Tensor], arguments: Mapping[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
        old = list(arguments.get("class_names", self.class_names))
        if old == self.class_names:
            return state, []
        sources = class_sources(old, self.class_names)
        # A lone class's output was never trained.
        rows = [*range(5), *(None if source is None or len(old) == 1 else 5 + source for source in sources)]
        self.carry_outputs(state, "head.boxes.", ANCHORS_PER_LEVEL, 5 + len(old), rows)
        return state, changes("classes", old, self.class_names, sources)

    def carry_outputs(
        self, state: dict[str, Tensor], prefix: str, groups: int, old: int, rows: list[int | None]
    ) -> None:
        """In layers whose outputs are `groups` runs of `old` values, put each run's values where `rows` names them."""
        sources = [None if row is None else group * old + row for group in range(groups) for row in rows]
        for key, own in self.network.state_dict().items():
            if key.startswith(prefix) and key in state and state[key].shape == (groups * old, *own.shape[1:]):
                state[key] = carry_rows(own, state[key], sources)


def best_class(boxes: Tensor, class_scores: Tensor) -> Outputs:
    if class_scores.shape[2] == 1:  # runtimes are slow to find the greatest of one
        return {"boxes": boxes, "scores": class_scores[..., 0], "labels": torch.zeros_like(boxes[..., 0]).long()}
    return {"boxes": boxes, "scores": class_scores.amax(2), "labels": class_scores.argmax(2)}


def _placed(found: Instances, scales: tuple[float, float], shape: tuple[int, ...]) -> Instances:
    """From the network's input to the original image, on the CPU."""
    found = found.with_fields(**{name: tensor.cpu() for name, tensor in found.tensors().items()})
    boxes = clip_boxes(found.boxes / torch.tensor(scales * 2), shape)
    keypoints = None if found.keypoints is None else found.keypoints / torch.tensor(scales) - 0.5
    return found.with_fields(boxes=boxes, keypoints=keypoints)
