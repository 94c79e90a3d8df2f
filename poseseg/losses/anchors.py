"""The loss of YOLOv5 and of YOLO-Pose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from poseseg.codecs import joint_maps
from poseseg.codecs.anchors import AnchorCodec, AnchorOutputs, Targets
from poseseg.ops import box_areas

_OBJECTNESS_BY_LEVEL = (4, 1, 0.4), (4, 1, 0.25, 0.06)
_TINY = 1e-7


@dataclass(frozen=True)
class LossWeights:
    """The defaults are the papers'. As in YOLOv5, the first three are for three levels, 640 x 640 and 80 classes.

    Attributes:
        joints: On 1 - OKS, which has no slope far from the truth.
        joint_distance: On the logarithm of 1 + the distance in OKS's units, which has. Not in the paper.
        joint_maps: On the votes of a head that has joint maps. Not in the paper.
    """

    box: float = 0.05
    objectness: float = 1.0
    classes: float = 0.5
    joints: float = 0.1
    joint_confidence: float = 0.0046875
    joint_distance: float = 0.0
    joint_maps: float = 0.3


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU (N,) of xyxy boxes (N, 4), in float32 (Zheng et al. 2020)."""
    (low, high), (other_low, other_high) = first.float().chunk(2, 1), second.float().chunk(2, 1)
    overlap = (high.minimum(other_high) - low.maximum(other_low)).clamp(min=0).prod(1)
    iou = overlap / (box_areas(first) + box_areas(second) - overlap + _TINY)
    diagonal = (high.maximum(other_high) - low.minimum(other_low)).square().sum(1) + _TINY
    apart = (low + high - other_low - other_high).square().sum(1) / 4
    slant, other_slant = (torch.atan2(*(size + _TINY).unbind(1)) for size in (high - low, other_high - other_low))
    shape = 4 / math.pi**2 * (slant - other_slant).square()
    return iou - apart / diagonal - (shape / (1 - iou + shape + _TINY)).detach() * shape


def anchor_loss(
    outputs: AnchorOutputs, targets: Targets, codec: AnchorCodec, weights: LossWeights, sigmas: Sequence[float] = ()
) -> Tensor:
    """Each term is a mean within a level, summed over the levels. `sigmas` are the joints' OKS tolerances."""
    height, width = (side * codec.strides[0] for side in outputs.boxes[0].shape[2:4])
    loss, per_level = torch.zeros((), device=targets.boxes.device), 3 / codec.levels
    for level, raw in enumerate(outputs.boxes):
        rows, anchors, cells = codec.assign(targets.boxes, level, (raw.shape[2], raw.shape[3]))
        where = (targets.images[rows], anchors, cells[:, 1], cells[:, 0])
        chosen = raw[where].float()
        overlaps = complete_iou(
            codec.boxes(chosen, cells, codec.anchors(level, raw)[anchors], level), targets.boxes[rows]
        )
        loss = loss + weights.box * per_level * _mean(1 - overlaps)

        objectness = F.binary_cross_entropy_with_logits(raw[..., 4].float(), _highest(raw[..., 4], where, overlaps))
        balance = _OBJECTNESS_BY_LEVEL[codec.levels - 3][level] * height * width / 640**2
        loss = loss + weights.objectness * per_level * balance * objectness

        if (classes := raw.shape[4] - 5) > 1:
            errors = _cross_entropy(chosen[:, 5:], F.one_hot(targets.labels[rows], classes))
            loss = loss + weights.classes * per_level * classes / 80 * _mean(errors)
        if outputs.joints:
            joints, logits = codec.joints(outputs.joints[level][where], codec.origins(cells, level))
            loss = loss + _joint_loss(joints, logits, Targets(*(field[rows] for field in targets)), sigmas, weights)
    if outputs.joint_maps is not None:
        loss = loss + weights.joint_maps * _vote_loss(outputs.joint_maps, targets)
    return loss


def _joint_loss(
    joints: Tensor, logits: Tensor, truth: Targets, sigmas: Sequence[float], weights: LossWeights
) -> Tensor:
    tolerances = 4 * joints.new_tensor(sigmas).square() * box_areas(truth.boxes)[:, None] + 1e-9
    squared = ((joints - truth.joints).square().sum(2) / tolerances)[truth.labelled]
    # A box without any joint says nothing about them.
    confidence = _cross_entropy(logits, truth.labelled)[truth.labelled.any(1)]
    return (
        weights.joints * _mean(1 - torch.exp(-squared))
        + weights.joint_distance * _mean((squared + 1e-4).sqrt().log1p())
        + weights.joint_confidence * _mean(confidence)
    )


def _vote_loss(maps: Tensor, targets: Targets) -> Tensor:
    """Quality focal loss (Li et al. 2020) on the logits, and the votes' distance from their joint."""
    logits = maps[:, :, 2].float()
    (images, kinds, y, x), offsets, closeness = joint_maps.encode(targets, (maps.shape[3], maps.shape[4]))
    heat = _highest(logits, (images, kinds, y, x), closeness)
    focal = (_cross_entropy(logits, heat) * (logits.sigmoid() - heat).square()).sum()
    distance = ((maps[images, kinds, :2, y, x].float() - offsets).abs().mean(1) * closeness).sum()
    return (2 * focal + distance) / closeness.sum().clamp(min=maps.shape[0] * maps.shape[1])


def _highest(like: Tensor, where: tuple[Tensor, ...], values: Tensor) -> Tensor:
    """Zeros in the shape of `like`, except for the highest of the values that fall on each place."""
    zeros = torch.zeros(like.shape, device=like.device)
    flat = torch.stack([index * step for index, step in zip(where, zeros.stride(), strict=True)]).sum(0)
    return zeros.flatten().scatter_reduce(0, flat, values.detach(), "amax").view_as(zeros)


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")


def _mean(values: Tensor) -> Tensor:
    """0 of nothing, and still part of the graph, as DDP needs."""
    return values.sum() / max(1, values.numel())
