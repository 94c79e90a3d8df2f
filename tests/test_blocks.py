import subprocess
import sys

import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from timm.models import ghostnet
from torch import nn
from torchvision.models import mobilenetv2, swin_transformer

from poseseg import blocks
from poseseg.blocks import AFF, C3ST, MSCAM, CoordAttention, CornerPool, PyConv, RepConv, STGCNBlock, SwinBlock

BUILDERS = {
    "GhostModule": lambda: blocks.GhostModule(16, 15, 3),
    "GhostBottleneck": lambda: blocks.GhostBottleneck(16, 24, stride=2, se_ratio=0.25, aff=True),
    "MSCAM": lambda: MSCAM(16),
    "AFF": lambda: AFF(16),
    "GaffBlock": lambda: blocks.GaffBlock(16),
    "GaffNeck": lambda: blocks.GaffNeck(16, 32),
    "SwinBlock": lambda: SwinBlock(16, 2, 4, shifted=True),
    "C3ST": lambda: C3ST(16, 32, window_size=4),
    "PyConv": lambda: PyConv(16, 64),
    "CoordAttention": lambda: CoordAttention(16),
    "RepConv": lambda: RepConv(16),
    "CornerPool": lambda: CornerPool("top"),
    "LinearBottleneck": lambda: blocks.LinearBottleneck(16, 24, 2),
    "STGCNBlock": lambda: STGCNBlock(16, 8, torch.rand(3, 7, 7), 2),
}
every_block = pytest.mark.parametrize("name", BUILDERS)


def used(block):
    """In eval mode, with batch norms that are far from the identity."""
    for norm in block.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                nn.init.uniform_(tensor, 0.5, 1.5)
    return block.eval()


def inputs(name, batch=2, height=9, width=7):
    return tuple(
        torch.randn(batch, 16, height, 7 if name == "STGCNBlock" else width) for _ in range(1 + (name == "AFF"))
    )


def copy_in_order(source, target):
    target.load_state_dict(dict(zip(target.state_dict(), source.state_dict().values(), strict=True)))
    return target.eval()


@every_block
def test_trains_at_any_size_under_autocast(name):
    block = BUILDERS[name]()
    for batch, height, width in ((1, 5, 3), (2, 2, 1), (3, 17, 12)):
        x = [tensor.requires_grad_() for tensor in inputs(name, batch, height, width)]
        with torch.autocast("cpu"):
            block(*x).float().square().sum().backward()
        assert all(tensor.grad.isfinite().all() for tensor in (*x, *block.parameters()))


@every_block
def test_compiles_to_one_graph(name):
    block, x = used(BUILDERS[name]()), inputs(name)
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(block, fullgraph=True, backend="aot_eager")(*x), block(*x))


@every_block
def test_exports_to_onnx_with_any_batch(name):
    block, x = used(BUILDERS[name]()), inputs(name)
    torch.onnx.export(block, x, "block.onnx", dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * len(x), verbose=False)
    session, x = onnxruntime.InferenceSession("block.onnx"), inputs(name, batch=3)
    (result,) = session.run(None, {spec.name: t.numpy() for spec, t in zip(session.get_inputs(), x, strict=True)})
    torch.testing.assert_close(torch.from_numpy(result), block(*x), atol=1e-4, rtol=1e-4)


def test_importing_blocks_leaves_lightning_out():
    code = "import sys, poseseg.blocks; sys.exit(any(m in sys.modules for m in ('lightning', 'timm', 'cv2')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda: blocks.GhostModule(16, 15, 3, 2), lambda: ghostnet.GhostModule(16, 15, 3, stride=2)),
        (lambda: blocks.GhostBottleneck(16, 16, 48), lambda: ghostnet.GhostBottleneck(16, 48, 16)),
        (
            lambda: blocks.GhostBottleneck(16, 24, 72, 5, 2, 0.25),
            lambda: ghostnet.GhostBottleneck(16, 72, 24, 5, 2, se_ratio=0.25),
        ),
        (lambda: blocks.LinearBottleneck(16, 16), lambda: mobilenetv2.InvertedResidual(16, 16, 1, 2)),
    ],
)
def test_equals_timm_and_torchvision(ours, theirs):
    block, x = used(ours()), torch.randn(2, 16, 9, 7)
    torch.testing.assert_close(block(x), copy_in_order(block, theirs())(x))


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("size", [(8, 12), (7, 10), (3, 9)])
def test_swin_equals_torchvision(shifted, size):
    ours = SwinBlock(16, 2, 4, shifted)
    nn.init.normal_(ours.position_bias)
    theirs = swin_transformer.SwinTransformerBlock(16, 2, [4, 4], [2 * shifted] * 2).eval()
    theirs.attn.relative_position_bias_table, theirs.attn.qkv = ours.position_bias, ours.qkv
    theirs.attn.proj, theirs.mlp = ours.project, ours.mlp
    x = torch.randn(2, 16, *size)
    torch.testing.assert_close(ours(x), theirs(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))


def conv_norm(layer, x, groups=1):
    norm, weight = layer.norm, layer.conv.weight
    x = F.conv2d(x, weight, padding=weight.shape[2] // 2, groups=groups)
    return F.batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps)


def naive_gate(attention, x):
    pooled = F.adaptive_avg_pool2d(x, 1)
    return 1 / (1 + torch.exp(-attention.local_context(x) - attention.global_context(pooled)))


def naive_aff(aff, x, y):
    weight = naive_gate(aff.attention, x + y)
    return 2 * weight * x + 2 * (1 - weight) * y


def test_attention_equals_its_formulas():
    aff, x, y = used(AFF(16)), *inputs("AFF")
    torch.testing.assert_close(aff.attention(x), x * naive_gate(aff.attention, x))
    torch.testing.assert_close(aff(x, y), naive_aff(aff, x, y))


@pytest.mark.parametrize("name", ["GaffBlock", "GaffNeck"])
def test_gaff_equals_its_formula(name):
    block, (x,) = used(BUILDERS[name]()), inputs(name)
    y = x
    for ghost in block.body:
        activation = nn.Identity() if ghost is block.body[-1] else F.relu
        real = activation(conv_norm(ghost.primary, y))
        y = torch.cat([real, activation(conv_norm(ghost.cheap, real, groups=real.shape[1]))], 1)
    shortcut = x if name == "GaffBlock" else conv_norm(block.shortcut, x)
    torch.testing.assert_close(block(x), naive_aff(block.fuse, shortcut, y).relu(), atol=1e-4, rtol=1e-4)


def test_c3st_is_a_plain_and_a_shifted_layer_beside_a_shortcut():
    block, (x,) = used(BUILDERS["C3ST"]()), inputs("C3ST")
    plain, shifted = block.units
    halves = [shifted(plain(F.silu(conv_norm(block.main, x)))), F.silu(conv_norm(block.side, x))]
    assert (plain.shift, shifted.shift) == (0, 2)
    torch.testing.assert_close(block(x), F.silu(conv_norm(block.out, torch.cat(halves, 1))))


def test_pyconv_equals_one_dense_convolution():
    block, (x,) = used(PyConv(16, 64)), inputs("PyConv")
    dense = torch.zeros(64, 16, 9, 9)
    for output in range(64):
        level, groups = output // 16, (1, 4, 8, 16)[output // 16]
        first, margin = output % 16 // (16 // groups) * (16 // groups), 3 - level
        window = slice(margin, 9 - margin)
        dense[output, first : first + 16 // groups, window, window] = block.levels[level].weight[output % 16]
    torch.testing.assert_close(block(x), F.silu(block.norm(F.conv2d(x, dense, padding=4))))


def test_coordinate_attention_equals_a_loop():
    block, (x,) = used(CoordAttention(16)), inputs("CoordAttention")
    for row, column in ((0, 0), (8, 2), (3, 6)):
        by_row = block.row_gate(block.squeeze(x[:, :, row].mean(2)[..., None, None])).sigmoid()
        by_column = block.column_gate(block.squeeze(x[..., column].mean(2)[..., None, None])).sigmoid()
        torch.testing.assert_close(block(x)[..., row, column], x[..., row, column] * (by_row * by_column)[..., 0, 0])


def test_repconv_equals_its_formula_and_its_folded_form():
    block, (x,) = used(RepConv(16, 8)), inputs("RepConv")
    expected = F.silu(conv_norm(block.wide, x) + conv_norm(block.point, x))
    torch.testing.assert_close(block.folded()(x), expected)
    torch.testing.assert_close(block(x), expected)


@pytest.mark.parametrize(("direction", "axis"), [("top", 2), ("left", 3), ("bottom", 2), ("right", 3)])
def test_corner_pool_equals_cummax(direction, axis):
    x, flipped = torch.randn(2, 3, 13, 8), [axis] if direction in ("top", "left") else []
    assert torch.equal(CornerPool(direction)(x), x.flip(flipped).cummax(axis).values.flip(flipped))


def test_graph_convolution_equals_a_loop():
    edges, x = torch.rand(3, 5, 5), torch.randn(2, 4, 6, 5)
    block = used(STGCNBlock(4, 4, edges))
    nn.init.uniform_(block.importance)
    messages, summed = block.messages(x).chunk(3, 1), torch.zeros_like(x)
    for part, source, target in torch.cartesian_prod(*map(torch.arange, edges.shape)):
        summed[..., target] += messages[part][..., source] * (edges * block.importance)[part, source, target]
    torch.testing.assert_close(block(x), (block.temporal(summed) + x).relu())
