"""Joining what a frame's appearance says with what its motion says.

Appearance is right about plain expressions in any pose, and takes most small ones for neutral.
Motion sees small ones, and also sees emotions in speech and in head turns. So motion has its say
as far as the neutral face is sure, the head is held as it was there, and the mouth is not talking.

The classes are anger, disgust, fear, happiness, sadness, surprise and neutral, in that order.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from torchtrack.emotion.features import Array
from torchtrack.emotion.neutral import HELD
from torchtrack.landmarks import INDEX, eye_distance

_HAPPINESS, _SURPRISE = 3, 5
# The log-odds of neutral over which a face goes from no reference for motion to a sure one.
_UNSURE = (-2.5, HELD)
# The share of the neutral face's peculiarities that is taken out of a frame's appearance.
_ADAPTATION = 0.5
# FER+'s taggers call a slight smile neutral. Where no motion can show it, its odds against
# neutral rise by this.
_SMILE_ODDS = 5.0
# There, the emotions that appearance most often misses get these odds too.
_MISSED_ODDS = np.array([1.3, 3.5, 1, 1, 1.4, 1, 1])
# A turned or lowered face looks less neutral than it is. Over these degrees from frontal, the odds
# of neutral rise by this.
_TURNED, _TURNED_ODDS = (15, 30), 5.0
# The degrees between the head's pose and the neutral face's that cut motion's say to 1/e.
_TURN = 14.0
# Speech opens and closes the lips in turn. Their distance is taken every `_BEAT` seconds, and
# followed for `_BEATS` on either side; `_SPEECH` percent of the eye distance cuts the say to 1/e.
_BEAT, _BEATS, _SPEECH = 0.1, 7, 8.0
# A mouth is not at rest in a pause, so speech counts for so many beats before and after.
_PAUSE = 12
SPEECH_REACH = _BEAT * (_BEATS + _PAUSE)
# Speech opens the mouth as surprise does, so there each model's odds of surprise fall to this.
_SPOKEN_SURPRISE = 0.2
# Where appearance's log-odds of neutral differ by this from the neutral face's, so much is added
# to motion's.
_CHANGES, _ADDED = (-2.5, -0.5, 0.3, 1.5), (-0.75, 0, 0.3, 2)
# So much is added as well where the appearance lies this near the neutral face's, since the face
# has then not moved; and so much this many seconds from it, since the filter's moves drift.
_UNCHANGED, _DRIFT = ((0.15, 0.24), (3, 0)), ((2, 6), (0, 1))
# The motion model is cautious, so its lead for neutral is multiplied by this.
_BOLDNESS = 2
# The most that a lack of motion adds to appearance's log-odds of neutral.
_STILLNESS = 1.5
# How common each emotion is in the appearance model's photographs, which says nothing about poses.
_COMMON = np.array([0.1, 0.02, 0.04, 0.5, 0.17, 0.17])
# A row for each emotion that appearance sees: how far that is evidence for each emotion. In small
# movements it confuses anger, disgust, fear and sadness, while it seldom misses the other two.
_EVIDENCE_FOR = np.array(
    [
        [1.0, 0.3, 0.2, 0.0, 0.3, 0.0],
        [0.3, 1.0, 0.2, 0.0, 0.2, 0.0],
        [0.2, 0.2, 1.0, 0.0, 0.2, 0.0],
        [0.0, 0.0, 0.0, 1.0, 0.0, 0.0],
        [0.3, 0.3, 0.3, 0.0, 1.0, 0.0],
        [0.0, 0.0, 0.1, 0.0, 0.0, 1.0],
    ]
)
# Neither model can rule an emotion out beyond these. Motion's are in silence and in speech.
_APPEARANCE_FLOOR, _MOTION_FLOORS = 0.01, (0.03, 0.15)


class Context(NamedTuple):
    """What else is known of N frames: their `speech`, and their seconds from the neutral face."""

    talk: Array
    seconds: Array


def _shares(values: Array) -> Array:
    return values / values.sum(1, keepdims=True)


def _lead(probabilities: Array) -> Array:
    """The log-odds (...) of neutral against the most probable emotion."""
    return np.log(probabilities[..., -1] / probabilities[..., :-1].max(-1))


def sureness(score: float) -> float:
    """From 0 to 1: how far a face with these log-odds of neutral can be trusted to be so."""
    return float(np.interp(score, _UNSURE, (0, 1)))


def adapt(appearance: Array, neutral: Array, typical: Array, sure: float) -> Array:
    """Appearance (N, D) as it would be if this person's neutral face were more typical."""
    return appearance - _ADAPTATION * sure * (neutral - typical)


def correct(appearance: Array, pose: Array, sure: float) -> Array:
    """The appearance model's probabilities (N, 7), allowing for its known biases.

    `pose` (N, 3) holds the head's angles, and `sure` is the neutral face's `sureness`.
    """
    shares = appearance.copy()
    shares[:, -1] *= np.interp(np.hypot(0.7 * pose[:, 0], pose[:, 1]), _TURNED, (1, _TURNED_ODDS))
    pair = shares[:, [_HAPPINESS, -1]]
    split = _shares(pair * (_SMILE_ODDS ** (1 - sure), 1))
    shares[:, [_HAPPINESS, -1]] = split * pair.sum(1, keepdims=True)
    return _shares(shares * _MISSED_ODDS ** (1 - sure))


def steadiness(turn: Array) -> Array:
    """(N,) from 1 to 0 as the head's angles (N, 3) depart from the neutral face's."""
    turn = (turn + 180) % 360 - 180
    return np.exp(-(((turn**2).sum(1) / _TURN**2) ** 2))


def lip_distance(points: Array) -> Array:
    """The lips' distance (N,) in percent of the outer-eye distance."""
    lips = points[:, INDEX["lip_bottom"]] - points[:, INDEX["lip_top"]]
    return 100 * np.linalg.norm(lips, axis=1) / eye_distance(points)


def speech(lips: Array, clock: Array, times: Array) -> Array:
    """How far the lips go to and fro around some rising times, beyond opening and closing once.

    `lips` (N,) is their distance at the times of `clock` (N,).
    """
    count, reach = min(int((times[-1] - times[0]) / _BEAT), 10 * len(times)) + 2, _BEATS + _PAUSE
    beats = times[0] + _BEAT * np.arange(-reach, count + reach)
    around = sliding_window_view(np.interp(beats, clock, lips), 2 * _BEATS + 1)
    ends = around[:, 0] + around[:, -1]
    once = np.maximum(2 * around.max(1) - ends, ends - 2 * around.min(1))
    extra = sliding_window_view(np.abs(np.diff(around)).sum(1) - once, 2 * _PAUSE + 1).max(1)
    return np.interp(times, beats[reach:-reach], extra)


def doubt(differences: Array, seconds: Array) -> Array:
    """(N,) the log-odds against a movement, by the distance in appearance and time from neutral."""
    return np.interp(differences, *_UNCHANGED) + np.interp(np.abs(seconds), *_DRIFT)


def join(
    appearance: Array, motion: Array, at_rest: Array, *, say: Array, against: Array, talk: Array
) -> Array:
    """One set of probabilities (N, 7) from the two models'.

    Args:
        appearance: (N, 7) the appearance model's.
        motion: (N, 7) the motion model's.
        at_rest: (7,) the appearance model's for the neutral face.
        say: (N,) motion's say, from 0 to 1.
        against: (N,) from `doubt`.
        talk: (N,) from `speech`. It takes away motion's say in whether there is an emotion, but
            little of that in which: the brows and the nose do not talk.
    """
    by_looks = _lead(appearance)
    by_change = _lead(motion) + np.interp(by_looks - _lead(at_rest), _CHANGES, _ADDED)
    by_change += against
    by_change = np.minimum(np.maximum(by_change, _BOLDNESS * by_change), by_looks + _STILLNESS)
    silent = np.exp(-((talk / _SPEECH) ** 2))
    neutral = np.exp(by_looks + say * silent * (by_change - by_looks))
    looks = _shares(appearance[:, :-1])
    # The less of an emotion appearance sees, the less its choice among them means.
    posed = _shares(looks / _COMMON) @ _EVIDENCE_FOR + _APPEARANCE_FLOOR
    posed **= np.sqrt(1 - appearance[:, -1:])
    spoken = np.ones_like(looks)
    spoken[:, _SURPRISE] = _SPOKEN_SURPRISE ** (1 - silent)
    posed *= spoken * _shares(motion[:, :-1]) + np.interp(silent, (1, 0), _MOTION_FLOORS)[:, None]
    emotions = looks ** (1 - say[:, None]) * posed ** say[:, None]
    emotions *= spoken / emotions.max(1, keepdims=True)
    return _shares(np.column_stack([emotions, neutral]))
