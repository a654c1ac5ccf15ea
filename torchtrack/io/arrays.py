"""Clips and frames in memory, laid out as by OpenCV, decord, torchvision or torchcodec."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.io.reader import Frame, Reader, check_size, on_host

_CHANNELS = (1, 3)
# How far outside 0 to 1 floats may lie, as they do after bicubic resizing.
_OVERSHOOT = 0.25


def as_array(value: Any) -> Any:
    """The array or tensor that `value` is or holds; None if there is none."""
    if hasattr(value, "pts_seconds"):  # torchcodec's Frame and FrameBatch
        value = value.data
    if hasattr(value, "asnumpy"):  # decord's NDArray
        value = value.asnumpy()
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return value.detach()
    return value if isinstance(value, np.ndarray) else None


def has_channels(shape: Sequence[int]) -> bool:
    """Whether a frame of this shape has 1 or 3 channels, first or last. No side is that short."""
    return len(shape) == 3 and (shape[0] in _CHANNELS or shape[2] in _CHANNELS)


def check_frame(frame: Any) -> Any:
    """One frame in any layout as uint8 (H, W) or RGB (H, W, 3): an array, or a tensor on a GPU."""
    pixels = as_array(frame)
    if pixels is None:
        raise InputError(f"a frame must be an array or a tensor; got {type(frame).__name__}")
    if pixels.ndim != 2 and not has_channels(pixels.shape):
        raise InputError(
            f"a frame must have shape (H, W), (H, W, 3) or (3, H, W); got {tuple(pixels.shape)}"
        )
    frames = _channels_last(pixels[None])
    check_size(frames.shape[1], frames.shape[2], "a frame")
    _check_values(frames, "a frame")
    return _to_bytes(frames, is_planar=pixels.shape[0] == 3)[0]


class ArrayReader(Reader):
    """Frames in memory. They stay on their device, and are copied only to be converted."""

    in_memory = True

    def __init__(self, source: Any, *, fps: float) -> None:
        frames = as_array(source)
        if frames is None:
            raise InputError(
                f"a clip must be a path, an array or a tensor; got {type(source).__name__}"
            )
        _check_clip_shape(tuple(frames.shape))
        self._is_planar = frames.shape[1] == 3
        self._frames = _channels_last(frames)
        self.size = self._frames.shape[1], self._frames.shape[2]
        check_size(*self.size, "a clip")
        _check_values(self._frames, "a clip")
        self.length, self.fps = len(frames), fps
        self._times = np.arange(len(frames)) / fps
        stated = np.asarray(getattr(source, "pts_seconds", ()), np.float64)
        if stated.size > 1 and (np.diff(stated) > 0).all():
            self._times, self.fps = stated, float(1 / np.median(np.diff(stated)))
        self._next = 0

    def read(self, count: int) -> tuple[Any, NDArray[np.float64]]:
        block = slice(self._next, self._next + count)
        self._next = block.stop
        return _to_bytes(self._frames[block], is_planar=self._is_planar), self._times[block]

    def pick(self, times: Sequence[float]) -> list[Frame]:
        numbers = [int(np.abs(self._times - time).argmin()) for time in times]
        return [
            on_host(_to_bytes(self._frames[number][None], is_planar=self._is_planar)[0])
            for number in numbers
        ]


def _check_clip_shape(shape: tuple[int, ...]) -> None:
    is_grey = len(shape) == 3 and shape[2] not in (*_CHANNELS, 4)
    if not (is_grey or has_channels(shape[1:])):
        hint = ""
        if has_channels(shape):
            hint = ", which looks like one image: pass image[None]"
        elif len(shape) == 4 and shape[0] == 3:
            hint = ", which is ambiguous: if it is (3, T, H, W), swap its first two axes"
        raise InputError(
            f"a clip must have shape (T, H, W), (T, H, W, 3) or (T, 3, H, W); got {shape}{hint}"
        )
    if not shape[0]:
        raise InputError("a clip must have at least one frame; got none")
    if is_grey and shape[0] == 3:
        warnings.warn(
            f"the shape {shape} is ambiguous, and is read as three grey frames; pass clip[None] "
            "for one RGB image, or clip[..., None] for three frames",
            stacklevel=2,
        )


def _channels_last(frames: Any) -> Any:
    """A view (T, H, W) or (T, H, W, 3)."""
    if frames.ndim == 4 and frames.shape[3] not in _CHANNELS:
        frames = frames.swapaxes(1, 2).swapaxes(2, 3)
    return frames[..., 0] if frames.shape[3:] == (1,) else frames


def _check_values(frames: Any, what: str) -> None:
    kind = str(frames.dtype).removeprefix("torch.")
    if kind == "uint8":
        return
    expected = f"{what} must be uint8, or floats from 0 to 1"
    if "float" not in kind:
        raise InputError(f"{expected}; got {kind}")
    low, high = float(frames.min()), float(frames.max())
    if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
        raise InputError(f"{expected}; got {kind} from {low:.4g} to {high:.4g}")


def _to_bytes(frames: Any, *, is_planar: bool) -> Any:
    """uint8 frames whose channels lie side by side: an array, or a tensor on a GPU."""
    if isinstance(frames, np.ndarray):
        if frames.dtype != np.uint8:
            frames = np.rint(frames.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
        return np.ascontiguousarray(frames) if is_planar else frames
    if frames.is_floating_point():
        frames = (frames.float().clamp(0, 1) * 255).round().byte()
    frames = frames.contiguous() if is_planar else frames
    return frames.numpy() if frames.is_cpu else frames
