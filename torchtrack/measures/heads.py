"""The head in each frame of some tracks: from the anchors' meshes and the points between them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.landmarks import INDEX, NUM_POINTS, eye_distance, widen
from torchtrack.measures.posing import (
    FROM_ANCHORS,
    FROM_NOTHING,
    PICK,
    Heads,
    anchor_heads,
    fit_angles,
    fit_shapes,
    typical_head,
)
from torchtrack.measures.rotations import Array
from torchtrack.tracks import Samples, Tracks

Frames = NDArray[np.integer]

# Frames handled at once, which bounds the memory and keeps the work in the cache.
_CHUNK = 256
_OUTER_EYES = [INDEX["eye_outer_left"], INDEX["eye_outer_right"]]


class Fitted(NamedTuple):
    """The heads in N frames.

    Attributes:
        frames: (N,) their numbers.
        angles: (N, 3) yaw, pitch and roll, in degrees.
        shapes: (N, 68, 2) iBUG's points, seen from the front: see `in_eye_distances`.
        shown: (N, 68, 2) the same points in the frame, in square pixels.
        meshed: (N,) whether the network saw the face in that frame's shot.
    """

    frames: Frames
    angles: Array
    shapes: Array
    shown: Array
    meshed: NDArray[np.bool_]


def in_eye_distances(shapes: Array) -> Array:
    """Shapes (N, 68, 2) in percent of the outer-eye distance, from midway between those corners."""
    corners = PICK[_OUTER_EYES] @ shapes
    width = np.linalg.norm(corners[:, 1:] - corners[:, :1], axis=2, keepdims=True)
    return (shapes - corners.mean(1, keepdims=True)) * (100 / width)


def has_face(tracks: Tracks) -> NDArray[np.bool_]:
    """(T,) whether each frame has usable points. Some tools write zeros where they find no face."""
    if not isinstance(tracks, Tracks):
        raise InputError(f"expected Tracks, such as Tracks(points); got {type(tracks).__name__}")
    points = tracks.points.numpy()
    if points.shape[1] != NUM_POINTS:
        raise InputError(f"expected tracks of the {NUM_POINTS} points; got {points.shape[1]}")
    usable = tracks.success.numpy() & np.isfinite(points).all((1, 2))
    usable[usable] = eye_distance(points[usable]) > 0
    return usable


class Between(NamedTuple):
    """For N frames, the samples of their own shot on either side.

    Attributes:
        used: (U,) the places among all samples of those that the frames need.
        before: (N,) a place among the used ones. With a sample on one side only, both name that.
        after: (N,) likewise.
        share: (N,) how far the frame lies from the first toward the second.
        found: (N,) whether its shot has any sample. If not, the rest means nothing.
    """

    used: Frames
    before: Frames
    after: Frames
    share: Array
    found: NDArray[np.bool_]

    def blend(self, values: Array) -> Array:
        """Interpolate the used samples' values (U, ...) at the frames."""
        first = values[self.before]
        return first + (values[self.after] - first) * self.share.reshape(
            -1, *[1] * (first.ndim - 1)
        )


def between(sampled: Frames, frames: Frames, shots: Frames) -> Between:
    """Place frames (N,) among some sampled ones (A > 0,), given each frame's shot (T,)."""
    before = np.maximum(sampled.searchsorted(frames, "right") - 1, 0)
    after = np.minimum(sampled.searchsorted(frames), len(sampled) - 1)
    before = np.where(shots[sampled[before]] == shots[frames], before, after)
    after = np.where(shots[sampled[after]] == shots[frames], after, before)
    start = sampled[before]
    share = (frames - start) / np.maximum(sampled[after] - start, 1)
    used, places = np.unique(np.concatenate([before, after]), return_inverse=True)
    return Between(used, *places.reshape(2, -1), share, shots[start] == shots[frames])


def fit_frames(points: Array, guess: Heads | None) -> tuple[Array, Array, Array]:
    """The `angles`, `shapes` and `shown` of `Fitted`, for points (N, 18, 2) in square pixels."""
    trust = FROM_NOTHING if guess is None else FROM_ANCHORS
    if guess is None:
        guess = Heads(*(values.repeat(len(points), 0) for values in typical_head()))
    angles = fit_angles(guess, points, trust)
    shapes, shown = fit_shapes(Heads(angles, guess.shapes), points)
    return angles, in_eye_distances(shapes[..., :2]), shown


def usable_samples(samples: Samples | None, usable: NDArray[np.bool_]) -> tuple[Frames, Frames]:
    """The frames of the samples that lie in usable frames (T,), and their places among all."""
    frames = np.zeros(0, int) if samples is None else samples.frames.numpy()
    places = np.flatnonzero(usable[frames])
    return frames[places], places


def fit_tracks(tracks: Tracks, frames: Frames | None = None) -> Iterator[Fitted]:
    """The heads in those of some frames, by default all, that have a face, a few at a time."""
    usable, shots = has_face(tracks), tracks.shot.numpy()
    frames = np.flatnonzero(usable) if frames is None else frames[usable[frames]]
    anchors, places = usable_samples(tracks.meshes, usable)

    def points(at: Frames) -> Array:
        return widen(tracks.points.numpy()[at].astype(float), tracks.pixel_aspect.numpy()[at])

    meshed = np.isin(shots[frames], shots[anchors])
    for chosen, anchored in ((frames[meshed], True), (frames[~meshed], False)):
        for start in range(0, len(chosen), _CHUNK):
            chunk, guess = chosen[start : start + _CHUNK], None
            if anchored and tracks.meshes is not None:
                near = between(anchors, chunk, shots)
                meshes = tracks.meshes.values.numpy()[places[near.used]]
                guess = Heads(*map(near.blend, anchor_heads(meshes, points(anchors[near.used]))))
            yield Fitted(chunk, *fit_frames(points(chunk), guess), np.full(len(chunk), anchored))


def _gather(tracks: Tracks, pick: Callable[[Fitted], Array], *shape: int) -> Array:
    values = np.full((len(has_face(tracks)), *shape), np.nan, np.float32)
    for fitted in fit_tracks(tracks):
        values[fitted.frames] = pick(fitted)
    return values


def head_pose(tracks: Tracks) -> Array:
    """Each frame's yaw, pitch and roll (T, 3) in degrees; NaN without a face.

    Positive is toward the image's right, up, and clockwise in the image.
    """
    return _gather(tracks, lambda fitted: fitted.angles, 3)


def frontal_points(tracks: Tracks) -> Array:
    """The 18 points (T, 18, 2) as a level camera would see them from the front; NaN without a face.

    They are in percent of the outer-eye distance, from midway between those corners.
    """
    return _gather(tracks, lambda fitted: PICK @ fitted.shapes, NUM_POINTS, 2)


def points68(tracks: Tracks) -> Array:
    """iBUG's 68 points (T, 68, 2), in the same pixels as `tracks.points`; NaN without a face.

    They are the network's at the anchors, and follow the 18 tracked points between them.
    """
    shown = _gather(tracks, lambda fitted: fitted.shown, 68, 2)
    return widen(shown, 1 / tracks.pixel_aspect.numpy())
