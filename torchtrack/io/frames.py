"""One way in for every kind of clip: a video, a folder of frames, an image or an array."""

import os
from pathlib import Path
from typing import Any

from torchtrack.config import DEFAULT_FPS
from torchtrack.errors import InputError
from torchtrack.io.arrays import ArrayReader, as_array, has_channels
from torchtrack.io.arrays import check_frame as check_frame
from torchtrack.io.listing import is_image, list_frames
from torchtrack.io.reader import Reader as Reader


def open_clip(source: Any, *, colour: bool = False, fps: float = DEFAULT_FPS) -> Reader:
    """Open a path, or an array or tensor (T, H, W), (T, H, W, 3) or (T, 3, H, W).

    `read` gives a file's frames in grey, or in RGB with `colour`; an array keeps what it has.
    `fps` times the frames of images and arrays. A video has its own times.
    """
    if not isinstance(source, str | os.PathLike):
        return ArrayReader(source, fps=fps)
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

    return ImageReader(files, colour=colour, fps=fps)


def is_one_clip(value: Any) -> bool:
    """Whether `value` is a lone clip, as opposed to a list or a stacked array of clips.

    An array (N, 3, H, W) or (N, 1, H, W) is one clip with its channels first.
    """
    if isinstance(value, str | os.PathLike):
        return True
    array = as_array(value)
    if array is None:
        return False
    return array.ndim < 4 or has_channels(array.shape[1:]) or array.shape[3:] == (4,)
