"""Reading emotions one frame at a time, from past frames only."""

from collections import deque
from functools import cached_property
from typing import NamedTuple

import numpy as np

from torchtrack.emotion import evidence
from torchtrack.emotion.classifier import EmotionClassifier
from torchtrack.emotion.features import FEATURES, Array, Faces
from torchtrack.emotion.neutral import HELD, choose_neutral, neutral_scores
from torchtrack.emotion.shots import check_readable
from torchtrack.emotion.timeline import WINDOW, Timeline, find_timelines
from torchtrack.measures import LiveMeasurer, Movements
from torchtrack.tracks import NeutralFace, Tracks

# The most candidates for the neutral face that are kept, and their spacing in seconds. When there
# are too many, every other one goes and the spacing doubles.
_CANDIDATES, _SPACING = 64, 0.25
_LONGEST_HISTORY = 400


class LiveVerdict(NamedTuple):
    """What is known after a frame.

    Attributes:
        label: Its class; None unless the whole face is visible.
        probabilities: (K,) as a row of `Reading.frame_probabilities`.
        movements: What was measured in it.
        neutral: The shot's neutral face so far, if it has one: the same object until it changes.
    """

    label: str | None
    probabilities: Array
    movements: Movements
    neutral: NeutralFace | None


class _Candidate:
    """A frame that may be the neutral one, with the log-odds that it is."""

    def __init__(self, time: float, timeline: Timeline, tracks: Tracks, score: float) -> None:
        self.time, self.timeline, self.score = time, timeline, score
        self.neutral = NeutralFace(tracks, np.zeros(1, int))

    @cached_property
    def face(self) -> Faces:
        return self.timeline.face(self.neutral.frames)


class LiveReader:
    """Reads one person's frames as they come, as `EmotionClassifier.read` does a whole clip's.

    The neutral face is the best one so far, and the median filter looks back only, so a label
    follows its expression by about a quarter of a second.
    """

    def __init__(self, classifier: EmotionClassifier) -> None:
        self.classifier = classifier
        self._measurer, self._time = LiveMeasurer(), -np.inf
        self._start_shot(-1)

    def _start_shot(self, shot: int) -> None:
        self._shot, self._spacing, self._peak = shot, _SPACING, 0.0
        self._candidates: list[_Candidate] = []
        self._chosen: _Candidate | None = None
        self._score = np.inf
        self._appearance: Array | None = None
        self._verdict: Array | None = None
        self._lips: deque[tuple[float, Array]] = deque()
        self._chances: deque[tuple[float, Array]] = deque()

    def update(self, latest: Tracks) -> LiveVerdict:
        """Read the next frame, from its tracks: see `PointTracker.latest`."""
        model, time = self.classifier, float(latest.timestamps[0])
        if latest.success[0] and (int(latest.shot[0]) != self._shot or time < self._time):
            self._start_shot(int(latest.shot[0]))
        self._time = time
        visible = bool(latest.success[0] & latest.eyes_visible[0] & latest.mouth_visible[0])
        # Between two appearances, the verdict stands.
        fresh = latest.appearance is not None and len(latest.appearance.frames) > 0
        due = visible and (fresh or self._appearance is None or self._verdict is None)
        timeline = find_timelines(latest).get(self._shot) if due else None
        readable = timeline is not None and self._take_in(timeline, latest, time)
        chosen = self._chosen if self._score >= HELD or model.needs_neutral else None
        neutral = chosen.neutral if chosen else None
        movements = self._measurer.update(latest, neutral)
        if timeline is not None and readable:
            timeline.pose = movements.angles
            self._verdict = self._judge(timeline, time, movements.intensity)
        elif due or not visible:
            self._verdict = None
        if self._verdict is None:
            return LiveVerdict(None, np.full(len(model.classes), np.nan), movements, neutral)
        label = model.naming.labels[self._verdict.argmax()]
        return LiveVerdict(label, self._verdict[:-1].copy(), movements, neutral)

    def _judge(self, timeline: Timeline, time: float, intensity: Array) -> Array:
        """The probabilities (K + 1,) of the labels, smoothed over the latest frames."""
        model, chosen = self.classifier, self._chosen
        assert chosen is not None
        self._peak = max(self._peak, float(intensity[0]))
        lips = evidence.lip_distance(timeline.points)[0]
        times, recent = _remember(self._lips, time, lips, evidence.SPEECH_REACH)
        talk = evidence.speech(recent, times, times[-1:])
        context = evidence.Context(talk, times[-1:] - chosen.time)
        chances = model.judge(timeline, chosen.face, self._score, context)
        rest = model.judge_rest(timeline, chosen.face, intensity, self._peak)
        _, recent = _remember(self._chances, time, np.append(chances, rest), WINDOW)
        smooth = np.sort(recent, axis=0)[None, len(recent) // 2] + 1e-12
        return model.naming.with_rest(smooth[:, :-1] / smooth[:, :-1].sum(), smooth[:, -1])[0]

    def _take_in(self, timeline: Timeline, latest: Tracks, time: float) -> bool:
        """Give a frame the latest appearance, try it as the neutral one, and say if it will do."""
        recipe, looks = self.classifier.recipe, timeline.appearance
        self._appearance = timeline.appearance = self._appearance if looks is None else looks
        if (needs := FEATURES[recipe].needs) and getattr(timeline, needs) is None:
            check_readable(latest, recipe)
            return False
        waited = not self._candidates or time >= self._candidates[-1].time + self._spacing
        if looks is not None and waited and recipe != "thesis":
            self._choose(_Candidate(time, timeline, latest, float(neutral_scores(looks)[0])))
        elif self._chosen is None:
            self._chosen = _Candidate(time, timeline, latest, np.inf)
        return True

    def _choose(self, newest: _Candidate) -> None:
        self._candidates.append(newest)
        if len(self._candidates) > _CANDIDATES:
            self._candidates, self._spacing = self._candidates[::2], 2 * self._spacing
        points = np.stack([each.timeline.points[0] for each in self._candidates])
        scores = np.array([each.score for each in self._candidates])
        chosen, self._score = choose_neutral(points, scores, np.full(len(scores), self._spacing))
        self._chosen = self._candidates[chosen[0]]


def _remember(
    history: deque[tuple[float, Array]], time: float, value: Array, seconds: float
) -> tuple[Array, Array]:
    """Add a value, forget those from more than `seconds` ago, and give the times and values."""
    history.append((time, value))
    while time - history[0][0] > seconds or len(history) > _LONGEST_HISTORY:
        history.popleft()
    times, values = zip(*history, strict=True)
    return np.array(times), np.array(values)
