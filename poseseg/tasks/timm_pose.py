"""Top-down models whose backbone comes from timm."""

from collections.abc import Sequence
from typing import Any

from poseseg.networks.timm_backbone import TimmBackbone
from poseseg.tasks.top_down import TopDownPose


class TimmPose(TopDownPose):
    """Each preset is the name of a default backbone.

    Args:
        backbone: A timm name. With a weights tag, as in "resnet18.a1_in1k" or "timm/resnet18.a1_in1k", it starts from
            those ImageNet weights on the Hub; a bare "resnet18" starts untrained.
        pretrained_backbone: Overrides that rule.
        drop_path_rate: Stochastic depth in training, for backbones that have it.
    """

    size_multiple = 4

    def __init__(
        self,
        backbone: str | None = None,
        pretrained_backbone: bool | None = None,
        drop_path_rate: float = 0.0,
        **kwargs: Any,
    ) -> None:
        import timm

        name = (backbone or self.presets.get(kwargs.get("preset") or next(iter(self.presets)), "")).removeprefix(
            "timm/"
        )
        # Plain attributes may be set this early, and build_network runs within the next constructor.
        self.backbone_name, self._drop_path_rate = name, drop_path_rate
        self._download_backbone = "." in name if pretrained_backbone is None else pretrained_backbone
        if timm.is_model(name) and (defaults := timm.get_pretrained_cfg(name)):
            kwargs = {"mean": defaults.mean, "std": defaults.std} | kwargs
        super().__init__(**kwargs)
        # Stored weights include the backbone's, so opening them must not download it again.
        self.save_hyperparameters({"backbone": name, "pretrained_backbone": False, "drop_path_rate": drop_path_rate})

    def build_backbone(self, levels: Sequence[int]) -> TimmBackbone:
        return TimmBackbone(self.backbone_name, self.input_size, levels, self._download_backbone, self._drop_path_rate)

    def __repr__(self) -> str:
        return super().__repr__().replace(f"preset={self.preset!r}", f"backbone={self.backbone_name!r}")
