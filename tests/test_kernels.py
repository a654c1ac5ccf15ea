"""Each Triton kernel against the plain function that it stands in for."""

import os

import numpy as np
import pytest
import torch

from torchtrack.config import PointConfig
from torchtrack.face.crop import Region, cut
from torchtrack.io.picture import Picture
from torchtrack.ops import ncc, solve
from torchtrack.ops.poses import MAX_STRIDE
from torchtrack.points.robust import Robust
from torchtrack.streaming.croppers import cut_crops
from torchtrack.streaming.stepper import DeviceStepper, Stepper
from torchtrack.synthetic import make_clip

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


@pytest.mark.parametrize("where", ["host", "device"])
def test_segments_on_the_device_match_the_plain_path(where):
    """Of frames on the host, only windows are uploaded. Segments differ in length and direction."""
    clip = make_clip("happiness", frames=4, size=(120, 160), face_size=0.25, grey=True, motion=3)
    frames = np.pad(clip.frames, ((0, 0), (300, 200), (400, 300)), "edge")
    held = frames if where == "host" else torch.from_numpy(frames).to(DEVICE)
    points = torch.from_numpy(clip.points[[0, 3, 1]] + [400, 300]).float()
    results = []
    for device, pixels in (("cpu", frames), (DEVICE, held)):
        model = Robust(PointConfig(), torch.device(device))
        pose = model.place(points.to(device))
        crops = cut_crops([Picture(frames[at]) for at in (0, 3, 1)], pose, model.crop_size)
        state, _ = model.start(crops, pose, points.to(device))
        stepper = DeviceStepper(model, compile=False) if results else Stepper(model)
        segments = [[Picture(pixels[at]) for at in own] for own in ([1, 2, 3], [2, 1, 0], [2])]
        steps = stepper.steps(state, segments, torch.ones(3, dtype=torch.long, device=device))
        reports = [report["points"].cpu().clone() for _, report in steps]
        results.append(torch.cat([reports[0][:3], reports[2][:2]]))
    assert (results[0] - results[1]).abs().mean() < 0.05
    uploaded = sum(each.numel() for each in stepper._batches[4]._cropper._frames)
    assert uploaded < 0.2 * 7 * frames[0].size * (where == "host") + 1
