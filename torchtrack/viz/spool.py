"""Keeping small pictures of the faces while a clip is tracked."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.io.picture import Picture
from torchtrack.io.reader import Frame
from torchtrack.landmarks import widen

_SIDE = 150
# The pictures' side over the extent of the points.
_REACH = 1.7
# In a longer clip, a seek costs little beside decoding all of it.
_LAST_FRAME, _MOST_BYTES = 900, 64 << 20


class _Place(NamedTuple):
    """Which pixels of a picture were kept: from `corner`, one in every `step` each way."""

    corner: tuple[int, int] = (0, 0)
    step: int = 1
    aspect: float = 1.0

    def locate(self, marks: NDArray[np.float64]) -> NDArray[np.floating]:
        return (widen(marks, self.aspect) - self.corner + 0.5) / self.step - 0.5


class Cutout(NamedTuple):
    """A grey or RGB picture of part of a frame, or of all of it."""

    image: Frame
    place: _Place = _Place()

    def locate(self, marks: NDArray[np.float64]) -> NDArray[np.floating]:
        """Where places (..., 2) in the stored frame are in the picture."""
        return self.place.locate(marks)


class FaceSpool:
    """One clip's faces in its first frames.

    Which frames are neutral and peak is known only at the end, and seeking back to them can cost
    half as much as decoding the clip.
    """

    def __init__(self) -> None:
        self._size = 0
        self._kept: dict[int, list[Cutout]] = defaultdict(list)

    def add(
        self, first: int, pictures: Sequence[Picture], faces: Sequence[Sequence[NDArray]]
    ) -> None:
        """Keep the faces, each by its points (18, 2), of the frames from number `first` on."""
        for number, picture, own in zip(range(first, _LAST_FRAME), pictures, faces, strict=False):
            for points in own:
                if self._size < _MOST_BYTES and (cutout := _cut_out(picture, points)):
                    self._kept[number].append(cutout)
                    self._size += cutout.image.size

    def get(self, frame: int, marks: NDArray[np.float64]) -> Cutout | None:
        """A picture from that frame which shows all of `marks` (..., 2), if one was kept."""
        for cutout in self._kept.get(frame, ()):
            places, margin = cutout.locate(marks), _SIDE / 20
            ends = np.subtract(cutout.image.shape[1::-1], margin)
            if not ((places < margin) | (places > ends)).any():
                return cutout
        return None


def _cut_out(picture: Picture, points: NDArray[np.floating]) -> Cutout | None:
    axes = points.T.tolist()
    reach = _REACH * max(max(axis) - min(axis) for axis in axes) / 2
    (left, right), (top, bottom) = (
        (max(int(middle - reach), 0), min(int(middle + reach), limit))
        for axis, limit in zip(axes, picture.size[::-1], strict=True)
        for middle in [(min(axis) + max(axis)) / 2]
    )
    # Whole steps, because OpenCV halves or thins a picture three times as fast as it resamples.
    step = max(round(2 * reach / _SIDE), 1)
    width, height = (right - left) // step, (bottom - top) // step
    if min(width, height) < 1:
        return None
    pixels = picture.pixels[top : top + height * step, left : left + width * step]
    how = cv2.INTER_AREA if step == 2 else cv2.INTER_NEAREST_EXACT
    image: Any = cv2.resize(pixels, (width, height), interpolation=how)
    return Cutout(image, _Place((left, top), step, picture.aspect))
