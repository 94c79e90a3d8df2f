"""How well the union of the predicted masks covers that of the true ones."""

import torch
from torch import Tensor

from poseseg.metrics.base import PerImageMetric
from poseseg.structures import Instances


class MaskScores(PerImageMetric):
    """`mIoU`, `mPrec` and `mRec` are of the foreground, per image at full resolution, and then averaged over images.

    0/0 counts as 1 when truth and prediction are both empty, and otherwise as 0. `pooled_IoU` counts all images' pixels
    together, and `two_class_mIoU` is the mean of `mIoU` and the background's.

    >>> one = {"boxes": torch.zeros(1, 4), "scores": torch.ones(1)}
    >>> found, truth = (Instances(masks=torch.arange(4).view(1, 2, 2) < count, **one) for count in (1, 2))
    >>> MaskScores()([found], [truth])["mIoU"].item()
    0.5
    """

    def rows_of(self, prediction: Instances, target: Instances) -> Tensor:
        predicted, true = prediction.masks, target.masks
        if predicted is None or true is None or predicted.shape[1:] != true.shape[1:]:
            shapes = [None if masks is None else tuple(masks.shape) for masks in (predicted, true)]
            raise ValueError(f"MaskScores needs masks (N, H, W) of one height and width, not {shapes}.")
        predicted, true = predicted.any(0).cpu(), true.any(0).cpu()
        counts = [pixels.count_nonzero() for pixels in (predicted & true, predicted, true)]
        return torch.tensor([[*counts, true.numel()]])

    def compute(self) -> dict[str, Tensor]:
        hits, predicted, true, pixels = self.table(4)[1].T
        union = predicted + true - hits

        def mean_share(part: Tensor, whole: Tensor, both_empty: Tensor) -> Tensor:
            return torch.where(both_empty, 1, part / whole.clamp(min=1)).mean()

        iou = mean_share(hits, union, union == 0)
        return {
            "mIoU": iou,
            "mPrec": mean_share(hits, predicted, union == 0),
            "mRec": mean_share(hits, true, union == 0),
            "pooled_IoU": hits.sum() / union.sum(),
            "two_class_mIoU": (iou + mean_share(pixels - union, pixels - hits, hits == pixels)) / 2,
        }
