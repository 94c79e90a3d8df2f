"""One top-down model teaches another: the teacher sees a clean crop, and the student sees it dim and occluded."""

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from poseseg.codecs.heatmaps import STRIDE
from poseseg.networks.heatmap_heads import PoseMaps

if TYPE_CHECKING:
    from poseseg.tasks.top_down import TopDownPose

_TEACHER_SHARE = 0.5
# Heat-map errors are about a thousandth of a cosine distance.
_FEATURE_WEIGHT = 2e-3
_FEATURE_STRIDE = 16


class Lesson(nn.Module):
    """Makes a student's targets from a teacher's outputs. The two may differ in crop size, geometry and joints.

    Its one trained layer maps the student's backbone features to the teacher's. The teacher stays out of checkpoints.
    """

    def __init__(self, student: "TopDownPose", teacher: "TopDownPose") -> None:
        super().__init__()
        teacher.skeleton.shared_with(student.skeleton)  # raises if there is nothing to teach
        self._models = student, teacher
        self.sources = teacher.skeleton.find(student.skeleton.joints)
        self.zoom = min(theirs / ours for theirs, ours in zip(teacher.input_size, student.input_size, strict=True))
        with student.predicting(), teacher.predicting():
            ours, theirs = (m.maps(torch.zeros(1, 3, *m.input_size, device=m.device)).features for m in self._models)
        self.projection = nn.Conv2d(sum(x.shape[1] for x in ours), theirs[-1].shape[1], 1)

    def loss(self, clean: Tensor, maps: PoseMaps, targets: Tensor, weights: Tensor) -> Tensor:
        """From clean crops (B, 3, H, W), the student's maps of the occluded ones, and the labels' maps and weights."""
        student = self._models[0]
        taught, features = self._ask_teacher(clean)
        known = torch.tensor([source is not None for source in self.sources], device=weights.device)
        share = (known * (1 - (1 - _TEACHER_SHARE) * weights))[..., None, None]
        mixed = share * taught + (1 - share) * targets
        loss = student.heatmaps_loss(maps, mixed, weights.maximum(known))
        ours = torch.cat([F.adaptive_avg_pool2d(x, features.shape[2:]) for x in maps.features], 1)  # type: ignore[arg-type]
        return loss + _FEATURE_WEIGHT * (1 - F.cosine_similarity(self.projection(ours).float(), features)).mean()

    def _ask_teacher(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Its heat maps on the student's grid and in the student's order, and its last features at stride 16."""
        student, teacher = self._models
        teacher.to(crops.device)
        ours, theirs = (crops.new_tensor(model.input_size[::-1], dtype=torch.float32) for model in self._models)

        def in_teacher(pixels: Tensor) -> Tensor:
            return (pixels - (ours - 1) / 2) * self.zoom + (theirs - 1) / 2

        with teacher.predicting():
            if teacher.input_size != student.input_size:
                crops = _sampled(crops, (_grid(theirs) - (theirs - 1) / 2) / self.zoom + (ours - 1) / 2)
            answer = teacher.maps(crops.to(teacher.dtype))
            cells = teacher.codec.to_cells(in_teacher(student.codec.to_pixels(_grid(ours // STRIDE))))
            heatmaps = _sampled(answer.heatmaps, cells)[:, [source or 0 for source in self.sources]]
            last = answer.features[-1]
            centres = in_teacher((_grid((ours / _FEATURE_STRIDE).ceil()) + 0.5) * _FEATURE_STRIDE - 0.5)
            return heatmaps.clamp(0, 1), _sampled(
                last, (centres + 0.5) / theirs * ours.new_tensor(last.shape[:1:-1]) - 0.5
            )


def _grid(size: Tensor) -> Tensor:
    """The x and y (H, W, 2) of each cell of a (width, height)."""
    across, down = (torch.arange(int(side), device=size.device) for side in size)
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1).float()


def _sampled(maps: Tensor, cells: Tensor) -> Tensor:
    """Maps (B, C, H, W) at positions (h, w, 2) in their cells."""
    grid = (2 * cells + 1) / cells.new_tensor(maps.shape[:1:-1]) - 1
    return F.grid_sample(maps.float(), grid.expand(len(maps), -1, -1, -1), align_corners=False)
