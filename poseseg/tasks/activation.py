"""Where in a photo a one-stage model finds its evidence."""

from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from torch import Tensor

from poseseg.ops import letterbox

if TYPE_CHECKING:
    from poseseg.tasks.detection import Detector

_LEAST_SCORE = 0.05


def activation_map(model: "Detector", image: np.ndarray, layer: str, class_name: str | None) -> np.ndarray:
    """LayerCAM (Jiang et al. 2021), a Grad-CAM that keeps positions, of the candidates' scores: (H, W) in 0..1."""
    if class_name is not None and class_name not in model.class_names:
        raise ValueError(f"The model has no class {class_name!r}. Choose from {model.class_names}.")
    modules = dict(model.network.named_modules())
    if layer not in modules or layer.partition(".")[0] not in ("backbone", "neck"):
        raise ValueError(
            f"layer must be 'backbone', 'neck' or a part of one, such as 'backbone.stages.2', not {layer!r}."
        )
    maps: list[Tensor] = []
    pixels, scales = letterbox(image, model.image_size, model.size_multiple)
    with (
        modules[layer].register_forward_hook(lambda _, __, out: maps.extend(out if isinstance(out, list) else [out])),
        torch.inference_mode(False),
        model.predicting(),
        torch.enable_grad(),
    ):
        scores = model.codec.decode(model.network(model.to_input(pixels[None]).requires_grad_()))[1]
        scores = scores if class_name is None else scores[..., model.class_names.index(class_name)]
        # Through the logit, as a sure candidate's score has no slope left.
        evidence = (scores.detach() * (scores > _LEAST_SCORE) * scores.logit(1e-6)).sum()
        gradients = torch.autograd.grad(evidence, maps)
    heat: np.ndarray = np.zeros(pixels.shape[:2], np.float32)
    for features, gradient in zip(maps, gradients, strict=True):
        level = (features * gradient.relu())[0].sum(0).relu().float().numpy(force=True)
        heat += cv2.resize(level, heat.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0)
    height, width = image.shape[:2]
    heat = cv2.resize(heat[: round(height * scales[1]), : round(width * scales[0])], (width, height))
    return heat / max(float(heat.max()), 1e-12)
