"""Top-down pose: a detector finds the people, and a network gives heat maps for a crop of each."""

import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from poseseg.codecs import CODECS, Geometry
from poseseg.data import PoseDataModule
from poseseg.errors import DataError, TrainingError, WeightsError
from poseseg.files import PathLike
from poseseg.losses import heatmap_loss, visibility_loss
from poseseg.networks.heatmap_heads import HeatmapNetwork, PoseMaps
from poseseg.networks.normalize import IMAGENET_MEAN, IMAGENET_STD, Normalize
from poseseg.ops import invert, transform_points
from poseseg.ops.affine import BOX_PADDING
from poseseg.ops.crops import cut_crops
from poseseg.ops.oks import LOOSE_BOX_IOU, distinct_poses
from poseseg.runtime.engines import CpuEngine
from poseseg.runtime.graph import Interface, Outputs, Port
from poseseg.structures import Instances, Skeleton, SkeletonLike
from poseseg.tasks.deployable import Precision, Runtime
from poseseg.tasks.distillation import Lesson
from poseseg.tasks.image_model import ImageModel, Report, pixels_port, sample_views
from poseseg.tasks.pose_report import TopDownReport
from poseseg.tasks.prediction import Predictor
from poseseg.tasks.stored_model import carry_rows, changes
from poseseg.zoo import load
from poseseg.zoo.stored import Stored, detector_beside

# Heat-map errors are about a thousandth of a cross-entropy.
_VISIBILITY_WEIGHT = 1e-3
_EMPTY_BATCH_LIMIT = 20
_OUTPUTS = {
    "keypoints": Port("float32 (batch, joints, 2): x and y in the crop's pixels", 0.1, "keypoint_scores"),
    "keypoint_scores": Port("float32 (batch, joints): confidence in 0..1"),
    "visibility": Port("float32 (batch, joints): the probability of not being hidden", 0.01, "keypoint_scores"),
    "heatmaps": Port("float32 (batch, joints, height / 4, width / 4): before decoding"),
    "visibility_logits": Port("float32, shaped as the heat maps: before decoding", 0.02),
}


class TopDownPose(ImageModel):
    """Base of the heat-map models. A subclass lists its `presets` and implements `build_network`.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        skeleton: The joints to predict: a `Skeleton`, a list of names, or "coco", "mpii" or "lsp".
        input_size: The crop's (height, width).
        detector: What finds the people: anything that `poseseg.load` opens. With None, `predict` needs boxes.
        visibility: Also predict whether each joint is hidden.
        flip_test: Average with the mirrored crop's maps: more accurate, at twice the time.
        geometry: "reference" only for checkpoints from the official HRNet code or mmpose, "udp" for ViTPose.
        mean: Of RGB in 0..1, for normalisation.
        std: Likewise.
        hard_joints: Train on this many of each person's worst joints; 0 for all. Default: 8 with a CPN head.
        teacher: A top-down model, or what `poseseg.load` opens as one, to learn from as well as from the labels.
    """

    datamodule_class = PoseDataModule
    identity = ("preset", "skeleton", "geometry")
    fine_tuning: ClassVar[dict[str, Any]] = ImageModel.fine_tuning | {"hard_joints": None}
    size_multiple: ClassVar[int] = 32
    network: HeatmapNetwork

    def __init__(
        self,
        preset: str | None = None,
        skeleton: SkeletonLike = "coco",
        input_size: Sequence[int] = (256, 192),
        detector: str | None = "yolov5t_swin",
        visibility: bool = True,
        flip_test: bool = False,
        geometry: Geometry = "unbiased",
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
        hard_joints: int | None = None,
        teacher: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(preset, **kwargs)
        height, width = self.input_size = (int(input_size[0]), int(input_size[1]))
        if height % self.size_multiple or width % self.size_multiple or min(height, width) <= 0:
            nearest = tuple(max(1, round(side / self.size_multiple)) * self.size_multiple for side in self.input_size)
            raise ValueError(f"input_size must be multiples of {self.size_multiple}, such as {nearest}.")
        if geometry not in CODECS:
            raise ValueError(f"geometry must be one of {list(CODECS)}, not {geometry!r}.")
        if not isinstance(detector, str | os.PathLike | None):
            raise TypeError("detector names stored weights. Pass a model object to predict: detector=model.")
        self.skeleton = Skeleton.of(skeleton)
        self.codec = CODECS[geometry](self.input_size)
        self.save_hyperparameters(
            {
                "skeleton": self.skeleton.to_dict(),
                "input_size": [height, width],
                "detector": None if detector is None else str(detector),
                "visibility": visibility,
                "flip_test": flip_test,
                "geometry": geometry,
                "mean": list(mean),
                "std": list(std),
                "hard_joints": hard_joints,
            }
        )
        self.normalize = Normalize(mean, std)
        self.network = self.build_network(len(self.skeleton), visibility).to(memory_format=torch.channels_last)
        self._detectors: dict[str, Any] = {}  # in a dict, to stay out of the parameters and the checkpoints
        self._empty_batches = 0
        teacher = load(teacher) if isinstance(teacher, str | os.PathLike) else teacher
        if not isinstance(teacher, TopDownPose | None):
            raise TypeError(f"A teacher must be a top-down pose model, not {type(teacher).__name__}.")
        self.lesson = None if teacher is None else Lesson(self, teacher)

    def build_network(self, joints: int, visibility: bool) -> HeatmapNetwork:
        """The untrained network of `self.presets[self.preset]`."""
        raise NotImplementedError

    @property
    def detector(self) -> Any:
        """The person detector, which is loaded when first needed."""
        source = self.hparams["detector"]
        if source is None:
            raise ValueError("This model has no detector. Pass boxes= or detector= to predict.")
        if source not in self._detectors:
            with torch.inference_mode(False), torch.random.fork_rng([]):
                loaded = load(source)
                self._detectors = {source: loaded.folded_if_useful() if self.is_optimized else loaded}
        detector = self._detectors[source]
        return detector if detector.device == self.device else detector.to(self.device)

    def maps(self, crops: Tensor) -> PoseMaps:
        """RGB in 0..1 (B, 3, H, W) to everything that the network outputs."""
        return self.network(self.normalize(crops))

    def forward(self, crops: Tensor) -> Tensor:
        """RGB in 0..1 (B, 3, H, W) to heat maps (B, K, H/4, W/4)."""
        return self.maps(crops).heatmaps

    def infer(self, crops: Tensor) -> Outputs:  # type: ignore[override]
        heatmaps, logits, *_ = self.maps(self.to_input(crops))
        return self._decoded(heatmaps.float(), None if logits is None else logits.float())

    def _decoded(self, heatmaps: Tensor, visibility_logits: Tensor | None = None) -> Outputs:
        values = (*self.codec.decode(heatmaps, visibility_logits), heatmaps, visibility_logits)
        return {name: value for name, value in zip(_OUTPUTS, values, strict=True) if value is not None}

    def interface(self) -> Interface:
        content = f"a person's box, widened to this shape and then by {BOX_PADDING} about its centre; black beyond it"
        views = sample_views(*self.input_size)
        return Interface({"crops": pixels_port(*self.input_size, content)}, _OUTPUTS, [(views,), (views[:1],)])

    def _estimate(self, crops: Tensor, flip_test: bool) -> Outputs:
        """As `run`."""
        if not flip_test:
            return self.run(crops)
        if self.skeleton.flip is None:
            raise ValueError(f"The flip test needs left and right, which {self.skeleton} does not pair.")
        plain, mirrored = self.run(crops), self.run(crops.flip(2))
        names = [name for name in ("heatmaps", "visibility_logits") if name in plain]
        return self._decoded(*((plain[n] + self.codec.mirror_back(mirrored[n], self.skeleton.flip)) / 2 for n in names))

    def folded(self) -> Self:
        fast = super().folded()
        fast._detectors = {source: detector.folded_if_useful() for source, detector in fast._detectors.items()}
        return fast

    def optimize(self, runtime: Runtime = "auto", precision: Precision = "auto", int8_data: Any = None) -> Self:
        """As any model's, and with the detector optimized too."""
        fast = super().optimize(runtime, precision, int8_data)
        if (source := self.hparams["detector"]) and self.detector.is_exportable:
            fast._detectors = {
                source: self.detector.optimize(runtime if self.detector.engine is None else "auto", precision)
            }
            if isinstance(engine := fast.detector.engine, CpuEngine):  # the memory is shared with this model's plans
                engine.most_sizes = min(engine.most_sizes, 1)
        return fast

    def _is_built(self) -> bool:
        return super()._is_built() and (not self.hparams["detector"] or self.detector._is_built())

    def export(self, path: PathLike, int8_data: Any = None) -> list[Path]:
        """As any model's. The detector goes beside it, as NAME.detector.SUFFIX."""
        files = super().export(path, int8_data)
        return files + self.detector.export(detector_beside(files[0])) if self._exports_detector else files

    def export_facts(self) -> dict[str, Any]:
        return super().export_facts() | {"detector_beside": self._exports_detector}

    @property
    def _exports_detector(self) -> bool:
        return bool(self.hparams["detector"]) and self.detector.is_exportable and not self.detector.is_optimized

    def take_weights(self, stored: Stored) -> None:
        super().take_weights(stored)
        source = self.hparams["detector"]
        if stored.exported_detector and source == stored.arguments["detector"]:
            self.hparams["detector"] = str(stored.exported_detector)

    def predict_batch(  # type: ignore[override]
        self,
        images: list[np.ndarray],
        boxes: Sequence[Any] | None = None,
        score_threshold: float | None = None,
        oks_threshold: float = 0.5,
        flip_test: bool | None = None,
        detector: Predictor | None = None,
    ) -> list[Instances]:
        """Poses in uint8 RGB images (H, W, 3). Given boxes are all answered, in their order.

        Args:
            score_threshold: The least detector score that counts as a person. Default: the detector's own.
            oks_threshold: Detected poses more alike than this are one person.
            flip_test: Overrides the model's setting.
            detector: A model to use instead of this one's own.
        """
        flip_test = self.hparams["flip_test"] if flip_test is None else flip_test
        if boxes is not None:
            return self._add_poses(images, [_given_people(given) for given in boxes], flip_test)
        detector = detector or self.detector
        least = detector.person_threshold if score_threshold is None else score_threshold
        found = [o.people() for o in detector.predict_batch(images, score_threshold=least, iou_threshold=LOOSE_BOX_IOU)]
        return [distinct_poses(people, oks_threshold) for people in self._add_poses(images, found, flip_test)]

    def nothing(self) -> Instances:
        nothing = super().nothing()
        return nothing.with_fields(visibility=nothing.keypoint_scores if self.hparams["visibility"] else None)

    def _add_poses(self, images: list[np.ndarray], found: list[Instances], flip_test: bool) -> list[Instances]:
        """People from all the images share batches."""
        views = ((i, self.codec.crop_matrix(box)) for i, people in enumerate(found) for box in people.boxes.numpy())
        parts = [self.nothing().tensors()]
        names = [name for name in parts[0] if name not in ("boxes", "scores")]
        while batch := list(islice(views, self.items_at_once)):
            outputs = self._estimate(cut_crops(images, batch, self.input_size, self.device), flip_test)
            part = {name: outputs[name].cpu() for name in names}
            placed = [
                transform_points(p, invert(m)) for p, (_, m) in zip(part["keypoints"].numpy(), batch, strict=True)
            ]
            parts.append(part | {"keypoints": torch.from_numpy(np.stack(placed)).float()})
        counts = [len(people) for people in found]
        fields = {name: torch.cat([part[name] for part in parts]).split(counts) for name in names}
        return [
            people.with_fields(skeleton=self.skeleton, **{name: rows[i] for name, rows in fields.items()})
            for i, people in enumerate(found)
        ]

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        crops, joints, labelled, visible, *clean = batch
        targets, weights = self.codec.encode(joints, labelled)
        maps = self.maps(self.to_input(crops))
        if self.lesson is None:
            self._stop_if_nothing_to_learn(weights)
            loss = self.heatmaps_loss(maps, targets, weights)
        else:
            loss = self.lesson.loss(self.to_input(clean[0]), maps, targets, weights)
        if maps.visibility is None:
            return loss
        return loss + _VISIBILITY_WEIGHT * visibility_loss(maps.visibility, targets, visible)

    def heatmaps_loss(self, maps: PoseMaps, targets: Tensor, weights: Tensor) -> Tensor:
        hard_joints = self.hparams["hard_joints"]
        if hard_joints is None:
            hard_joints = 8 if maps.coarse else 0
        loss = heatmap_loss(maps.heatmaps, targets, weights, hard_joints)
        for coarse in maps.coarse:
            loss = loss + heatmap_loss(coarse, targets, weights)
        return loss

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        state = checkpoint["state_dict"]
        if self.lesson is None and (taught := [key for key in state if key.startswith("lesson.")]):
            if self.trainer.state.fn == "fit":
                raise WeightsError("The checkpoint is of a student. To resume, build the model with its teacher=.")
            for key in taught:
                del state[key]

    def _stop_if_nothing_to_learn(self, weights: Tensor) -> None:
        self._empty_batches = 0 if weights.any() else self._empty_batches + 1
        if self._trainer and self._empty_batches >= min(_EMPTY_BATCH_LIMIT, max(3, self.trainer.num_training_batches)):
            raise TrainingError(
                "Every heat-map target is zero: no labelled joint lies in its person's box. "
                "The likely cause is joints and boxes in different units, such as 0..1 and pixels."
            )

    def new_report(self, data: Any, thorough: bool) -> Report:
        return TopDownReport(self, data, thorough)

    def adapt(self, state: dict[str, Tensor], arguments: Mapping[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
        old = Skeleton.of(arguments.get("skeleton", self.skeleton))
        sources = old.find(self.skeleton.joints)
        news = changes("joints", old.joints, self.skeleton.joints, sources)
        own = self.network.state_dict()
        layers = tuple(f"head.{name}." for name in self.network.head.joint_layers)
        for key, tensor in state.items():
            if key.startswith(layers) and key in own and tensor.shape == (len(old), *own[key].shape[1:]):
                state[key] = carry_rows(own[key], tensor, sources)
        if arguments.get("visibility", True) != self.hparams["visibility"]:
            news.append(self.switch_output(state, "head.visibility.", "visibility", self.hparams["visibility"]))
        return state, news


def _given_people(boxes: Any) -> Instances:
    rows = torch.as_tensor(boxes if isinstance(boxes, Tensor) else np.array(boxes, dtype=float)).detach().cpu().float()
    if rows.numel() and (rows.ndim > 2 or rows.shape[-1:] != (4,)):
        raise DataError(f"boxes must have the shape (N, 4), not {tuple(rows.shape)}.")
    rows = rows.reshape(-1, 4).clone()
    if (bad := ~(rows.isfinite().all(1) & (rows[:, 2:] >= rows[:, :2]).all(1))).any():
        raise DataError(f"The box {rows[bad][0].tolist()} is not x1, y1, x2, y2. Is it x, y, width, height?")
    return Instances(boxes=rows, scores=torch.ones(len(rows)))
