"""Image files as the frames of a clip."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.io.reader import Frame, Reader, check_size

# Cameras store 10 to 14 bits in 16-bit files, without scaling them up.
_DEPTHS = (8, 10, 12, 14, 16)


class ImageReader(Reader):
    """Images at 30 frames a second. One that cannot be decoded leaves a gap in the times."""

    def __init__(self, files: Sequence[Path], *, colour: bool) -> None:
        self._files = files
        self._colour = colour
        self._depth = 8
        self.length = len(files)
        frames = self._decode_all()
        first = next(frames, None)
        if first is None:
            raise InputError(f"{files[0]}: not an image that can be decoded")
        if len(files) == 1 and _count_pages(files[0]) > 1:
            raise InputError(f"{files[0]}: holds several images; save them as a folder of frames")
        self._frames = chain([first], frames)

    def read(self, count: int) -> tuple[list[Frame], NDArray[np.float64]]:
        timed = list(islice(self._frames, count))
        return [frame for frame, _ in timed], np.array([time for _, time in timed], np.float64)

    def pick(self, times: Sequence[float]) -> list[Frame]:
        frames = []
        for time in times:
            path = self._files[min(round(time * self.fps), len(self._files) - 1)]
            if (frame := self._decode(path)) is None:
                raise InputError(f"{path}: not an image that can be decoded")
            frames.append(frame)
        return frames

    def close(self) -> None:
        self._frames = chain()

    def _decode_all(self) -> Iterator[tuple[Frame, float]]:
        first = None
        for index, path in enumerate(self._files):
            frame = self._decode(path)
            if frame is None:
                self.damage = self.damage or f"{path.name} cannot be decoded and was left out"
                continue
            height, width = frame.shape[:2]
            if first is None:
                check_size(height, width, path)
                first, self.size = path, (height, width)
            elif (height, width) != self.size:
                raise InputError(
                    f"{path}: is {width}x{height} but {first.name} is "
                    f"{self.size[1]}x{self.size[0]}; the frames of a clip must have one size"
                )
            yield frame, index / self.fps

    def _decode(self, path: Path) -> Frame | None:
        # A JPEG stores its grey plane. Other colour goes through cvtColor, as arrays do.
        stores_grey = not self._colour and path.suffix.lower() in (".jpg", ".jpeg")
        flags = cv2.IMREAD_ANYDEPTH | (0 if stores_grey else cv2.IMREAD_ANYCOLOR)
        try:
            image: Any = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), flags)
        except (OSError, cv2.error):
            return None
        if image is None:
            return None
        if image.dtype == np.uint16:
            bits = max(self._depth, int(image.max()).bit_length())
            self._depth = next(depth for depth in _DEPTHS if depth >= bits)
            image = (image >> (self._depth - 8)).astype(np.uint8)
        elif image.dtype != np.uint8:
            raise InputError(f"{path}: pixels must be 8- or 16-bit unsigned; got {image.dtype}")
        if image.ndim == 3:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB if self._colour else cv2.COLOR_BGR2GRAY)
        elif self._colour:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        return image


def _count_pages(path: Path) -> int:
    if path.suffix.lower() not in (".tif", ".tiff"):
        return 1
    return cv2.imcount(os.fsencode(path))  # type: ignore[arg-type]
