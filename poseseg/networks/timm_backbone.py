"""Any timm model as a list of feature maps."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn


class TimmBackbone(nn.Module):
    """(B, 3, H, W) to the chosen levels' maps (B, channels[i], H / strides[i], W / strides[i]).

    Args:
        name: An architecture, with or without a weights tag: "resnet50", "resnet18.a1_in1k".
        pretrained: Download that tag's weights from the Hub.
    """

    def __init__(
        self,
        name: str,
        input_size: tuple[int, int],
        levels: Sequence[int],
        pretrained: bool = False,
        drop_path_rate: float = 0.0,
    ) -> None:
        import timm  # takes a second, which other models need not pay

        super().__init__()
        # timm would follow "hf-hub:" and "local-dir:" names, which a stored config must not be able to ask for.
        if not timm.is_model(name):
            raise ValueError(f"timm has no model {name!r}. timm.list_models() gives the names.")
        defaults = timm.get_pretrained_cfg(name)
        options: dict[str, Any] = {"img_size": input_size} if defaults is not None and defaults.fixed_input_size else {}
        options |= {"drop_path_rate": drop_path_rate} if drop_path_rate else {}
        model: Any = timm.create_model(name, pretrained, features_only=True, out_indices=tuple(levels), **options)
        self.model = model
        self.channels: list[int] = model.feature_info.channels()
        self.strides: list[int] = model.feature_info.reduction()
        self.channels_last = getattr(self.model, "output_fmt", None) == "NHWC"

    def forward(self, images: Tensor) -> list[Tensor]:
        return [x.permute(0, 3, 1, 2) if self.channels_last else x for x in self.model(images)]
