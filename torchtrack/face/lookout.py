"""Finding one person's face in a clip, checking on it, and finding it again."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face.crop import Image, Region
from torchtrack.face.identity import Gallery, Signature, signature
from torchtrack.face.networks import Sighting, Task, detect, inspect, run_tasks
from torchtrack.face.tiles import TileRota, tile_levels, whole
from torchtrack.landmarks import INDEX

Points = NDArray[np.floating]

# How alike a face must be to count as the same person's: if it was tracked there, and if not.
_ALIKE_TRACKED, _ALIKE_FOUND = 0.55, 0.6
_SNAPSHOT_SIDE = 640


class Lookout(Protocol):
    """What watches over one clip for a tracker. `faces` is how many it saw when it chose one."""

    faces: int

    def find(self, frame: Image) -> Task[Points | None]:
        """The 18 points of the chosen face, wherever in the frame it is."""

    def check(self, frame: Image, points: Points) -> Task[Points | None]:
        """The 18 points of the chosen face, if it is about where `points` are."""


def _eye_region(points: Points) -> Region:
    """A frame of reference that moves with the 18 points."""
    across = points[INDEX["eye_outer_right"]] - points[INDEX["eye_outer_left"]]
    return Region(complex(*points.mean(0)), complex(*across))


def _faces(
    frame: Image, regions: list[Region], known: Sequence[Sighting] = ()
) -> Task[list[Sighting]]:
    """The known faces and the regions that the mesh network confirms, the largest face first."""
    faces = list(known)
    for region in regions:
        face = yield from inspect(frame, region)
        # A second look, framed by the first, is more exact, and is framed as a tracked face is.
        face = face and (yield from inspect(frame, face.region))
        if face and not any(face.region.overlaps(other.region) for other in faces):
            faces.append(face)
    return sorted(faces, key=lambda face: -abs(face.region.axis))


def _survey(frame: Image, wanted: int) -> Task[list[Sighting]]:
    """All the faces, from ever smaller tiles until there are as many as `wanted`."""
    faces: list[Sighting] = []
    for tiles in [[whole(frame)], *tile_levels(frame)]:
        faces = yield from _faces(frame, (yield from detect(frame, tiles)), faces)
        if len(faces) >= wanted:
            break
    return faces


class NetworkLookout:
    """Follows the face that is `rank`-th largest, from 0, in the first frame that has so many."""

    def __init__(self, rank: int = 0) -> None:
        self.faces = 0
        self.latest: Sighting | None = None
        self._rank = rank
        self._person, self._bystanders = Gallery(), Gallery()
        # The mesh network's region, relative to `_eye_region`.
        self._framing = Region(0.1j, 2.9)
        self._snapshot: tuple[Image, int] | None = None
        self._rota: TileRota | None = None

    def check(self, frame: Image, points: Points) -> Task[Points | None]:
        eyes = _eye_region(points)
        centre, axis = (part * eyes.axis for part in self._framing)
        face = yield from inspect(frame, Region(eyes.centre + centre, axis))
        if face is None:
            return None
        view = signature(face)
        if self.latest is not None and self._kinship(view, _ALIKE_TRACKED) < 0:
            return None
        return self._follow(frame, face, view)

    def find(self, frame: Image) -> Task[Points | None]:
        face = yield from (self._again(frame) if self.latest else self._first(frame))
        return None if face is None else self._follow(frame, face, signature(face))

    def _first(self, frame: Image) -> Task[Sighting | None]:
        if self._rota is None:
            self._rota = TileRota(frame)
        else:
            glimpse = yield from detect(frame, [whole(frame), *self._rota.next(frame)])
            if not (yield from _faces(frame, glimpse)):
                return None
        faces = yield from _survey(frame, self._rank + 1)
        self.faces = max(self.faces, len(faces))
        if len(faces) <= self._rank:
            return None
        chosen = faces.pop(self._rank)
        for other in faces:
            self._bystanders.add(signature(other))
        return chosen

    def _again(self, frame: Image) -> Task[Sighting | None]:
        assert self.latest is not None
        last = self.latest.region
        self._rota = self._rota or TileRota(frame)
        nearby = Region(last.centre, 3 * last.axis)
        tiles = [whole(frame), nearby, *self._rota.next(frame)]
        faces = yield from _faces(frame, (yield from detect(frame, tiles)))
        if any(not face.region.overlaps(last) for face in faces):
            yield from self._note_bystanders(last)
        kinships = [self._kinship(signature(face), _ALIKE_FOUND) for face in faces]
        return faces[np.argmax(kinships)] if faces and max(kinships) >= 0 else None

    def _note_bystanders(self, last: Region) -> Task[None]:
        """Whoever else was in view when the person was last seen is not that person."""
        if self._snapshot is None:
            return
        (image, step), self._snapshot = self._snapshot, None
        own = Region(last.centre / step, last.axis / step)
        regions = yield from detect(image, [whole(image)])
        for other in (yield from _faces(image, [r for r in regions if not r.overlaps(own)])):
            self._bystanders.add(signature(other))

    def _kinship(self, view: Signature, least: float) -> float:
        """Negative if the view is not of the person being followed."""
        return self._person.likeness(view) - max(self._bystanders.likeness(view), least)

    def _follow(self, frame: Image, face: Sighting, view: Signature) -> Points:
        self.latest, self.faces = face, max(self.faces, 1)
        self._person.add(view)
        points, region = face.points, face.region
        eyes = _eye_region(points)
        self._framing = Region((region.centre - eyes.centre) / eyes.axis, region.axis / eyes.axis)
        step = max(max(frame.shape[:2]) // _SNAPSHOT_SIDE, 1)
        sparse = frame[::step, ::step]
        self._snapshot = (sparse[..., 1] if frame.ndim == 3 else sparse).copy(), step
        return points


def find_landmarks(image: Image) -> Points | None:
    """The mesh (468, 2) of the largest face in a grey or RGB image, or None."""
    lookout = NetworkLookout()
    run_tasks([lookout.find(image)], torch.device("cpu"))
    return None if lookout.latest is None else lookout.latest.mesh
