"""A clip's frames with their thumbnails, which tell when a search for faces is worth its cost."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face.crop import Region
from torchtrack.face.finder import Face, Finder, Glance
from torchtrack.io.picture import Picture
from torchtrack.tasks import Task

_CELLS = 28
# A change is the mean difference of two thumbnails over their contrast. Above this it is a jolt,
# which in a video is sudden only if it is also this many times the recent changes.
_JOLT, _SPIKE = 0.15, 3.0
# A mean difference of up to so many grey levels may be a dim picture's noise, and counts as none.
_NOISE = 6.0
# A cell that has changed by this share of the contrast, or these grey levels, may hold a new face.
_NEW_SHARE, _NEW_LEVELS = 0.3, 6
# The seconds between searches while there is a face, and while there is none.
_INTERVALS = (3.0, 1.0)
# With no face in view, searches go on for so many turns after the scene has come to rest.
_TURNS = 10


class Frame(NamedTuple):
    """One frame of a clip.

    Attributes:
        scene: How many sudden changes there have been, up to and with this frame.
        is_jolted: Whether it is much unlike the frame before.
        is_sudden: Whether it is the first, or so unusually unlike it that it may follow a cut.
    """

    number: int
    time: float
    picture: Picture
    thumbnail: NDArray[np.float32] | None = None
    scene: int = 0
    is_jolted: bool = False
    is_sudden: bool = False


def _thumbnails(pictures: Sequence[Picture]) -> NDArray[np.float32]:
    """Of pictures of one size."""
    down, across = (max(side // (2 * _CELLS), 1) for side in pictures[0].size)
    sparse = [each.pixels[::down, ::across] for each in pictures]
    sparse = [each if each.ndim == 2 else each[..., 1] for each in sparse]
    if torch.is_tensor(sparse[0]):
        sparse = list(torch.stack(sparse).cpu().numpy())
    cells = (2 * _CELLS, 2 * _CELLS)
    even = np.concatenate([cv2.resize(each, cells) for each in sparse])
    halved = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return halved.reshape(-1, _CELLS, _CELLS).astype(np.float32)


class Scene:
    """Watches one clip for cuts and newcomers. If `is_photos`, its frames may be unrelated."""

    def __init__(self, finder: Finder, *, is_photos: bool) -> None:
        self._finder, self._is_photos = finder, is_photos
        self._latest: NDArray[np.float32] | None = None
        self._size, self._count = (0, 0), 0
        self._changes: deque[float] = deque([0.0], maxlen=5)
        # At the latest search: the thumbnail, the cells that no face explained, and the time.
        self._searched = np.zeros((_CELLS, _CELLS), np.float32)
        self._was_bare = np.ones((_CELLS, _CELLS), bool)
        self._time = -np.inf
        self._turn = self._turns_left = 0

    def observe(self, frames: Sequence[Frame]) -> list[Frame]:
        """The next frames, with their thumbnails and sudden changes."""
        observed = []
        for size, group in groupby(frames, lambda frame: frame.picture.size):
            own = list(group)
            thumbnails = _thumbnails([frame.picture for frame in own])
            before = thumbnails[0] if self._latest is None else self._latest
            series = np.concatenate([before[None], thumbnails])
            contrasts = series.std((1, 2)) + 4
            changes = abs(np.diff(series, axis=0)).mean((1, 2))
            changes *= (changes > _NOISE) / np.maximum(contrasts[1:], contrasts[:-1])
            for frame, thumbnail, change in zip(own, thumbnails, changes.tolist(), strict=True):
                is_sudden = size != self._size or (
                    change > _JOLT and (self._is_photos or change > _SPIKE * median(self._changes))
                )
                self._changes.append(change)
                self._size, self._count = size, self._count + is_sudden
                observed.append(
                    Frame(*frame[:3], thumbnail, self._count, change > _JOLT, is_sudden)
                )
            self._latest = thumbnails[-1].copy()
        return observed

    def is_due(self, frame: Frame, known: Sequence[Region], *, hurry: float = 1) -> bool:
        """Whether it is time to search, `hurry` times as often as usual, and anything is new."""
        if (frame.time - self._time) * hurry < 0.99 * _INTERVALS[not known]:
            return False
        return self._newest(frame, known) is not None or (not known and self._turns_left > 0)

    def search(self, frame: Frame, known: Sequence[Region]) -> Task[list[Face]]:
        """The faces other than those `known`. A first frame or a photograph is searched through."""
        newest, glance = self._newest(frame, known), None
        if frame.number and not (self._is_photos and frame.is_sudden):
            glance, self._turn = Glance(self._turn, newest), self._turn + 1
            self._turns_left = self._turns_left - 1 if newest is None else _TURNS
        faces = yield from self._finder.search(frame.picture, known, glance)
        if frame.time >= self._time and frame.thumbnail is not None:
            self._searched, self._time = frame.thumbnail.copy(), frame.time
            self._was_bare = _bare(frame, [*known, *(face.region for face in faces)])
        return faces

    def _newest(self, frame: Frame, known: Sequence[Region]) -> complex | None:
        """The place, away from any face, that has changed most since the last search, if any."""
        assert frame.thumbnail is not None
        changes = abs(frame.thumbnail - self._searched) * (self._was_bare & _bare(frame, known))
        if changes.max() < max(_NEW_SHARE * float(frame.thumbnail.std()), _NEW_LEVELS):
            return None
        return complex(_cell_centres(frame).flat[cv2.GaussianBlur(changes, (5, 5), 0).argmax()])


def _cell_centres(frame: Frame) -> NDArray[np.complexfloating]:
    steps = (np.arange(_CELLS) + 0.5) / _CELLS
    height, width = frame.picture.size
    return steps * width + 1j * height * steps[:, None]


def _bare(frame: Frame, regions: Sequence[Region]) -> NDArray[np.bool_]:
    """The cells that lie on none of these heads."""
    centres, is_bare = _cell_centres(frame), np.ones((_CELLS, _CELLS), bool)
    for region in regions:
        is_bare &= abs(centres - region.centre) > 0.6 * abs(region.axis)
    return is_bare
