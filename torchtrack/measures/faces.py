"""What is compared between a face and its neutral one, and the neutral faces' own values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from torchtrack.errors import InputError
from torchtrack.measures.evidence import EVIDENCE, LOOKS, gather_evidence, read_looks
from torchtrack.measures.heads import Fitted, Frames, between, fit_tracks, has_face, square_points
from torchtrack.measures.posing import PICK, typical_head
from torchtrack.measures.rotations import Array
from torchtrack.tracks import NeutralFace, Tracks


class Faces(NamedTuple):
    """N faces.

    Attributes:
        points: (N, 18, 2) seen from the front.
        evidence: (N, E) what the action units are read from.
    """

    points: Array
    evidence: Array

    def at(self, places: Frames) -> "Faces":
        return Faces(self.points[places], self.evidence[places])


def frame_looks(tracks: Tracks, frames: Frames) -> Array | None:
    """The `LOOKS` (N, 12) in some frames, from the nearest appearance features of their shots."""
    if tracks.appearance is None or not len(tracks.appearance.frames):
        return None
    near = between(tracks.appearance.frames.numpy(), frames, tracks.shot.numpy())
    scores = near.blend(read_looks(tracks.appearance.values.numpy()[near.used]))
    return np.where(near.found[:, None], scores, np.nan)


def describe(tracks: Tracks, fitted: Fitted, looks: Array | None) -> Faces:
    """The faces in some frames of the tracks, given their `frame_looks`."""
    shapes, turns, further = fitted.frontal(), fitted.heads.turns, None
    if tracks.motion is not None:
        own = tracks.motion.numpy()[fitted.frames]
        further = fitted.placed.bend(own - square_points(tracks, fitted.frames))
    evidence = gather_evidence(shapes, turns, meshed=fitted.meshed, further=further, looks=looks)
    return Faces(PICK @ shapes, evidence)


def _neutral_faces(neutrals: Sequence[NeutralFace]) -> Iterator[tuple[int, Faces]]:
    """Each one's place in the list, and the median of its frames. Each clip is fitted once."""
    places = defaultdict(list)
    for at, neutral in enumerate(neutrals):
        places[neutral.tracks].append(at)
    for tracks, own in places.items():
        usable = has_face(tracks)
        chosen = [np.atleast_1d(neutrals[at].frames) for at in own]
        chosen = [frames[usable[frames]] % len(tracks) for frames in chosen if len(frames)]
        if len(chosen) < len(own) or not all(map(len, chosen)):
            raise InputError("a neutral face needs a frame that has a face")
        fits = list(fit_tracks(tracks, np.unique(np.concatenate(chosen))))
        parts = [describe(tracks, fitted, frame_looks(tracks, fitted.frames)) for fitted in fits]
        faces = [np.concatenate(values) for values in zip(*parts, strict=True)]
        rows = np.zeros(len(tracks), int)
        rows[np.concatenate([fitted.frames for fitted in fits])] = range(len(faces[0]))
        for at, frames in zip(own, chosen, strict=True):
            yield at, Faces(*(_median(values[rows[frames]]) for values in faces))


def _median(values: Array) -> Array:
    """Along the first axis. `np.median` takes ten times as long on a few rows."""
    ordered = np.sort(values, 0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def resting_faces(neutrals: Sequence[NeutralFace]) -> Faces:
    """These neutral faces, and last the typical face, which stands in where there is none."""
    turns, shapes = typical_head()
    evidence = gather_evidence(shapes[..., :2], turns, meshed=True, further=None, looks=None)
    # The looks are counted from those of the mean neutral face.
    evidence[:, np.isin(EVIDENCE, LOOKS)] = 0
    faces = Faces(PICK @ shapes[..., :2], evidence).at(np.zeros(len(neutrals) + 1, int))
    for at, face in _neutral_faces(neutrals):
        faces.points[at], faces.evidence[at] = face
    return faces
