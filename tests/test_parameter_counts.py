import pytest
import torch

import poseseg

WITHOUT = {"swin": False, "coord_attention": False}


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("HRNetPose", {}, 28_536_113),
        ("HRNetPose", {"skeleton": "mpii"}, 28_536_080),
        ("HRNetPose", {"preset": "w48"}, 63_595_745),
        ("SimpleBaseline", {}, 33_999_697),
        ("CPN", {}, 27_406_826),
        ("GHRCPN", {}, 29_953_834),
        ("GHRCPN", {"skeleton": "mpii"}, 29_939_424),
        ("GHRCPN", {"skeleton": "lsp"}, 29_910_604),
        ("GHRCPN", {"preset": "light_head"}, 22_636_138),
        ("GHRCPN", {"preset": "hrnet_w32"}, 28_536_113),
        ("GHRCPN", {"preset": "hrnet_w48"}, 63_595_745),
        ("GHRCPN", {"preset": "hrnet_w32_gaff"}, 18_828_081),
        ("GHRCPN", {"preset": "hrnet_w32_cpn"}, 39_661_866),
        ("GHRCPN", {"preset": "ghostnet", "skeleton": "mpii"}, 8_706_388),
        ("GHRCPN", {"preset": "ghostnet_aff", "skeleton": "mpii"}, 8_900_844),
        ("CornerNetSaccade", {}, 118_175_778),
        ("CornerNetSaccade", {"preset": "light"}, 52_633_634),
        ("YOLOv5Swin", {}, 7_872_786),
        ("YOLOv5Swin", {"preset": "last_block"}, 7_949_062),
        ("YOLOv5Swin", {"preset": "yolov5s"}, 7_022_326),
        ("YOLOv5Swin", {"preset": "yolov5s", "class_names": [str(i) for i in range(80)]}, 7_235_389),
        ("YOLOPose", {"preset": "released"}, 15_114_860),
        ("YOLOPose", {"preset": "baseline"}, 12_559_980),
        ("YOLOPose", {"preset": "baseline", "swin": True}, 13_490_316),
        ("YOLOPose", WITHOUT | {"pyramid_levels": 0}, 20_443_372),
        ("YOLOPose", WITHOUT, 18_837_484),
        ("YOLOPose", {"pyramid_levels": 0, "coord_attention": False}, 21_373_708),
        ("YOLOPose", {"coord_attention": False}, 19_767_820),
        ("YOLOPose", {}, 19_818_128),
        ("YOLOPose", {"window_size": 4}, 19_812_496),
        ("YOLOPose", {"window_size": 16}, 19_841_680),
        ("YOLOPose", {"pyramid_levels": 1}, 21_424_016),
        ("YOLOPose", {"pyramid_levels": 2}, 20_500_368),
        ("YOLOPose", {"pyramid_levels": 3}, 19_996_560),
    ],
)
def test_matches_the_specification(name, arguments, expected):
    model = getattr(poseseg, name)(**arguments).eval()
    assert sum(p.numel() for key, p in model.named_parameters() if ".visibility." not in key) == expected
    with torch.no_grad():
        assert model(torch.rand(1, 3, 64, 64))[0].isfinite().all()


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("CornerNetSaccade", {"masks": False}, 116_847_521),
        ("CornerNetSaccade", {"masks": False, "class_names": [str(i) for i in range(80)]}, 116_969_339),
        ("STGCN", {}, 3_074_312),
        ("STGCN", {"partition": "distance"}, 2_852_734),
        ("STGCN", {"partition": "uniform"}, 2_631_156),
        ("STGCN", {"skeleton": [f"j{i}" for i in range(25)], "class_names": [str(i) for i in range(60)]}, 3_098_832),
    ],
)
def test_other_inputs_and_outputs_match_too(name, arguments, expected):
    with torch.device("meta"):
        assert sum(p.numel() for p in getattr(poseseg, name)(**arguments).parameters()) == expected
