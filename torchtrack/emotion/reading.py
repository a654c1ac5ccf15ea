"""What the classifier says about one clip, and how its frames add up to that."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.emotion.features import Array
from torchtrack.emotion.shipped import NEUTRAL
from torchtrack.emotion.timeline import WINDOW, Places, frame_durations
from torchtrack.measures import Movements

# A shorter run of one label is a passage between two others, unless it holds the clip's peak.
_SHORTEST_EPISODE = 0.2
# The seconds for which clips of these lengths must show an emotion to be named after it, and the
# least share of their time. Each frame counts by the probability that it is not neutral.
_LENGTHS, _NEEDED, _NEEDED_SHARE = (2, 4), (0, 0.5), 0.04
# Between emotions, a frame counts by this power of its intensity, so that the way to a peak is not
# taken for an emotion of its own.
_EMPHASIS = 2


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


class Verdicts(NamedTuple):
    """What was found in each of T frames.

    Attributes:
        frames: (T,) their numbers in the recording.
        times: (T,) their timestamps.
        durations: (T,) in seconds.
        shots: (T,).
        neutral_frames: (T,) the frame that each is compared with, or -1.
        probabilities: (T, K) of the model's classes; NaN where the face is not wholly visible.
        rest: (T,) 1 where the face is at rest, as opposed to showing any moving class; else 0.
        intensity: (T,) without blinks and glitches.
    """

    frames: Places
    times: Array
    durations: Array
    shots: Places
    neutral_frames: Places
    probabilities: Array
    rest: Array
    intensity: Array

    @classmethod
    def blank(cls, times: Array, shots: Places, classes: int) -> "Verdicts":
        """Those of frames with nothing to read."""
        count = len(times)
        return cls(
            np.arange(count),
            times,
            frame_durations(times),
            shots,
            np.full(count, -1),
            np.full((count, classes), np.nan, np.float32),
            np.zeros(count, np.float32),
            np.full(count, np.nan, np.float32),
        )

    def at(self, rows: slice | Places) -> "Verdicts":
        return Verdicts._make(values[rows] for values in self)


class Naming(NamedTuple):
    """How a model's verdicts become labels.

    Attributes:
        classes: The model's K classes.
        still: Those of them that describe a face at rest. If there is none, rest is `neutral`.
        rule: What names a clip: the `evidence` over time, its `strongest` frame, or its `last`.
    """

    classes: tuple[str, ...]
    still: tuple[str, ...] = (NEUTRAL,)
    rule: str = "evidence"

    @property
    def labels(self) -> NDArray[np.object_]:
        """(K + 1,) the classes, then what rest is called if no class stands for it."""
        return np.array([*self.classes, NEUTRAL], object)

    @property
    def resting(self) -> NDArray[np.bool_]:
        """(K + 1,) which labels mean rest."""
        return np.array([*(name in self.still for name in self.classes), True])

    def with_rest(self, probabilities: Array, rest: Array) -> Array:
        """The probabilities (N, K + 1) of the labels, from the classes' (N, K) and rest's (N,)."""
        moving = np.column_stack([probabilities, np.zeros_like(rest)])
        still = moving * self.resting
        still[:, -1] = not self.resting[:-1].any()
        return moving + rest[:, None] * (still / still.sum(1, keepdims=True) - moving)


@dataclass(eq=False)
class Reading:
    """The emotion of a clip and of each of its T frames.

    Frames that were not read, for lack of a visible face, hold NaN or None.

    Attributes:
        classes: The model's K classes.
        emotion: The clip's emotion; None if no frame could be read.
        probabilities: Each class's probability for the clip; empty if `emotion` is None.
        neutral_frame: The frame that the peak is compared with; None if a baseline was, or if the
            peak's shot has no neutral face.
        peak_frame: The frame that shows the clip's emotion most strongly.
        message: What a user should know about this reading; usually empty.
        labels: (T,) objects: each frame's class. A face at rest is `neutral`, with any model.
        frame_probabilities: (T, K), in the order of `classes`. If no class stands for rest, they
            are all 0 there.
        intensity: (T,) `movements.intensity` without blinks and glitches.
        movements: The measures, head pose, action units and blinks.
        episodes: The stretches of each class but `neutral`, in order of time.
        shares: Each class's share of the time that was read; empty if `emotion` is None.
    """

    classes: tuple[str, ...]
    message: str
    labels: NDArray[np.object_]
    frame_probabilities: Array
    intensity: Array
    movements: Movements
    _verdicts: Verdicts = field(repr=False)
    _naming: Naming = field(repr=False)
    emotion: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    neutral_frame: int | None = None
    peak_frame: int | None = None
    episodes: list[Episode] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)

    @property
    def measures(self) -> dict[str, Array]:
        """(T,) for each of `MEASURES`: its change from neutral, in percent of the eye distance."""
        return self.movements.measures

    @classmethod
    def empty(cls, classes: tuple[str, ...], frames: int, message: str) -> "Reading":
        """The reading of a clip with nothing to read."""
        blank = Verdicts.blank(np.zeros(frames), np.zeros(frames, int), len(classes))
        return cls.of(blank, Naming(classes), Movements.empty(frames), message)

    @classmethod
    def of(
        cls, verdicts: Verdicts, naming: Naming, movements: Movements, message: str
    ) -> "Reading":
        """Add up the verdicts on some frames."""
        classes, labels = naming.classes, np.full(len(movements), None)
        chances = naming.with_rest(verdicts.probabilities, verdicts.rest)
        reading = cls(
            classes,
            message,
            labels,
            chances[:, :-1],
            verdicts.intensity,
            movements,
            verdicts,
            naming,
        )
        read = np.flatnonzero(~np.isnan(chances[:, 0]))
        if not len(read):
            return reading
        verdicts, chances = verdicts.at(read), chances[read]
        # A half-seen face has no intensity.
        verdicts = verdicts._replace(intensity=np.nan_to_num(verdicts.intensity))
        codes = chances.argmax(1)
        code, peak, weights = _name_clip(
            verdicts, naming, chances, np.nan_to_num(movements.intensity[read])
        )
        overall = weights @ verdicts.probabilities / weights.sum()
        seconds = np.bincount(codes, verdicts.durations, len(classes) + 1)
        labels[read] = naming.labels[codes]
        reading.emotion = naming.labels[code]
        reading.probabilities = dict(zip(classes, overall.tolist(), strict=True))
        reading.peak_frame = int(verdicts.frames[peak])
        if verdicts.neutral_frames[peak] >= 0:
            reading.neutral_frame = int(verdicts.neutral_frames[peak])
        reading.episodes = _find_episodes(verdicts, naming, codes, peak)
        reading.shares = dict(zip(classes, (seconds / seconds.sum()).tolist(), strict=False))
        return reading

    def window(self, frames: slice) -> "Reading":
        """The reading of some frames, against the whole recording's neutral faces.

        Its arrays hold those frames alone, while its frame numbers stay the recording's.
        """
        verdicts = self._verdicts.at(frames)
        return Reading.of(verdicts, self._naming, self.movements[frames], self.message)


def find_peak(intensity: Array, raw: Array) -> int:
    """The strongest frame. The median filter leaves a flat top, which `raw` decides."""
    return int(np.where(intensity == intensity.max(), raw, -1).argmax())


def _name_clip(
    verdicts: Verdicts, naming: Naming, chances: Array, raw: Array
) -> tuple[int, int, Array]:
    """The clip's label, the place of its peak, and each frame's weight (N,) in that verdict."""
    codes, intensity = chances.argmax(1), verdicts.intensity
    moving = ~naming.resting[codes]
    if naming.rule != "evidence":
        eligible = np.where(moving | ~moving.any(), intensity, -1)
        peak = len(codes) - 1 if naming.rule == "last" else find_peak(eligible, raw)
        return codes[peak], peak, (np.arange(len(codes)) == peak).astype(float)
    calm = chances @ naming.resting
    evidence = verdicts.durations * moving * (1 - calm)
    emphasis = evidence * (intensity + 0.1) ** _EMPHASIS
    totals = np.bincount(codes, evidence, chances.shape[1])
    length = verdicts.durations.sum()
    enough = totals >= max(np.interp(length, _LENGTHS, _NEEDED), _NEEDED_SHARE * length)
    if enough.any():
        code, weights = (emphasis @ chances * enough).argmax(), emphasis
    else:
        code, weights = np.bincount(codes, verdicts.durations).argmax(), verdicts.durations
    own = codes == code
    return int(code), find_peak(np.where(own, intensity * (1 - calm), -1), raw), weights * own


def _find_episodes(verdicts: Verdicts, naming: Naming, codes: Places, peak: int) -> list[Episode]:
    """The runs of one emotion in codes (N,). A new shot or a long loss of the face ends a run."""
    times, intensity = verdicts.times, verdicts.intensity
    ends = times + verdicts.durations
    breaks = (
        (np.diff(codes) != 0) | (np.diff(verdicts.shots) != 0) | (times[1:] - ends[:-1] > WINDOW)
    )
    firsts = np.flatnonzero(np.concatenate([[True], breaks]))
    lasts = np.append(firsts[1:], len(codes)) - 1
    holds_peak = (firsts <= peak) & (peak <= lasts)
    brief = ends[lasts] - times[firsts] < _SHORTEST_EPISODE
    episodes = []
    for run in np.flatnonzero(~naming.resting[codes[firsts]] & (holds_peak | ~brief)):
        first, last = firsts[run], lasts[run]
        strongest = peak if holds_peak[run] else first + intensity[first : last + 1].argmax()
        marks = np.array([first, strongest, last])
        when = *times[marks].tolist(), *verdicts.frames[marks].tolist()
        episodes.append(
            Episode._make([naming.classes[codes[first]], *when, float(intensity[strongest])])
        )
    return episodes
