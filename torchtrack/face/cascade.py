"""Finding a face with OpenCV's AdaBoost (Haar) cascade, which needs no download."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np

from torchtrack.errors import InputError
from torchtrack.face.crop import Image, Region
from torchtrack.face.finder import MEAN_FACE, Face, Glance, distinct
from torchtrack.io.picture import Picture
from torchtrack.io.reader import on_host
from torchtrack.tasks import Task

# Frames are shrunk to this shorter side, where the cascade's window is 24 pixels.
_SHORTER_SIDE = 360
_WINDOW = 24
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


def _face(box: Region) -> Face:
    """The average face in a box of the cascade."""
    points = MEAN_FACE * abs(box.axis) + (box.centre.real, box.centre.imag)
    return Face.around(points.astype(np.float32))


class CascadeFinder:
    """Finds upright, frontal faces, and places their parts as in an average face."""

    def look(self, picture: Picture, region: Region, *, leeway: float = 1) -> Task[Face | None]:
        yield from ()
        # Seeking only the larger sizes is quick.
        faces = map(_face, detect_faces(on_host(picture.pixels), smallest=abs(region.axis) / 3))
        return next((face for face in faces if face.region.overlaps(region)), None)

    def search(
        self, picture: Picture, known: Sequence[Region] = (), glance: Glance | None = None
    ) -> Task[list[Face]]:
        yield from ()
        return distinct(list(map(_face, detect_faces(on_host(picture.pixels)))), known)
