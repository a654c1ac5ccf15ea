"""One way in for every kind of clip: a video, a folder of frames, an image or an array."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.io.listing import is_image, list_frames
from torchtrack.io.reader import Frame, check_size, on_host
from torchtrack.io.reader import Reader as Reader


def open_clip(source: Any, *, colour: bool = False) -> Reader:
    """Open a path, or a uint8 array or tensor (T, H, W) or RGB (T, H, W, 3).

    Files give grey frames, or RGB with `colour`. Arrays come back as they are.
    """
    if not isinstance(source, str | os.PathLike):
        return ArrayReader(source)
    path = Path(source)
    try:
        if path.is_dir():
            files = list_frames(path)
        elif not path.exists():
            raise InputError(f"{source}: no such file or folder")
        elif not path.is_file():
            raise InputError(f"{path}: not a regular file")
        elif path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty")
        elif is_image(path):
            files = [path]
        else:
            from torchtrack.io.video import VideoReader

            return VideoReader(path, colour=colour)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    from torchtrack.io.images import ImageReader

    return ImageReader(files, colour=colour)


def check_frame(frame: Any) -> Any:
    """Return `frame` if it is a uint8 array or tensor (H, W) or RGB (H, W, 3)."""
    _check_pixels(frame, "a frame", "")
    return frame


def _check_pixels(pixels: Any, what: str, leading: str) -> tuple[int, int]:
    torch = sys.modules.get("torch")
    if isinstance(pixels, np.ndarray):
        is_bytes = pixels.dtype == np.uint8
    elif torch is not None and isinstance(pixels, torch.Tensor):
        is_bytes = pixels.dtype == torch.uint8
    else:
        kinds = "a path, an array or a tensor" if leading else "an array or a tensor"
        raise InputError(f"{what} must be {kinds}; got {type(pixels).__name__}")
    if not is_bytes:
        raise InputError(f"{what} must be uint8, from 0 to 255; got {pixels.dtype}")
    shape = tuple(pixels.shape[1:] if leading else pixels.shape)
    is_grey = len(shape) == 2 and shape[1] not in (1, 3, 4)
    if not (is_grey or shape[2:] == (3,)):
        hint = ", which has its channels first" if shape[:-2] in ((1,), (3,), (4,)) else ""
        raise InputError(
            f"{what} must have shape ({leading}H, W) or ({leading}H, W, 3); "
            f"got {tuple(pixels.shape)}{hint}"
        )
    check_size(shape[0], shape[1], what)
    return shape[0], shape[1]


class ArrayReader(Reader):
    """Frames in memory: `read` returns all of them at once, uncopied and on their own device."""

    in_memory = True

    def __init__(self, frames: Any) -> None:
        self.size = _check_pixels(frames, "a clip", "T, ")
        self.length = len(frames)
        if not self.length:
            raise InputError("a clip must have at least one frame; got none")
        self._frames = frames
        self._is_read = False

    def read(self, count: int) -> tuple[Any, NDArray[np.float64]]:
        frames = [] if self._is_read else self._frames
        self._is_read = True
        return frames, np.arange(len(frames)) / self.fps

    def pick(self, times: Sequence[float]) -> list[Frame]:
        return [on_host(self._frames[round(time * self.fps)]) for time in times]
