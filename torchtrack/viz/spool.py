"""Keeping small pictures of the face on disk while a clip is tracked."""

import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.io.reader import Frame

_SIDE = 150
# The pictures' side over the extent of the points, which leaves the face room to move.
_REACH = 1.7
# In a longer clip, a seek costs little beside decoding all of it.
_LAST_FRAME = 500


class View(NamedTuple):
    """A picture of the box (left, top, right, bottom) of a frame, or of all of it."""

    image: Frame
    box: tuple[int, int, int, int] | None = None

    def locate(self, marks: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where places (..., 2) in the frame are in the picture."""
        if self.box is None:
            return marks
        corner, far = np.reshape(self.box, (2, 2))
        return (marks - corner + 0.5) * self.image.shape[::-1] / (far - corner) - 0.5


class FaceSpool:
    """One clip's face in its first frames, in a temporary file.

    Which frames are neutral and peak is known only at the end, and seeking back to them can cost
    half as much as decoding the clip.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._kept: dict[int, tuple[int, tuple[int, ...], tuple[int, int, int, int] | None]] = {}

    def add(self, first: int, frames: Sequence[Frame], points: NDArray[np.floating] | None) -> None:
        """Keep grey frames from number `first` on, in which the face is near `points` (18, 2)."""
        if not len(frames) or first > _LAST_FRAME:
            return
        if points is None:
            if first == 0:  # usually the neutral frame
                self._write(0, np.array(frames[:1]), None)
            return
        (left, right), (top, bottom) = map(_span, _around(points), frames[0].shape[::-1])
        # Whole steps, because OpenCV halves or thins a picture three times as fast as it resamples.
        step = max(round(max(right - left, bottom - top) / _SIDE), 1)
        width, height = (right - left) // step, (bottom - top) // step
        if min(width, height) < 1:
            return
        right, bottom = left + width * step, top + height * step
        how = cv2.INTER_AREA if step == 2 else cv2.INTER_NEAREST
        faces = np.empty((len(frames), height, width), np.uint8)
        for frame, face in zip(frames, faces, strict=True):
            cv2.resize(frame[top:bottom, left:right], (width, height), face, interpolation=how)
        self._write(first, faces, (left, top, right, bottom))

    def get(self, frame: int, marks: NDArray[np.float64]) -> View | None:
        """The frame's picture, if it was kept and shows all of `marks` (..., 2)."""
        if frame not in self._kept:
            return None
        start, shape, box = self._kept[frame]
        self._file.seek(start)
        pixels = np.frombuffer(self._file.read(shape[0] * shape[1]), np.uint8)
        view = View(pixels.reshape(shape), box)
        places, margin = view.locate(marks), _SIDE / 20
        is_cut = ((places < margin) | (places > np.subtract(shape[::-1], margin))).any()
        return None if box and is_cut else view

    def close(self) -> None:
        self._file.close()

    def _write(self, first: int, images: Frame, box: tuple[int, int, int, int] | None) -> None:
        try:
            start = self._file.seek(0, 2)
            written = self._file.write(images.data)
        except OSError:
            return  # no room: these frames will be sought instead
        for index in range(written // images[0].size):
            self._kept[first + index] = start + index * images[0].size, images.shape[1:], box


def _around(points: NDArray[np.floating]) -> list[tuple[float, float]]:
    """The centre and the reach, along x and along y, of a square around the points."""
    axes = points.T.tolist()
    reach = _REACH * max(max(axis) - min(axis) for axis in axes) / 2
    return [((min(axis) + max(axis)) / 2, reach) for axis in axes]


def _span(around: tuple[float, float], limit: int) -> tuple[int, int]:
    centre, reach = around
    return max(int(centre - reach), 0), min(int(centre + reach), limit)
