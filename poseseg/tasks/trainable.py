"""Training that works with a stock Trainer: optimiser, schedule, freezing and stopping on divergence."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from poseseg.errors import TrainingError
from poseseg.tasks.stored_model import StoredModel


def warm_cosine(step: int, total: float, final: float = 0.01) -> float:
    """The learning rate's factor: a linear rise over a twentieth of the steps (at most 500), then a cosine."""
    progress = min(1.0, step / max(1, total))
    return min(1.0, (step + 1) / min(500, 1 + total / 20)) * (
        final + (1 - final) * (1 + math.cos(math.pi * progress)) / 2
    )


class TrainableModel(StoredModel):
    """AdamW with warm-up and cosine decay over the Trainer's steps.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        learning_rate: The peak rate.
        backbone_lr_scale: The backbone's share of that rate.
        weight_decay: On weights; not on biases and norms.
        freeze_backbone_norms: Keep the backbone's batch-norm statistics, which a small data set would only narrow.
        freeze_backbone_epochs: Leave the backbone untouched for this many first epochs.
    """

    fine_tuning: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-3,
        "backbone_lr_scale": 0.1,
        "weight_decay": 0.01,
        "freeze_backbone_norms": True,
        "freeze_backbone_epochs": 0,
    }

    def __init__(
        self,
        preset: str | None = None,
        learning_rate: float = 1e-3,
        backbone_lr_scale: float = 1.0,
        weight_decay: float = 0.01,
        freeze_backbone_norms: bool = False,
        freeze_backbone_epochs: int = 0,
    ) -> None:
        super().__init__(preset)
        self.save_hyperparameters(
            {
                "learning_rate": learning_rate,
                "backbone_lr_scale": backbone_lr_scale,
                "weight_decay": weight_decay,
                "freeze_backbone_norms": freeze_backbone_norms,
                "freeze_backbone_epochs": freeze_backbone_epochs,
            }
        )
        self._resting: list[nn.Parameter] = []

    @property
    def backbone(self) -> nn.Module:
        return self.network.get_submodule("backbone")

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def training_step(self, batch: Any, batch_index: int) -> Tensor:
        loss = self.loss(batch)
        if not loss.isfinite():
            raise TrainingError(
                f"The loss became {loss.item()} at step {self.global_step}. The likely cause is too high a "
                "learning_rate, or float16 overflow (try precision='bf16-mixed'). Earlier checkpoints are intact."
            )
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def parameter_groups(self) -> list[dict[str, Any]]:
        in_backbone, settings = set(self.backbone.parameters()), self.hparams
        groups = [
            {
                "params": [
                    p for p in self.network.parameters() if (p in in_backbone, p.ndim > 1) == (backbone, decays)
                ],
                "lr": settings["learning_rate"] * (settings["backbone_lr_scale"] if backbone else 1),
                "weight_decay": settings["weight_decay"] * decays,
            }
            for backbone in (False, True)
            for decays in (True, False)
        ]
        return [group for group in groups if group["params"]]

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(self.parameter_groups(), foreach=True)
        total = self.trainer.estimated_stepping_batches
        factor = partial(warm_cosine, total=total if total > 0 else math.inf)
        # A plain function stays out of the checkpoint, so a resumed run may have a new length.
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: factor(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def train(self, mode: bool = True) -> Self:
        """Frozen layers keep their batch-norm statistics too."""
        super().train(mode)
        kept = set(self.backbone.modules()) if self.hparams["freeze_backbone_norms"] or self._resting else set()
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm) and (
                module in kept or (module.affine and not module.weight.requires_grad)
            ):
                module.eval()
        return self

    def on_fit_start(self) -> None:
        self.train()  # Lightning leaves a loaded model in eval mode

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
