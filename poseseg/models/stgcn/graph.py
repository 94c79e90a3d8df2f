"""A skeleton as the adjacency matrices of ST-GCN."""

from typing import Literal, get_args

import numpy as np
import torch
from scipy.sparse.csgraph import shortest_path
from torch import Tensor

from poseseg.structures import COCO, Skeleton

Partition = Literal["uniform", "distance", "spatial"]

# pyskl's tree, rooted at the nose: the parent of each other COCO joint.
_COCO_PARENTS = (0, 0, 1, 2, 0, 0, 5, 6, 7, 8, 5, 6, 11, 12, 13, 14)


def adjacency(skeleton: Skeleton, partition: Partition) -> Tensor:
    """(parts, V, V), where [k, v, w] weights the message from joint v to w, and each w's weights add up to 1.

    The edges are the skeleton's limbs, and the centre is the joint that is nearest to all others.

    >>> adjacency(COCO, "spatial").count_nonzero((1, 2))
    tensor([17, 16, 16])
    """
    if partition not in get_args(Partition):
        raise ValueError(f"partition must be one of {get_args(Partition)}, not {partition!r}.")
    is_coco, own = skeleton == COCO, np.eye(len(skeleton), dtype=bool)
    edges = np.zeros_like(own)
    for a, b in enumerate(_COCO_PARENTS, 1) if is_coco else skeleton.limbs:
        edges[a, b] = edges[b, a] = a != b
    hops = shortest_path(edges, unweighted=True).clip(max=len(skeleton))
    depth = hops[0 if is_coco else hops.sum(1).argmin()]
    inward = depth[:, None] >= depth
    parts = {"uniform": [own | edges], "distance": [own, edges], "spatial": [own, edges & inward, edges & ~inward]}
    return torch.from_numpy(np.stack(parts[partition]) / (1 + edges.sum(0))).float()
