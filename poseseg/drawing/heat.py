"""A heat map over a photo."""

import cv2
import numpy as np
from PIL import Image


def draw_heat(image: np.ndarray, heat: np.ndarray) -> Image.Image:
    """Blend a map (H, W) in 0..1, from blue to red, into an RGB image (H, W, 3)."""
    colours = cv2.applyColorMap((255 * heat.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_TURBO)
    return Image.fromarray(cv2.addWeighted(image, 0.5, cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), 0.5, 0))
