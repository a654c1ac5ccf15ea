"""Which frames of a shot show its neutral face."""

from typing import NamedTuple

import numpy as np

from torchtrack.emotion.features import (
    LIDS,
    NUM_DISTANCES,
    Array,
    Faces,
    geometry_features,
    proportions,
)
from torchtrack.emotion.shipped import classify, shipped_svm
from torchtrack.emotion.timeline import Places, Timeline

# The most frames that are tried as the neutral one.
_CANDIDATES = 256

# Log-odds of neutral, by appearance: under the first a face holds an expression, and beyond the
# second it is as neutral as any.
HELD, _SURE = -1.0, 1.5
# Recordings tend to start at rest, so the first frame counts for this many seconds, or for this
# many times its shot if that is less.
_START_SECONDS, _START_TIMES = 6.0, 12
# Root-mean-square differences in proportions: faces within the first support each other, and up
# to `_AVERAGED` of those within the second are averaged.
_ALIKE, _SAME, _AVERAGED = 1.5, 0.4, 5
# Lids under this share of their median opening are blinking.
_BLINKING = 0.6

# Log-odds that bare points show an expression: from where they might, and where they do.
_POSSIBLE, _PLAIN = -1.0, 3.5
# Log-odds that it is the first face that shows the expression, from which that frame is dropped,
# and how much lower the later face must score.
_RELAXES, _MARGIN = 1.0, 0.5
# The least share of frames that must be relaxed, so that a glitch or a passing grimace is not.
_LEAST_SHARE = 0.025


class Neutral(NamedTuple):
    """The most neutral face of a timeline.

    Attributes:
        timeline: Where it is.
        places: The chosen place, then any others that show the same face.
        score: The log-odds that it is neutral. Infinite where appearance has no say.
    """

    timeline: Timeline
    places: Places
    score: float

    @property
    def frames(self) -> Places:
        return self.timeline.frames[self.places]

    @property
    def is_expressive(self) -> bool:
        return self.score < HELD

    def face(self) -> Faces:
        return self.timeline.face(self.places)


def log_odds(probabilities: Array) -> Array:
    """The log-odds (...) of the last of the classes (..., K)."""
    return np.log(probabilities[..., -1] / probabilities[..., :-1].sum(-1))


def neutral_scores(appearance: Array) -> Array:
    """The log-odds (N,) that faces of this appearance (N, D) are neutral."""
    return log_odds(classify(shipped_svm("appearance"), appearance))


def _spaced(count: int) -> Places:
    return np.linspace(0, count - 1, min(count, _CANDIDATES)).astype(int)


def find_neutral(timeline: Timeline) -> Neutral:
    """The neutral face by appearance, or by the points alone if the timeline has no appearance."""
    if timeline.appearance is None:
        return _by_points(timeline)
    tried = _spaced(len(timeline.sampled))
    places = timeline.sampled[tried]
    seconds = np.full(len(places), timeline.durations.sum() / len(places))
    scores = neutral_scores(timeline.appearance[tried])
    chosen, score = choose_neutral(timeline.points[places], scores, seconds)
    return Neutral(timeline, places[chosen], score)


def choose_neutral(points: Array, scores: Array, seconds: Array) -> tuple[Places, float]:
    """Among N faces in order of time, the shape that is most surely and most often neutral.

    Args:
        points: (N, 18, 2).
        scores: (N,) from `neutral_scores`.
        seconds: (N,) the time that each stands for.

    Returns:
        The chosen face and then those like it, and their mean score.
    """
    if len(points) == 1:
        return np.zeros(1, int), float(scores[0])
    shapes = proportions(points).astype(float)
    eyes_open = shapes[:, LIDS] >= _BLINKING * np.median(shapes[:, LIDS])
    seconds = seconds * eyes_open
    seconds[eyes_open.argmax()] += min(_START_SECONDS, _START_TIMES * seconds.sum())
    odds = np.exp(np.minimum(scores, _SURE))
    shapes -= shapes[0]
    lengths = (shapes**2).sum(1)
    squares = (lengths[:, None] + lengths - 2 * shapes @ shapes.T) / NUM_DISTANCES
    support = np.exp(-squares / _ALIKE**2) @ (seconds * odds)
    # Among faces of one shape, its own weight and score decide.
    best = ((support + seconds * odds) * eyes_open * np.exp(0.05 * scores.clip(-9, 4))).argmax()
    squares[best, best] = -1
    nearest = squares[best].argsort(kind="stable")[:_AVERAGED]
    chosen = nearest[squares[best, nearest] < _SAME**2]
    return chosen, float(scores[chosen].mean())


def relaxation_features(faces: Faces, first: Faces) -> Array:
    """The proportions of a clip's first face, and the change from it to later ones: (..., 163)."""
    change = geometry_features(faces, first)
    start = np.broadcast_to(proportions(first.points), (*change.shape[:-1], NUM_DISTANCES))
    return np.concatenate([start, change], -1)


def _by_points(timeline: Timeline) -> Neutral:
    """The first frame, unless it shows an expression that later relaxes.

    Faces differ more in shape than mild expressions do, so one look at the first frame is not
    enough to drop it. A later frame must look more neutral, and the movement between the two must
    be that of an expression ending rather than starting.
    """

    def judge(name: str, features: Array) -> Array:
        return -log_odds(classify(shipped_svm(name), features))

    first = Faces(timeline.points[0])
    [score] = judge("expressive", proportions(timeline.points[:1]))
    if score > _POSSIBLE:
        places = _spaced(len(timeline))
        later = Faces(timeline.points[places])
        shapes = proportions(later.points)
        scores = judge("expressive", shapes)
        relaxed = (scores < min(score - _MARGIN, _PLAIN)) & (
            judge("relaxes", relaxation_features(later, first)) > _RELAXES
        )
        # A hint of a smile is neutral enough in a clip that goes on to far stronger expressions.
        outdone = score < _PLAIN and (scores > score + _PLAIN).mean() >= _LEAST_SHARE
        if relaxed.mean() >= _LEAST_SHARE and not outdone:
            # The most typical of the calmer half: the very lowest score is often a grimace.
            calm = np.flatnonzero(relaxed & (scores <= np.median(scores[relaxed])))
            best = calm[np.abs(shapes[calm] - np.median(shapes[calm], axis=0)).sum(1).argmin()]
            return Neutral(timeline, places[[best]], np.inf)
    return Neutral(timeline, np.zeros(1, int), -np.inf if score > _PLAIN else np.inf)
