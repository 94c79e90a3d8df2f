"""ViTPose: Xu, Zhang, Zhang and Tao 2022, "ViTPose: Simple Vision Transformer Baselines for Human Pose Estimation"."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from einops import rearrange
from torch import Tensor, nn

from poseseg.models.transformers_hub.borrowed import Borrowed, open_pretrained
from poseseg.networks.heatmap_heads import PoseMaps
from poseseg.structures import COCO
from poseseg.tasks.top_down import TopDownPose


class _Network(nn.Module):
    """Normalised crops (B, 3, H, W) to `PoseMaps`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone, self.head, self.config = model.backbone, model.head, model.config.backbone_config

    def forward(self, crops: Tensor) -> PoseMaps:
        # The first of ViTPose++'s experts is COCO's.
        expert = crops.new_zeros(crops.shape[0], dtype=torch.long) if self.config.num_experts > 1 else None
        tokens = self.backbone(crops, dataset_index=expert).feature_maps[-1]
        features = rearrange(tokens, "b (h w) c -> b c h w", h=crops.shape[2] // self.config.patch_size[0])
        return PoseMaps(self.head(features), None, [], [features])


class ViTPose(Borrowed, TopDownPose):
    """What `poseseg.load("usyd-community/vitpose-base-simple")` gives. Crops and decoding are poseseg's own.

    Args:
        source: A Hub id or a folder.
        revision: A branch, tag or commit on the Hub.
        detector: What finds the people: anything that `poseseg.load` opens.
        flip_test: Average with the mirrored crop's maps.
    """

    presets: ClassVar[Mapping[str, None]] = {"hub": None}
    fine_tuning: ClassVar[dict[str, Any]] = {}
    size_multiple = 4

    def __init__(
        self, source: str, revision: str | None = None, detector: Any = "yolov5t_swin", flip_test: bool = False
    ) -> None:
        model, processor = open_pretrained("VitPoseForPoseEstimation", source, revision)
        names = [name for _, name in sorted(model.config.id2label.items())]
        self._networks = [_Network(model)]  # in a list, as a module cannot be set before the next constructor
        super().__init__(
            skeleton=COCO if COCO.find(names) == list(range(len(COCO))) else names,
            input_size=model.config.backbone_config.image_size,
            detector=detector,
            visibility=False,
            flip_test=flip_test,
            geometry="udp",
            mean=processor.image_mean,
            std=processor.image_std,
        )
        self.save_hyperparameters({"source": source, "revision": revision})

    def build_network(self, joints: int, visibility: bool) -> Any:
        return self._networks.pop()
