"""Image files as the frames of a clip."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.io.headers import check_header
from torchtrack.io.picture import Picture
from torchtrack.io.reader import Frame, Reader

# Cameras store 10 to 14 bits in 16-bit files, without scaling them up.
_DEPTHS = (8, 10, 12, 14, 16)


class ImageReader(Reader):
    """Images at `fps` frames a second. One that cannot be decoded leaves a gap in the times."""

    files: list[str]

    def __init__(self, paths: Sequence[Path], *, colour: bool, fps: float) -> None:
        self._paths = paths
        self._colour = colour
        self._depth = 8
        self.length, self.fps, self.files = len(paths), fps, []
        images = self._decode_all()
        first = next(images, None)
        if first is None:
            raise InputError(f"{paths[0]}: not an image that can be decoded")
        self._images = chain([first], images)

    def read(self, count: int) -> tuple[list[Frame], NDArray[np.float64]]:
        pictures, times = self.pictures(count)
        return [self._as_asked(picture.pixels) for picture in pictures], times

    def pictures(self, count: int) -> tuple[list[Picture], NDArray[np.float64]]:
        numbered = list(islice(self._images, count))
        self.files += [self._paths[number].name for number, _ in numbered]
        times = np.array([number / self.fps for number, _ in numbered], np.float64)
        return [Picture(image) for _, image in numbered], times

    def pick(self, times: Sequence[float]) -> list[Frame]:
        frames = []
        for time in times:
            path = self._paths[min(round(time * self.fps), len(self._paths) - 1)]
            if (image := self._decode(path)) is None:
                raise InputError(f"{path}: not an image that can be decoded")
            frames.append(self._as_asked(image))
        return frames

    def close(self) -> None:
        self._images = chain()

    def _decode_all(self) -> Iterator[tuple[int, Frame]]:
        first = None
        for number, path in enumerate(self._paths):
            image = self._decode(path)
            if image is None:
                self.damage = self.damage or f"{path.name} cannot be decoded and was left out"
                continue
            height, width = image.shape[:2]
            if first is None:
                first, self.size = path, (height, width)
            elif (height, width) != self.size:
                raise InputError(
                    f"{path}: is {width}x{height} but {first.name} is "
                    f"{self.size[1]}x{self.size[0]}; the frames of a clip must have one size"
                )
            yield number, image

    def _decode(self, path: Path) -> Frame | None:
        """The image in grey or RGB, as it is stored."""
        if not check_header(path):
            return None
        try:
            image: Any = cv2.imdecode(
                np.frombuffer(path.read_bytes(), np.uint8),
                cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR,
            )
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
        return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB, dst=image)

    def _as_asked(self, image: Any) -> Any:
        if self._colour == (image.ndim == 3):
            return image
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if self._colour else cv2.COLOR_RGB2GRAY)
