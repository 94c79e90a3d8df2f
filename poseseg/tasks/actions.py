"""Action recognition: a window of one person's poses goes in, and a class comes out."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from poseseg.codecs.motion import Motion, MotionCodec
from poseseg.data import ActionDataModule
from poseseg.drawing.charts import draw_confusion
from poseseg.errors import DataError, WeightsError
from poseseg.metrics import ClassScores
from poseseg.runtime.graph import Interface, Outputs, Port
from poseseg.structures import Skeleton, SkeletonLike
from poseseg.tasks.stored_model import carry_rows, changes, class_sources, distinct_classes
from poseseg.tasks.trainable import TrainableModel

UNKNOWN = "unknown"


class Action(NamedTuple):
    """The likeliest class, its probability and every class's. On too little evidence: "unknown", 0 and none."""

    name: str
    score: float
    probabilities: dict[str, float]


class ActionClassifier(TrainableModel):
    """Base of the skeleton models. A subclass sets `network`, whose last layer is called `classifier`.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        class_names: The actions.
        skeleton: The joints that it reads: a `Skeleton`, a list of names, or "coco", "mpii" or "lsp".
        frames: In a window.
        seconds: The length of a window.
    """

    datamodule_class = ActionDataModule
    items_to_build = 5000
    identity: ClassVar[tuple[str, ...]] = ("preset", "class_names", "skeleton")
    fine_tuning: ClassVar[dict[str, Any]] = TrainableModel.fine_tuning | {"learning_rate": 3e-3}

    def __init__(
        self,
        preset: str | None = None,
        class_names: Sequence[str] = ("walking", "running", "falling", "detaching"),
        skeleton: SkeletonLike = "coco",
        frames: int = 30,
        seconds: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(preset, **kwargs)
        if frames < 2 or not seconds > 0:
            raise ValueError(f"A window needs at least 2 frames and a length, not {frames} in {seconds} s.")
        self.class_names, self.skeleton = distinct_classes(class_names), Skeleton.of(skeleton)
        self.codec = MotionCodec(frames, seconds)
        self.confusion: Tensor | None = None
        self.save_hyperparameters(
            {"class_names": self.class_names, "skeleton": self.skeleton.to_dict(), "frames": frames, "seconds": seconds}
        )

    def forward(self, windows: Tensor) -> Tensor:
        """Windows (B, 3, T, K), or (B, 3, T, K, people), to logits (B, classes)."""
        return self.network(windows)

    def infer(self, windows: Tensor) -> Outputs:  # type: ignore[override]
        return {"probabilities": self(windows.to(self.dtype)).float().softmax(1)}

    def interface(self) -> Interface:
        frames, joints = self.codec.frames, len(self.skeleton)
        layout = (
            f"float32 (batch, 3, {frames}, {joints}): one person's joints over {self.codec.seconds} s, as x, y and 1 "
            "if seen; x and y are centred on the box round the whole window, and its longer side is -1..1"
        )
        steps = torch.randn(3, 3, frames, joints, generator=torch.Generator().manual_seed(0))
        windows = (steps[:, :, :1] / 2 + steps.cumsum(2) / 30).tanh().index_fill(1, torch.tensor(2), 1)
        outputs = {"probabilities": Port("float32 (batch, classes): of each of class_names")}
        return Interface({"windows": Port(layout)}, outputs, [(windows,), (windows[:1],)])

    def predict(
        self,
        keypoints: Any,
        scores: Any = None,
        times: Any = None,
        frame_rate: float = 30,
        skeleton: SkeletonLike | None = None,
    ) -> Action:
        """What one person does in a clip, judged by the window in which they move most.

        Args:
            keypoints: (T, K, 2) in pixels.
            scores: (T, K). Joints under 0.3 count as missing. Default: all are there.
            times: (T,) in seconds. Default: evenly spaced at `frame_rate`.
            skeleton: Names the K joints, if they are not this model's.
        """
        points = np.asarray(keypoints, np.float32)
        given = self.skeleton if skeleton is None else Skeleton.of(skeleton)
        motion = Motion(
            np.arange(len(points)) / frame_rate if times is None else np.asarray(times, float),
            points,
            np.ones(points.shape[:2]) if scores is None else np.asarray(scores),
        )
        return self.classify([self.codec.most_eventful(motion.checked(given).renamed(given, self.skeleton))])[0]

    def classify(self, windows: Sequence[np.ndarray | None]) -> list[Action]:
        """One action for each window that `codec` gave."""
        actions = [Action(UNKNOWN, 0.0, {})] * len(windows)
        if usable := {i: window for i, window in enumerate(windows) if window is not None}:
            probabilities = self.run(np.stack(list(usable.values())))["probabilities"]
            for i, row in zip(usable, probabilities.tolist(), strict=True):
                actions[i] = Action(
                    self.class_names[np.argmax(row)], max(row), dict(zip(self.class_names, row, strict=True))
                )
        return actions

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        if len(batch) != 3:
            raise DataError(f"{type(self).__name__} trains on windows of poses, from ActionDataModule.")
        return F.cross_entropy(self(batch[0]).float(), batch[1])

    def on_validation_epoch_start(self) -> None:
        self._scores = [ClassScores(self.class_names)]  # in a list, to stay out of the model's layers

    def validation_step(self, batch: Sequence[Tensor], batch_index: int) -> None:
        windows, labels, indices = batch
        self._scores[0].update(self.run(windows)["probabilities"].argmax(1).tolist(), labels.tolist(), indices.tolist())

    def on_validation_epoch_end(self) -> None:
        scores = self._scores.pop().compute()
        self.confusion = scores.pop("confusion")
        self.log_scores({name: float(value) for name, value in scores.items()}, self.plot_confusion)

    on_test_epoch_start, test_step, on_test_epoch_end = (
        on_validation_epoch_start,
        validation_step,
        on_validation_epoch_end,
    )

    def plot_confusion(self) -> Image.Image:
        """Of the last validation or test."""
        if self.confusion is None:
            raise ValueError("Nothing has been scored yet. Call Trainer.validate first.")
        return draw_confusion(self.confusion.numpy(), self.class_names)

    def adapt(self, state: dict[str, Tensor], arguments: Mapping[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
        if Skeleton.of(arguments.get("skeleton", self.skeleton)).joints != self.skeleton.joints:
            raise WeightsError(
                "Action weights belong to their skeleton. Leave skeleton= out, and joints are matched to it by name; "
                "or build a new model and use start_from."
            )
        old, own = list(arguments.get("class_names", self.class_names)), self.network.state_dict()
        sources = class_sources(old, self.class_names)
        for key in state.keys() & {"classifier.weight", "classifier.bias"}:
            state[key] = carry_rows(own[key], state[key], sources)
        return state, changes("classes", old, self.class_names, sources)
