"""The names that the official HRNet code, mmpose and timm give to HRNet's tensors, translated to ours."""

import re

from torch import Tensor

_LAYER = {"0": "conv", "1": "norm", "conv": "conv", "bn": "norm"}
_CLASSIFIER = re.compile(r"(incre_modules|downsamp_modules|classifier|final_layer\.\d+|data_preprocessor)\.")


def _stage(match: re.Match[str]) -> str:
    return f"stages.{int(match[1]) - 2}.{match[2]}"


_RULES = [
    (r"(conv|bn)(\d)", lambda m: f"stem.{int(m[2]) - 1}.{_LAYER[m[1]]}"),
    (r"layer1\.(\d+)\.(conv|bn)(\d)", lambda m: f"stage1.{m[1]}.body.{int(m[3]) - 1}.{_LAYER[m[2]]}"),
    (r"layer1\.0\.downsample\.([01])", lambda m: f"stage1.0.shortcut.{_LAYER[m[1]]}"),
    (r"transition1\.0\.([01])", lambda m: f"first_branch.{_LAYER[m[1]]}"),
    (r"transition(\d)\.\d\.0\.([01])", lambda m: f"new_branch.{int(m[1]) - 1}.{_LAYER[m[2]]}"),
    (
        r"stage(\d)\.(\d+)\.branches\.(\d\.\d+)\.(conv|bn)(\d)",
        lambda m: f"{_stage(m)}.branches.{m[3]}.body.{int(m[5]) - 1}.{_LAYER[m[4]]}",
    ),
    (
        r"stage(\d)\.(\d+)\.fuse_layers\.(\d\.\d)(\.\d)?\.([01])",
        lambda m: f"{_stage(m)}.exchange.{m[3]}{m[4] or '.0'}.{_LAYER[m[5]]}",
    ),
]


def translate_hrnet(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename to a `HeatmapNetwork`'s keys. ImageNet classifier layers go; unknown keys stay, for loading to refuse."""
    translated = {}
    for key, tensor in state.items():
        bare = re.sub(r"^(module\.)?(backbone\.|head\.|keypoint_head\.)?", "", key)
        if _CLASSIFIER.match(bare):
            continue
        layer, _, field = bare.rpartition(".")
        names = (f"backbone.{rename(match)}" for pattern, rename in _RULES if (match := re.fullmatch(pattern, layer)))
        translated[f"{next(names, 'head.heatmaps' if layer == 'final_layer' else layer)}.{field}"] = tensor
    return translated
