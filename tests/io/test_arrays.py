import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from torchtrack.errors import InputError
from torchtrack.io.frames import check_frame, is_one_clip, open_clip

RGB = np.random.default_rng(0).integers(0, 256, (5, 20, 24, 3), np.uint8)
LAYOUTS = {
    "tensor": torch.from_numpy,
    "channels first": lambda frames: np.moveaxis(frames, -1, -3).copy(),
    "torchvision": lambda frames: torch.from_numpy(frames).movedim(-1, -3).contiguous(),
    "floats": lambda frames: frames / 255,
    "half floats": lambda frames: (frames / 255).astype(np.float16),
    "with gradients": lambda frames: (torch.tensor(frames).movedim(-1, -3) / 255).requires_grad_(),
    "decord": lambda frames: SimpleNamespace(asnumpy=lambda: frames),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_layout_gives_the_same_frames(layout, channels):
    given, expected = RGB[..., :channels], RGB[..., 0] if channels == 1 else RGB
    assert is_one_clip(layout(given))
    reader = open_clip(layout(given), fps=10)
    blocks = [reader.pictures(2) for _ in range(4)]
    assert [times.tolist() for _, times in blocks] == [[0, 0.1], [0.2, 0.3], [0.4], []]
    pixels = np.stack([each.pixels for pictures, _ in blocks for each in pictures])
    np.testing.assert_array_equal(pixels, expected, strict=True)
    np.testing.assert_array_equal(reader.pick([0.3])[0], expected[3], strict=True)
    np.testing.assert_array_equal(check_frame(layout(given[1])), expected[1], strict=True)


def test_torchcodecs_frames_keep_their_times():
    times = torch.tensor([2, 2.04, 2.08, 2.2, 2.24], dtype=torch.float64)
    reader = open_clip(SimpleNamespace(data=LAYOUTS["torchvision"](RGB), pts_seconds=times))
    assert reader.read(9)[1].tolist() == times.tolist()
    assert reader.fps == pytest.approx(25)


@pytest.mark.parametrize("wrap", [lambda frames: frames[::2, ::-1], torch.from_numpy])
def test_bytes_are_not_copied(wrap):
    assert np.shares_memory(open_clip(wrap(RGB)).pictures(1)[0][0].pixels, RGB)


def test_a_tensor_stays_on_its_device():
    frames = torch.empty(5, 3, 20, 24, dtype=torch.uint8, device="meta")
    pixels = open_clip(frames).pictures(1)[0][0].pixels
    assert (pixels.device.type, pixels.shape) == ("meta", (20, 24, 3))


def test_a_clip_is_converted_block_by_block():
    frames = np.zeros((400, 3, 40, 40), np.float32)
    tracemalloc.start()
    open_clip(frames).pictures(4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frames.nbytes / 10


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (RGB.astype(np.float32), "floats from 0 to 1; got float32 from 0 to 255"),
        (torch.tensor(RGB) / 127.5 - 1, "from -1 to 1"),
        (RGB * np.nan, "from nan"),
        (RGB.astype(np.int64), "got int64"),
        (np.zeros((3, 20, 48, 64), np.uint8), "ambiguous"),
        (np.zeros((48, 64, 3), np.uint8), "looks like one image"),
        (np.zeros((4, 48, 64, 4), np.uint8), "must have shape"),
        (np.zeros((0, 48, 64), np.uint8), "at least one frame"),
        ([np.zeros((48, 64), np.uint8)], "got list"),
    ],
)
def test_wrong_arrays_are_refused_by_name(frames, cause):
    with pytest.raises(InputError, match=cause):
        open_clip(frames)


def test_three_frames_or_one_image_is_called_ambiguous():
    with pytest.warns(UserWarning, match="ambiguous"):
        assert open_clip(RGB[:3, ..., 0]).length == 3


def test_lists_and_stacks_are_several_clips():
    assert is_one_clip("a.mp4")
    assert not any(map(is_one_clip, [[RGB], RGB[None], RGB[None, ..., 0], iter(["a.mp4"])]))
