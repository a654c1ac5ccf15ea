"""Each Triton kernel against the plain function that it stands in for."""

import os

import numpy as np
import pytest
import torch

from torchtrack.face.crop import Region, cut
from torchtrack.ops import ncc, solve
from torchtrack.ops.poses import MAX_STRIDE

pytest.importorskip("triton")
# Triton's interpreter runs the kernels, slowly, on the CPU.
DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") else "cuda"
pytestmark = pytest.mark.skipif(
    DEVICE == "cuda" and not torch.cuda.is_available(), reason="needs a CUDA device"
)


@pytest.mark.parametrize(("side", "size"), [(27, 15), (33, 15), (32, 20)])
def test_window_moments_are_exact(side, size):
    from torchtrack.kernels.ncc import moments

    generator = torch.Generator().manual_seed(side)
    patches = torch.randint(256, (5, side, side), generator=generator, dtype=torch.uint8)
    kernels = torch.randint(-90, 90, (5, size, size), generator=generator).float()
    fast = moments(patches.to(DEVICE), kernels.to(DEVICE))
    for got, expected in zip(fast, ncc._moments(patches, kernels), strict=True):
        assert torch.equal(got.cpu(), expected)


def test_the_probe_runs():
    from torchtrack.kernels.probe import launch

    assert launch(torch.device(DEVICE)) == 1


def test_solver_matches_cholesky():
    from torchtrack.kernels.solve import solve_positive

    generator = torch.Generator().manual_seed(0)
    shared = torch.randn(36, 30, generator=generator).double()
    shared = shared @ shared.T / 30
    blocks = torch.randn(4, 18, 2, 2, generator=generator)
    blocks = blocks @ blocks.mT + 0.05 * torch.eye(2)
    right = torch.randn(4, 36, generator=generator).double()
    fast = solve_positive(shared.to(DEVICE), blocks.to(DEVICE), right.to(DEVICE))
    expected = solve.solve_positive(shared, blocks, right)
    torch.testing.assert_close(fast.cpu(), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("layout", ["grey", "rgb", "strided"])
def test_crops_match_opencv(layout):
    from torchtrack.kernels import crop

    noise = torch.rand(3, 3, 26, 34, generator=torch.Generator().manual_seed(0)) * 255
    rgb = torch.nn.functional.interpolate(noise, (203, 261), mode="bilinear").byte().to(DEVICE)
    rgb = rgb.permute(0, 2, 3, 1).contiguous()
    frames = {"grey": rgb[..., 0].contiguous(), "rgb": rgb, "strided": rgb[..., 1]}[layout]
    # Enlarged, halved once and twice, and over two edges of the frame.
    regions = [Region(90 + 80j, 20 + 5j), Region(120 + 99j, 70 - 20j), Region(130 + 99j, 150 + 9j)]
    regions += [Region(3 + 5j, 40), Region(250 + 200j, 90j)]
    poses = np.array([region.pose(32) for region in regions], np.float32)
    table = torch.tensor([crop.layout(frames, 10)] * len(poses), device=DEVICE)
    numbers = torch.full((len(poses),), 11, device=DEVICE)
    crops = crop.cut(table, torch.from_numpy(poses).to(DEVICE), numbers, 32, MAX_STRIDE)
    for got, pose in zip(crops.cpu().numpy(), poses, strict=True):
        difference = np.abs(got - cut(frames[1].cpu().numpy(), pose, 32).astype(float))
        assert difference.max() <= 2
        assert difference.mean() < 0.6
