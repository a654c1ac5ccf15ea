"""What the classifier says about one clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.emotion.features import MEASURES, Array
from torchtrack.emotion.timeline import WINDOW, Timeline

# A shorter run of one label is a passage between two others, unless it holds the clip's peak.
_SHORTEST_EPISODE = 0.2


class Episode(NamedTuple):
    """An unbroken stretch of one emotion: its first, strongest and last frame, and their times."""

    emotion: str
    onset: float
    peak: float
    offset: float
    onset_frame: int
    peak_frame: int
    offset_frame: int
    intensity: float


@dataclass(eq=False)
class Reading:
    """The emotion of a clip and of each of its T frames. Frames with no face hold NaN or None.

    Attributes:
        classes: The model's K classes.
        emotion: The emotion at the peak; None if there is none to name.
        probabilities: Each class's probability at the peak; empty if `emotion` is None.
        neutral_frame: The frame that the others are compared with; None if a baseline was.
        peak_frame: The frame with the strongest expression.
        message: What a user should know about this reading; usually empty.
        labels: (T,) objects: each frame's class.
        frame_probabilities: (T, K), in the order of `classes`.
        intensity: (T,) how far the points are from neutral, head motion aside: their root mean
            square, in percent of the outer-eye distance.
        measures: (T,) for each of `MEASURES`: its change from neutral, in the same unit.
        episodes: The stretches of each class but `neutral`, in order of time.
        shares: Each class's share of the time with a face; empty if `emotion` is None.
    """

    classes: tuple[str, ...]
    emotion: str | None
    probabilities: dict[str, float]
    neutral_frame: int | None
    peak_frame: int | None
    message: str
    labels: NDArray[np.object_]
    frame_probabilities: Array
    intensity: Array
    measures: dict[str, Array]
    episodes: list[Episode]
    shares: dict[str, float]

    @classmethod
    def empty(cls, classes: tuple[str, ...], frames: int, message: str) -> "Reading":
        """The reading of a clip with nothing to read."""
        return cls(
            classes=classes,
            emotion=None,
            probabilities={},
            neutral_frame=None,
            peak_frame=None,
            message=message,
            labels=np.full(frames, None),
            frame_probabilities=np.full((frames, len(classes)), np.nan, np.float32),
            intensity=np.full(frames, np.nan, np.float32),
            measures={name: np.full(frames, np.nan, np.float32) for name in MEASURES},
            episodes=[],
            shares={},
        )


def find_episodes(
    timeline: Timeline,
    codes: NDArray[np.integer],
    strength: Array,
    classes: Sequence[str],
    peak: int,
) -> list[Episode]:
    """The runs of one class in codes (N,), where -1 is rest. A long loss of the face ends a run."""
    ends = timeline.times + timeline.durations
    breaks = (np.diff(codes) != 0) | (timeline.times[1:] - ends[:-1] > WINDOW)
    starts = np.flatnonzero(np.concatenate([[True], breaks]))
    episodes = []
    for first, last in zip(starts, np.append(starts[1:], len(codes)) - 1, strict=True):
        brief = ends[last] - timeline.times[first] < _SHORTEST_EPISODE
        if codes[first] < 0 or (brief and not first <= peak <= last):
            continue
        strongest = peak if first <= peak <= last else first + strength[first : last + 1].argmax()
        marks = np.array([first, strongest, last])
        times, frames = timeline.times[marks].tolist(), timeline.frames[marks].tolist()
        episodes.append(
            Episode._make([classes[codes[first]], *times, *frames, float(strength[strongest])])
        )
    return episodes
