"""U-Net (Ronneberger et al. 2015) and DeepLabV3+ (Chen et al. 2018), the hand paper's baselines."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from poseseg.data.hands import HandBatch
from poseseg.errors import MissingExtraError
from poseseg.losses import mask_loss
from poseseg.networks.normalize import Normalize
from poseseg.tasks.hands import HandSegmenter
from poseseg.tasks.stored_model import distinct_classes


class HandBaseline(HandSegmenter):
    """A network of segmentation-models-pytorch, which takes one look at the whole photo. Needs the `baselines` extra.

    Args:
        preset: A name in `presets`.
        class_names: The one class to find.
        imagenet: Start the encoder from ImageNet weights on the Hub.
    """

    presets: ClassVar[Mapping[str, dict[str, Any]]] = {
        "unet": {"arch": "unet", "encoder_name": "vgg13_bn", "decoder_channels": (512, 512, 256, 128, 64)},
        "deeplabv3plus": {"arch": "deeplabv3plus", "encoder_name": "tu-xception41"},
        "unet_resnet18": {"arch": "unet", "encoder_name": "tu-resnet18.a1_in1k"},
    }

    def __init__(
        self, preset: str | None = None, class_names: Sequence[str] = ("hand",), imagenet: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(preset, **kwargs)
        try:
            import segmentation_models_pytorch
        except ModuleNotFoundError as error:
            raise MissingExtraError("HandBaseline needs an extra: pip install 'poseseg[baselines]'") from error
        self.class_names = distinct_classes(class_names)
        if len(self.class_names) > 1:
            raise ValueError(f"HandBaseline finds one class, not {self.class_names}. Build the data with classes=.")
        self.save_hyperparameters({"class_names": self.class_names})
        self.normalize = Normalize()
        weights = "imagenet" if imagenet else None
        network = segmentation_models_pytorch.create_model(**self.presets[self.preset], encoder_weights=weights)
        self.network = network.to(memory_format=torch.channels_last)

    @property
    def backbone(self) -> nn.Module:
        return self.network.get_submodule("encoder")

    def forward(self, images: Tensor) -> Tensor:
        """RGB in 0..1 (B, 3, H, W) to mask logits (B, 1, H, W)."""
        return self.network(self.normalize(images))

    def loss(self, batch: HandBatch) -> Tensor:
        assert batch.masks is not None
        return mask_loss(self(self.to_input(batch.pixels)), batch.masks)
