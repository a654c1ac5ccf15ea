"""The head in each frame of some tracks: from the anchors' meshes and the points between them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.landmarks import NUM_POINTS, eye_distance, widen
from torchtrack.measures.posing import (
    FROM_ANCHORS,
    FROM_NOTHING,
    Heads,
    Placed,
    anchor_heads,
    fit_turns,
    from_eyes,
    place,
    typical_head,
)
from torchtrack.measures.rotations import Array
from torchtrack.measures.series import Frames, chunks, steady_angles
from torchtrack.measures.typical import MEASURED, WHOLE, turn_terms, typical_face
from torchtrack.tracks import Samples, Tracks


class Fitted(NamedTuple):
    """The heads in N frames.

    Attributes:
        frames: (N,) their numbers.
        heads: Their turns, and their shapes before they are bent to the tracked points.
        placed: Those heads over the points, in square pixels.
        meshed: Whether the shapes are the network's, and not the typical face.
    """

    frames: Frames
    heads: Heads
    placed: Placed
    meshed: bool

    def frontal(self) -> Array:
        """The shapes (N, MEASURED, 2) seen from the front, in the typical face's units."""
        shapes = self.heads.shapes[..., :2] + self.placed.bend(MEASURED)
        if self.meshed:
            shapes -= (turn_terms(self.heads.turns) @ typical_face().turning).reshape(shapes.shape)
        return from_eyes(shapes)


def in_eye_distances(points: Array) -> Array:
    """Points (N, 18, 2) in percent of their outer-eye distance."""
    return points * (100 / eye_distance(points))[:, None, None]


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
        return first + ((values[self.after] - first).T * self.share).T


def between(sampled: Frames, frames: Frames, shots: Frames) -> Between:
    """Place frames (N,) among some sampled ones (A > 0,), given each frame's shot (T,)."""
    before = np.maximum(sampled.searchsorted(frames, "right") - 1, 0)
    after = np.minimum(sampled.searchsorted(frames), len(sampled) - 1)
    before = np.where(shots[sampled[before]] == shots[frames], before, after)
    after = np.where(shots[sampled[after]] == shots[frames], after, before)
    start = sampled[before]
    share = (frames - start) / np.maximum(sampled[after] - start, 1)
    used, places = np.unique(np.concatenate([before, after]), return_inverse=True)
    before, after = places.reshape(2, -1)
    return Between(used, before, after, share, shots[start] == shots[frames])


def fit_frames(frames: Frames, points: Array, guess: Heads | None, count: int = MEASURED) -> Fitted:
    """The heads that show points (N, 18, 2) in square pixels, from a guess by the anchors."""
    start = guess or Heads(*(values.repeat(len(points), 0) for values in typical_head(count)))
    heads = Heads(fit_turns(start, points, FROM_ANCHORS if guess else FROM_NOTHING), start.shapes)
    return Fitted(frames, heads, place(heads, points), guess is not None)


def square_points(tracks: Tracks, frames: Frames) -> Array:
    """Some frames' points (N, 18, 2) in square pixels, in float64."""
    return widen(tracks.points.numpy()[frames].astype(float), tracks.pixel_aspect.numpy()[frames])


def usable_samples(samples: Samples | None, usable: NDArray[np.bool_]) -> tuple[Frames, Frames]:
    """The frames of the samples that lie in usable frames (T,), and their places among all."""
    frames = np.zeros(0, int) if samples is None else samples.frames.numpy()
    places = np.flatnonzero(usable[frames])
    return frames[places], places


def fit_tracks(
    tracks: Tracks, frames: Frames | None = None, count: int = MEASURED
) -> Iterator[Fitted]:
    """The heads in those of some frames, by default all, that have a face, a few at a time.

    Their shapes have `count` points: see `lay_out`.
    """
    usable, shots = has_face(tracks), tracks.shot.numpy()
    frames = np.flatnonzero(usable) if frames is None else frames[usable[frames]]
    anchors, places = usable_samples(tracks.meshes, usable)
    meshed = np.isin(shots[frames], shots[anchors])
    for chosen, anchored in ((frames[meshed], True), (frames[~meshed], False)):
        for chunk in chunks(chosen):
            guess = None
            if anchored and tracks.meshes is not None:
                near = between(anchors, chunk, shots)
                meshes = tracks.meshes.values.numpy()[places[near.used]]
                heads = anchor_heads(meshes, square_points(tracks, anchors[near.used]), count)
                guess = Heads(*map(near.blend, heads))
            yield fit_frames(chunk, square_points(tracks, chunk), guess, count)


def _gather(
    tracks: Tracks, pick: Callable[[Fitted], Array], *shape: int, count: int = MEASURED
) -> Array:
    values = np.full((len(has_face(tracks)), *shape), np.nan, np.float32)
    for fitted in fit_tracks(tracks, count=count):
        values[fitted.frames] = pick(fitted)
    return values


def head_pose(tracks: Tracks) -> Array:
    """Each frame's yaw, pitch and roll (T, 3) in degrees; NaN without a face.

    Positive is toward the image's right, up, and clockwise in the image.
    """
    angles = _gather(tracks, lambda fitted: fitted.placed.angles(), 3)
    steady_angles(tracks, angles)
    return angles


def frontal_points(tracks: Tracks) -> Array:
    """The 18 points (T, 18, 2) as a level camera would see them from the front; NaN without a face.

    They are in percent of the outer-eye distance, from midway between those corners.
    """
    return _gather(
        tracks, lambda fitted: in_eye_distances(fitted.frontal()[:, :NUM_POINTS]), NUM_POINTS, 2
    )


def points68(tracks: Tracks) -> Array:
    """iBUG's 68 points (T, 68, 2), in the same pixels as `tracks.points`; NaN without a face.

    They are the network's at the anchors, and follow the 18 tracked points between them.
    """

    def shown(fitted: Fitted) -> Array:
        return fitted.placed.show(fitted.heads.shapes)[:, MEASURED:]

    return widen(_gather(tracks, shown, 68, 2, count=WHOLE), 1 / tracks.pixel_aspect.numpy())
