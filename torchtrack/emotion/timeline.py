"""A clip's frames with a face, and filtering over their time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from torchtrack.emotion.features import Array, Faces
from torchtrack.landmarks import eye_distance
from torchtrack.tracks import Tracks

# The median filter's window in seconds, which outlasts a blink, and its samples of that window.
WINDOW = 0.5
_SAMPLES = 15
# Frames handled at once: this bounds the memory, and keeps the SVM's kernel values in the cache.
_CHUNK = 256


def _in_chunks(compute: Callable[[slice], Array], count: int) -> Array:
    return np.concatenate([compute(slice(at, at + _CHUNK)) for at in range(0, count, _CHUNK)])


class Timeline:
    """The N frames of a clip that have a face.

    Attributes:
        frames: (N,) their numbers in the clip.
        times: (N,) their timestamps.
    """

    def __init__(self, tracks: Tracks) -> None:
        points = tracks.points.numpy()
        descriptors = None if tracks.descriptors is None else tracks.descriptors.numpy()
        usable = tracks.success.numpy() & np.isfinite(points).all((1, 2))
        # Some tools write zeros where they find no face.
        usable[usable] = eye_distance(points[usable]) > 0
        self.frames = np.flatnonzero(usable)
        self._faces = Faces(points, descriptors)
        self._clip_times = tracks.timestamps.numpy()
        self.times = self._clip_times[self.frames]

    def __len__(self) -> int:
        return len(self.frames)

    def faces(self, index: int | slice | NDArray[np.integer]) -> Faces:
        """The faces at these places among the N."""
        return self._faces.at(self.frames[index])

    def map(self, compute: Callable[[Faces], Array]) -> Array:
        """Rows (N, ...) computed from the faces, a few at a time."""
        return _in_chunks(lambda rows: compute(self.faces(rows)), len(self))

    @cached_property
    def durations(self) -> Array:
        """(N,) the seconds until each frame's successor, or the usual step if there is none."""
        steps = np.diff(self._clip_times, append=np.nan)
        forward = steps > 0
        usual = np.median(steps[forward]) if forward.any() else WINDOW
        return np.where(forward, steps, usual)[self.frames]

    def smooth(self, values: Array) -> Array:
        """The median of values (N, ...) over `WINDOW` seconds of face.

        The window is at most half of the clip, so a short one keeps a peak in its middle. What
        overhangs an end is folded back into at most a twentieth of the clip, so a short one keeps a
        peak at its end, while a long one loses a blink there.
        """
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

        return _in_chunks(median, len(self))
