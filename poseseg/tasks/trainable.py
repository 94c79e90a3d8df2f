"""Training that works with a stock Trainer: optimiser, schedule, freezing, logging and stopping on divergence."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args

import lightning as L
import numpy as np
import torch
from lightning.pytorch.callbacks import Callback, Timer, WeightAveraging
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from PIL import Image
from rich.markup import escape
from torch import Tensor, nn

from poseseg.errors import TrainingError
from poseseg.media import save_image
from poseseg.tasks.deployable import Deployable
from poseseg.tasks.optimizers import OptimizerName, ScheduleName, build_optimizer, rate_factor, weight_averaging

Compilation = Literal["graphs", "inductor"]
_CHOICES = {
    "optimizer": get_args(OptimizerName),
    "schedule": get_args(ScheduleName),
    "compile": (None, *get_args(Compilation)),
}
_COMPILERS: dict[str, dict[str, Any]] = {"graphs": {"backend": "cudagraphs"}, "inductor": {"mode": "reduce-overhead"}}
_LONGEST_WARMUP = 500
_IN_PROGRESS_BAR = ("AP", "AP50", "PCK", "PCKh", "mIoU", "F1")


class TrainableModel(Deployable):
    """The learning rate warms up, and then falls until the Trainer's epochs, steps or `max_time` are spent.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        learning_rate: The peak rate.
        backbone_lr_scale: The backbone's share of that rate.
        weight_decay: On weights; not on biases and norms.
        optimizer: "sgd" has Nesterov momentum of 0.937.
        schedule: "linear" is flat for the first quarter.
        warmup_epochs: Default: a twentieth of the run, at most 500 steps.
        final_lr_scale: The last step's share of the peak rate.
        average_weights: Score and keep a moving average of the weights.
        freeze_backbone_norms: Keep the backbone's batch-norm statistics, which a small data set would only narrow.
        freeze_backbone_epochs: Leave the backbone untouched for this many first epochs.
        compile: Of the network in training steps. "graphs" replays its kernels as CUDA graphs; "inductor" first fuses
            them, which takes minutes. For a GPU.
    """

    datamodule_class: ClassVar[type[L.LightningDataModule]]
    fine_tuning: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-3,
        "backbone_lr_scale": 0.1,
        "weight_decay": 0.01,
        "optimizer": "adamw",
        "schedule": "cosine",
        "warmup_epochs": None,
        "final_lr_scale": 0.01,
        "average_weights": False,
        "freeze_backbone_norms": True,
        "freeze_backbone_epochs": 0,
        "compile": None,
    }

    def __init__(
        self,
        preset: str | None = None,
        learning_rate: float = 1e-3,
        backbone_lr_scale: float = 1.0,
        weight_decay: float = 0.01,
        optimizer: OptimizerName = "adamw",
        schedule: ScheduleName = "cosine",
        warmup_epochs: float | None = None,
        final_lr_scale: float = 0.01,
        average_weights: bool = False,
        freeze_backbone_norms: bool = False,
        freeze_backbone_epochs: int = 0,
        compile: Compilation | None = None,
    ) -> None:
        settings = {name: value for name, value in locals().items() if name in TrainableModel.fine_tuning}
        super().__init__(preset)
        for name, choices in _CHOICES.items():
            if settings[name] not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {settings[name]!r}.")
        self.save_hyperparameters(settings)
        self._resting: list[nn.Parameter] = []

    @property
    def backbone(self) -> nn.Module:
        return self.network.get_submodule("backbone")

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def training_step(self, batch: Any, batch_index: int) -> Tensor:
        with self._compiled_network():
            loss = self.loss(batch)
        if not loss.isfinite():
            raise TrainingError(
                f"The loss became {loss.item()} at step {self.global_step}. The likely cause is too high a "
                "learning_rate, or float16 overflow (try precision='bf16-mixed'). Earlier checkpoints are intact."
            )
        self.log("train/loss", loss, prog_bar=True)
        return loss

    @contextmanager
    def _compiled_network(self) -> Iterator[None]:
        """Only for the step: in validation each shape would compile, and a copy would run these very layers."""
        if not self.hparams["compile"]:
            yield
            return
        torch.compiler.cudagraph_mark_step_begin()
        # The compiled code is kept with the function, so wrapping it again costs little.
        vars(self.network)["forward"] = torch.compile(
            self.network.forward, dynamic=False, **_COMPILERS[self.hparams["compile"]]
        )
        try:
            yield
        finally:
            del self.network.forward

    def log_scores(self, scores: Mapping[str, float], draw: Callable[[], Image.Image]) -> None:
        """After a validation or test: the scores that are not NaN, which every process has alike, and a picture."""
        if self.trainer.sanity_checking:
            return
        stage = "test" if self.trainer.testing else "val"
        loop = self.trainer.test_loop if self.trainer.testing else self.trainer.validate_loop
        # Lightning's table goes through rich, to which a class called "vest [red]" would be markup.
        spelt = escape if loop.verbose and self.trainer.state.fn != "fit" else str
        logged = {f"{stage}/{spelt(name)}": value for name, value in scores.items() if not np.isnan(value)}
        for name, value in logged.items():
            self.log(name, value, prog_bar=name.partition("/")[2] in _IN_PROGRESS_BAR, sync_dist=True, reduce_fx="max")
        if self.trainer.state.fn == "fit":
            headlines = {name: round(v, 4) for name, v in logged.items() if name.count("/") == 1}
            self.training_facts = {"epochs": self.current_epoch + 1, "steps": self.global_step} | headlines
        if self.loggers and self.trainer.is_global_zero and logged:
            self._log_picture(draw(), stage)

    def _log_picture(self, sheet: Image.Image, stage: str) -> None:
        for logger in self.loggers:
            if hasattr(logger, "log_image"):
                logger.log_image(f"{stage}/predictions", [sheet], step=self.global_step)
            elif add_image := getattr(getattr(logger, "experiment", None), "add_image", None):
                add_image(f"{stage}/predictions", np.array(sheet), self.global_step, dataformats="HWC")
        # Not trainer.log_dir, which waits for every process.
        folder = self.loggers[0].log_dir or self.trainer.default_root_dir
        if "://" not in str(folder):
            save_image(sheet, Path(folder, "predictions", f"{stage}_epoch_{self.current_epoch:03}.jpg"))

    def parameter_groups(self) -> list[dict[str, Any]]:
        in_backbone, settings = set(self.backbone.parameters()), self.hparams
        groups = [
            {
                "params": [p for p in self.parameters() if (p in in_backbone, p.ndim > 1) == (backbone, decays)],
                "lr": settings["learning_rate"] * (settings["backbone_lr_scale"] if backbone else 1),
                "weight_decay": settings["weight_decay"] * decays,
            }
            for backbone in (False, True)
            for decays in (True, False)
        ]
        return [group for group in groups if group["params"]]

    def configure_optimizers(self) -> OptimizerLRScheduler:
        settings, trainer = self.hparams, self.trainer
        optimizer = build_optimizer(settings["optimizer"], self.parameter_groups())
        steps = trainer.estimated_stepping_batches if trainer.estimated_stepping_batches > 0 else math.inf

        # A plain function stays out of the checkpoint, so a resumed run may have a new length.
        def factor(step: int) -> float:
            progress = min(1.0, max(step / steps, self._share_of_time_spent()))
            warmup = max(step / _LONGEST_WARMUP, 20 * progress)
            if (epochs := settings["warmup_epochs"]) is not None:
                warmup = (
                    step * trainer.accumulate_grad_batches / (epochs * trainer.num_training_batches) if epochs else 1
                )
            return rate_factor(progress, min(1.0, warmup), settings["schedule"], settings["final_lr_scale"])

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _share_of_time_spent(self) -> float:
        for timer in self.trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(timer, Timer) and (remaining := timer.time_remaining()) is not None:
                # Every process must take the same step.
                return self.trainer.strategy.broadcast(timer.time_elapsed() / (timer.time_elapsed() + remaining))
        return 0.0

    def configure_callbacks(self) -> list[Callback]:
        has_one = any(isinstance(callback, WeightAveraging) for callback in self.trainer.callbacks)  # type: ignore[attr-defined]
        return [weight_averaging()] if self.hparams["average_weights"] and not has_one else []

    def train(self, mode: bool = True) -> Self:
        """Frozen layers keep their batch-norm statistics too."""
        super().train(mode)
        keeps = mode and not self.is_optimized and (self.hparams["freeze_backbone_norms"] or self._resting)
        kept = set(self.backbone.modules()) if keeps else set()
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm) and (
                module in kept or (module.affine and not module.weight.requires_grad)
            ):
                module.eval()
        return self

    def on_fit_start(self) -> None:
        nn.Module.train(self)  # Lightning leaves a loaded model in eval mode, and warns of any layer that is in it

    def on_train_start(self) -> None:
        super().on_train_start()
        self.training_facts = {"steps": "started, not yet scored"}
        self.train()

    def on_train_batch_start(self, batch: Any, batch_index: int) -> None:
        # Checked per batch, because a run that resumes within an epoch skips the epoch's hooks.
        if (self.current_epoch < self.hparams["freeze_backbone_epochs"]) != bool(self._resting):
            self._rest([] if self._resting else [p for p in self.backbone.parameters() if p.requires_grad])

    def on_train_end(self) -> None:
        self._rest([])

    def _rest(self, parameters: list[nn.Parameter]) -> None:
        for parameter in self._resting:
            parameter.requires_grad_(True)
        # DDP waits for every gradient that it has once been told of, so there they are computed and then dropped.
        for parameter in parameters:
            parameter.requires_grad_(self.trainer.world_size > 1)
        self._resting = parameters
        self.train()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for parameter in self._resting:
            parameter.grad = None
