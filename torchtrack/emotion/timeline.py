"""The frames of a shot in which the whole face is visible, and filtering over their time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchtrack.emotion.features import Array, Faces
from torchtrack.measures.heads import between, has_face, usable_samples
from torchtrack.tracks import Tracks

Places = NDArray[np.integer]

# The median filter's window in seconds, which outlasts a blink, and its samples of that window.
WINDOW = 0.5
_SAMPLES = 15
# Frames handled at once: this bounds the memory, and keeps the SVM's kernel values in the cache.
_CHUNK = 256


def in_chunks(compute: Callable[[slice], Array], count: int) -> Array:
    """Rows (count, ...) computed a few at a time."""
    return np.concatenate([compute(slice(at, at + _CHUNK)) for at in range(0, count, _CHUNK)])


def frame_durations(times: Array) -> Array:
    """(T,) the seconds until each frame's successor, or the usual step if there is none."""
    steps = np.diff(times, append=np.nan)
    forward = steps > 0
    return np.where(forward, steps, np.median(steps[forward]) if forward.any() else WINDOW)


@dataclass(eq=False)
class Timeline:
    """N frames of one person. A place is an index among them.

    Attributes:
        frames: (N,) their numbers in the clip.
        durations: (N,) in seconds.
        points: (N, 18, 2) in square pixels, by the filter's own moves where the tracks have those.
        sampled: (A,) the places that have an appearance, in rising order.
        appearance: (A, D), or None if no place has one.
        descriptors: (N, 18, 36), or None.
        pose: (N, 3) yaw, pitch and roll in degrees, once they are measured.
    """

    frames: Places
    durations: Array
    points: Array
    sampled: Places
    appearance: Array | None = None
    descriptors: Array | None = None
    pose: Array | None = None

    def __len__(self) -> int:
        return len(self.frames)

    def spread(self, values: Array, places: Any = slice(None)) -> Array:
        """Values (A, ...) of the sampled places, interpolated at some places, by default all."""
        if isinstance(places, slice):
            places = np.arange(*places.indices(len(self)))
        if len(values) == 1:
            return values.repeat(len(places), 0)
        near = between(self.sampled, places, np.broadcast_to(0, len(self)))
        return near.blend(values[near.used])

    def faces(self, places: slice | Places, *, appearance: bool = False) -> Faces:
        """The faces at some places, with their appearance if that is asked for and known."""
        known = (self.points, self.pose, self.descriptors)
        faces = Faces._make([*(each if each is None else each[places] for each in known), None])
        if not appearance or self.appearance is None:
            return faces
        return faces._replace(appearance=self.spread(self.appearance, places))

    def face(self, places: Places) -> Faces:
        """The one face at the first place, with the mean appearance and shape of all the places."""
        points, *others = self.faces(places, appearance=True)
        # Each is first laid on the first, so that a head that moves between them keeps its shape.
        shapes = points.astype(float).view(complex)[..., 0]
        shapes = shapes - shapes.mean(1, keepdims=True)
        fitted = shapes * (shapes[0] @ shapes[0].conj() / (shapes @ shapes[0].conj()))[:, None]
        mean = fitted.mean(0)[:, None].view(float).astype(points.dtype)
        return Faces._make([mean, *(each if each is None else each.mean(0) for each in others)])

    def smooth(self, values: Array) -> Array:
        """The median of values (N, ...) over `WINDOW` seconds of face.

        The window is at most half of the shot, so a short one keeps a peak in its middle. What
        overhangs an end is folded back into at most a twentieth of the shot, so a short one keeps a
        peak at its end, while a long one loses a blink there.
        """
        if len(self) == 1:
            return values
        ends = np.cumsum(self.durations)
        length = ends[-1]
        reach = min(WINDOW, length / 2) / 2
        offsets, folding = np.linspace(-reach, reach, _SAMPLES), min(1, length / 20 / reach)
        centres = ends - self.durations / 2

        def median(rows: slice) -> Array:
            times = centres[rows, None] + offsets
            inside = times.clip(0, length)
            shown = np.searchsorted(ends[:-1], inside + folding * (inside - times))
            return np.sort(values[shown], axis=1)[:, _SAMPLES // 2]

        return in_chunks(median, len(self))


def find_timelines(tracks: Tracks, wanted: NDArray[np.bool_] | None = None) -> dict[int, Timeline]:
    """Each shot's timeline of the frames wanted (T,): by default, those with the whole face."""
    usable = has_face(tracks)
    usable &= (tracks.eyes_visible & tracks.mouth_visible).numpy() if wanted is None else wanted
    durations = frame_durations(tracks.timestamps.numpy())
    points = tracks.square_points() if tracks.motion is None else tracks.motion.numpy()
    rows = np.full(len(tracks), -1)
    sample_frames, samples = usable_samples(tracks.appearance, usable)
    rows[sample_frames] = samples
    all_frames, shots = np.flatnonzero(usable), tracks.shot.numpy()[usable]
    numbers, counts = np.unique(shots, return_counts=True)
    groups = np.split(all_frames[shots.argsort(kind="stable")], counts.cumsum()[:-1])
    timelines = {}
    for shot, frames in zip(numbers.tolist(), groups, strict=False):
        sampled = np.flatnonzero(rows[frames] >= 0)
        timelines[shot] = timeline = Timeline(frames, durations[frames], points[frames], sampled)
        if tracks.appearance is not None and len(sampled):
            timeline.appearance = tracks.appearance.values.numpy()[rows[frames[sampled]]]
        if tracks.descriptors is not None:
            timeline.descriptors = tracks.descriptors.numpy()[frames]
    return timelines
