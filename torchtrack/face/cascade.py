"""Finding a face with OpenCV's AdaBoost (Haar) cascade, which needs no download."""

from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np

from torchtrack.errors import InputError
from torchtrack.face.crop import Image, Region
from torchtrack.face.lookout import Points
from torchtrack.face.networks import Task

# The mean of the London set's neutral faces, from the centre of the cascade's box, in box widths:
# the pairs of points in the usual order, by the one on the right; then the lips' top and bottom.
_PAIRS = np.column_stack(
    [
        (0.041, 0.104, 0.269, 0.192, 0.197, 0.080, 0.328, 0.144),
        (0.160, -0.091, -0.098, -0.077, -0.128, -0.207, -0.176, 0.297),
    ]
)
_MEAN_FACE = np.insert(
    np.stack([_PAIRS * [-1, 1], _PAIRS], 1).reshape(-1, 2), 14, [(0, 0.245), (0, 0.356)], axis=0
)
# Frames are shrunk to this shorter side, where the cascade's window is 24 pixels.
_SHORTER_SIDE = 360
_WINDOW = 24
# A lost face is sought down to half its last size, which is quick; and at every size this often.
_FULL_SEARCH_EVERY = 5
_lock = Lock()  # a cascade keeps the image that it is working on


@cache
def _cascade() -> Any:
    if not hasattr(cv2, "CascadeClassifier"):
        raise InputError(f"the adaboost detector needs OpenCV 4; this is {cv2.__version__}")
    file = Path(cv2.data.haarcascades, "haarcascade_frontalface_default.xml")  # type: ignore[attr-defined]
    # From memory, as OpenCV can't open every path on Windows.
    flags = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
    storage, cascade = cv2.FileStorage(file.read_text("utf-8"), flags), cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


def detect_faces(frame: Image, *, smallest: float = 0) -> list[Region]:
    """The upright, frontal faces at least `smallest` pixels wide, the largest first."""
    frame = np.ascontiguousarray(frame)
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.ndim == 3 else frame
    shrink = max(min(grey.shape) / _SHORTER_SIDE, smallest / _WINDOW, 1)
    if min(grey.shape) < _WINDOW * shrink:
        return []
    small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)  # it passes over dim faces
    with _lock:
        boxes = _cascade().detectMultiScale(small, scaleFactor=1.1, minNeighbors=5)
    faces = [
        Region(complex(x + side / 2, y + side / 2) * shrink - (0.5 + 0.5j), side * shrink)
        for x, y, side, _ in np.reshape(boxes, (-1, 4)).tolist()
    ]
    return sorted(faces, key=lambda face: (-abs(face.axis), face.centre.real, face.centre.imag))


def mean_points(face: Region) -> Points:
    """Where the 18 points usually lie in a box of the cascade."""
    return _MEAN_FACE * abs(face.axis) + (face.centre.real, face.centre.imag)


class CascadeLookout:
    """Follows the face that is `rank`-th largest, from 0, in the first frame that has so many.

    The cascade can't tell people apart. Later on, the face is the one nearest to where it was last
    found, unless that one is nearer to where somebody else was.
    """

    def __init__(self, rank: int = 0) -> None:
        self.faces = 0
        self._rank, self._misses = rank, 0
        self._latest: Region | None = None
        self._bystanders: list[Region] = []

    def find(self, frame: Image) -> Task[Points | None]:
        yield from ()
        face = self._first(frame) if self._latest is None else self._again(frame, self._latest)
        self._latest = face or self._latest
        self._misses = 0 if face else self._misses + 1
        return None if face is None else mean_points(face)

    def check(self, frame: Image, points: Points) -> Task[Points | None]:
        return self.find(frame)

    def _first(self, frame: Image) -> Region | None:
        faces = detect_faces(frame)
        self.faces = max(self.faces, len(faces))
        if len(faces) <= self._rank:
            return None
        chosen = faces.pop(self._rank)
        self._bystanders = faces
        return chosen

    def _again(self, frame: Image, latest: Region) -> Region | None:
        def distance(face: Region, other: Region) -> float:
            return abs(face.centre - other.centre) + abs(face.axis - other.axis)

        is_full = self._misses % _FULL_SEARCH_EVERY == _FULL_SEARCH_EVERY - 1
        faces = [
            face
            for face in detect_faces(frame, smallest=0 if is_full else abs(latest.axis) / 2)
            if all(distance(face, latest) <= distance(face, other) for other in self._bystanders)
        ]
        return min(faces, key=lambda face: distance(face, latest), default=None)
