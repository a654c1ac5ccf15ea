"""What is compared between a face and its neutral one, and the neutral faces' own values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from torchtrack.errors import InputError
from torchtrack.landmarks import NUM_POINTS
from torchtrack.measures.evidence import EVIDENCE, LOOKS, gather_evidence, read_looks
from torchtrack.measures.heads import Fitted, between, fit_tracks, square_points
from torchtrack.measures.posing import typical_head
from torchtrack.measures.rotations import ANGLES, Array
from torchtrack.measures.series import Frames
from torchtrack.measures.typical import MEASURED
from torchtrack.tracks import NeutralFace, Tracks


class Faces(NamedTuple):
    """N faces.

    Attributes:
        angles: (N, 3) their heads' yaw, pitch and roll, as fitted.
        points: (N, 18, 2) seen from the front.
        evidence: (N, E) what the action units are read from.
    """

    angles: Array
    points: Array
    evidence: Array

    def at(self, places: Frames) -> "Faces":
        return Faces._make(values[places] for values in self)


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
        further = fitted.placed.bend(MEASURED, own - square_points(tracks, fitted.frames))
    evidence = gather_evidence(shapes, turns, meshed=fitted.meshed, further=further, looks=looks)
    return Faces(fitted.placed.angles(), shapes[:, :NUM_POINTS], evidence)


def describe_frames(tracks: Tracks, frames: Frames | None = None) -> Faces:
    """A row for each of the tracks' frames: NaN without a face, or outside `frames` if given."""
    shapes = (len(ANGLES),), (NUM_POINTS, 2), (len(EVIDENCE),)
    faces = Faces(*(np.full((len(tracks), *shape), np.nan, np.float32) for shape in shapes))
    for fitted in fit_tracks(tracks, frames):
        own = describe(tracks, fitted, frame_looks(tracks, fitted.frames))
        for whole, part in zip(faces, own, strict=True):
            whole[fitted.frames] = part
    return faces


def _median(values: Array) -> Array:
    """Along the first axis. `np.median` takes ten times as long on a few rows."""
    ordered = np.sort(values, 0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


@cache
def _typical() -> Faces:
    turns, shapes = typical_head()
    evidence = gather_evidence(shapes[..., :2], turns, meshed=True, further=None, looks=None)
    # The looks are counted from those of the mean neutral face.
    evidence[:, np.isin(EVIDENCE, LOOKS)] = 0
    return Faces(np.zeros((1, len(ANGLES))), shapes[:, :NUM_POINTS, :2], evidence)


def _own_frames(neutral: NeutralFace) -> Frames:
    frames, count = np.atleast_1d(neutral.frames), len(neutral.tracks)
    if frames.dtype.kind not in "iu" or not ((frames >= 0) & (frames < count)).all():
        raise InputError(f"neutral frames must be numbers from 0 to {count - 1}; got {frames}")
    return frames


def resting_faces(neutrals: Sequence[NeutralFace], described: Mapping[Tracks, Faces]) -> Faces:
    """The median of each neutral face's frames, and last the typical face, for shots with none.

    Args:
        neutrals: The neutral faces.
        described: The faces of any tracks that are known already.
    """
    chosen, wanted = [_own_frames(neutral) for neutral in neutrals], defaultdict(list)
    for neutral, frames in zip(neutrals, chosen, strict=True):
        wanted[neutral.tracks].append(frames)
    sources = {
        tracks: described.get(tracks) or describe_frames(tracks, np.concatenate(frames))
        for tracks, frames in wanted.items()
    }
    resting = _typical().at(np.zeros(len(neutrals) + 1, int))
    for at, (neutral, frames) in enumerate(zip(neutrals, chosen, strict=True)):
        source = sources[neutral.tracks]
        usable = frames[~np.isnan(source.angles[frames, 0])]
        if not len(usable):
            raise InputError(f"none of the neutral frames {frames.tolist()} has a face")
        resting.points[at] = _median(source.points[usable])
        resting.evidence[at] = _median(source.evidence[usable])
    return resting
