"""A metric that keeps rows per image, and counts each image once however many processes saw it."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from poseseg.structures import Instances, Skeleton, SkeletonLike

_UNNAMED_IMAGES = 2**48


def _gather(tensor: Tensor, group: Any = None) -> list[Tensor]:
    """Gather as objects: shapes may differ, a process may have no rows, and CPU rows work under any backend."""
    gathered: list[Any] = [None] * dist.get_world_size(group)
    dist.all_gather_object(gathered, tensor.cpu(), group)
    return gathered


class PerImageMetric(Metric):
    """Subclasses turn one image into rows of numbers in `rows_of`, and read them all back from `table`."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    rows: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dist_sync_fn": _gather} | kwargs)
        self.add_state("rows", default=[], dist_reduce_fx="cat")
        self._visits = 0

    def rows_of(self, prediction: Instances, target: Instances) -> Tensor:
        """(rows, columns) for one image."""
        raise NotImplementedError

    def update(
        self, predictions: Sequence[Any], targets: Sequence[Any], image_ids: Sequence[int] | None = None
    ) -> None:
        """Add images. Give their ids under DDP, whose sampler repeats some images to even out the processes."""
        rank, processes = (
            (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else (0, 1)
        )
        for i, (prediction, target) in enumerate(zip(predictions, targets, strict=True)):
            self._visits += 1
            visit = self._visits * processes + rank
            rows = self.rows_of(prediction, target).detach().cpu().double()
            key = rows.new_tensor([_UNNAMED_IMAGES + visit if image_ids is None else int(image_ids[i]), visit])
            self.rows.append(torch.cat([key.expand(len(rows), 2), rows], 1))

    def table(self, columns: int) -> tuple[Tensor, Tensor]:
        """The image (R,), numbered from 0 in order of id, and the content (R, columns) of every row."""
        rows = dim_zero_cat(self.rows).cpu() if len(self.rows) else torch.zeros(0, dtype=torch.double)
        rows = rows.reshape(-1, 2 + columns)
        rows = rows[rows[:, 0].argsort(stable=True)]
        ids, images = rows[:, 0].unique(return_inverse=True)
        first_visit = torch.zeros_like(ids).scatter_reduce(0, images, rows[:, 1], "amin", include_self=False)
        once = rows[:, 1] == first_visit[images]
        return images[once], rows[once, 2:]


class PoseMetric(PerImageMetric):
    """Scores the joints of `skeleton`. Instances with another skeleton are matched to it by joint name."""

    def __init__(self, skeleton: SkeletonLike, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.skeleton = Skeleton.of(skeleton)

    def aligned(self, instances: Instances) -> Instances:
        instances = instances.to_skeleton(self.skeleton) if instances.skeleton else instances
        return instances.with_fields(skeleton=self.skeleton, **{k: v.cpu() for k, v in instances.tensors().items()})

    def paired(self, prediction: Instances, target: Instances) -> tuple[Instances, Instances]:
        """For metrics that compare person i with person i. Crowd regions are left out."""
        if len(prediction) != len(target):
            raise ValueError(
                f"{type(self).__name__} needs one prediction per true person, in the same order, but got "
                f"{len(prediction)} for {len(target)}. Predict with boxes=target.boxes."
            )
        prediction, target = self.aligned(prediction), self.aligned(target)
        return (prediction, target) if target.ignore is None else (prediction[~target.ignore], target[~target.ignore])
