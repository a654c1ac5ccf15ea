"""Joining what a frame's appearance says with what its motion says. Neutral is the last class.

Appearance is right about plain expressions in any pose, and takes most small ones for neutral.
Motion sees small ones, and also sees emotions in speech and in head turns. So motion has its say
as far as the neutral face is sure, the head is held as it was there, and the mouth is not talking.
"""

import numpy as np

from torchtrack.emotion.features import Array, Faces
from torchtrack.emotion.neutral import HELD, log_odds
from torchtrack.landmarks import INDEX, eye_distance

# The share of the neutral face's peculiarities that is taken out of a frame's appearance.
_ADAPTATION = 0.5
# The log-odds of neutral over which a face goes from no reference for motion to a sure one.
_UNSURE = (-3.0, HELD)
# The yaw and pitch from the neutral face's, in degrees, that cut motion's say to 1/e.
_TURN = np.array([15.0, 15.0])
# Speech opens and closes the lips in turn. Their distance is taken every `_BEAT` seconds, over
# `SPEECH_REACH` on either side; `_SPEECH` percent of the eye distance there cuts the say to 1/e.
_BEAT, SPEECH_REACH, _SPEECH = 0.1, 0.7, 6.0
# Where motion has its full say, appearance counts by its change from the neutral face: so much for
# each unit of log-odds beyond the usual.
_CHANGE, _USUAL_CHANGE = 0.7, 1.0
# There, the power and the floors of the two models' shares among the emotions.
_APPEARANCE_POWER, _APPEARANCE_FLOOR, _MOTION_FLOOR = 0.6, 0.01, 0.02
# How common each emotion is in the appearance model's photographs, which says nothing about poses.
_COMMON = np.array([0.13, 0.02, 0.05, 0.4, 0.2, 0.2])


def sureness(score: float) -> float:
    """From 0 to 1: how far a face with these log-odds of neutral can be trusted to be so."""
    return float(np.interp(score, _UNSURE, (0, 1)))


def adapt(appearance: Array, neutral: Array, typical: Array, sure: float) -> Array:
    """Appearance (N, D) as it would be if this person's neutral face were more typical."""
    return appearance - _ADAPTATION * sure * (neutral - typical)


def lip_distance(points: Array) -> Array:
    """The lips' distance (N,) in percent of the outer-eye distance."""
    lips = points[:, INDEX["lip_bottom"]] - points[:, INDEX["lip_top"]]
    return 100 * np.linalg.norm(lips, axis=1) / eye_distance(points)


def speech(lips: Array, clock: Array, times: Array) -> Array:
    """How far the lips go to and fro around some times, beyond opening and closing once.

    `lips` (N,) is their distance at the times of `clock` (N,).
    """
    beats = np.arange(-SPEECH_REACH, SPEECH_REACH + _BEAT / 2, _BEAT)
    around = np.interp(times[:, None] + beats, clock, lips)
    way = np.abs(np.diff(around)).sum(1)
    ends = around[:, 0] + around[:, -1]
    once = np.maximum(2 * around.max(1) - ends, ends - 2 * around.min(1))
    return way - once


def steadiness(faces: Faces, neutral: Faces, talk: Array) -> Array:
    """(N,) from 0 to 1: how far the faces' movement can be an expression alone."""
    assert faces.pose is not None
    assert neutral.pose is not None
    return np.exp(-(((faces.pose - neutral.pose) / _TURN) ** 2).sum(1) - (talk / _SPEECH) ** 2)


def _among_emotions(probabilities: Array) -> Array:
    return probabilities / probabilities.sum(1, keepdims=True)


def join(appearance: Array, motion: Array, say: Array, at_rest: Array) -> Array:
    """One set of probabilities (N, 7) from the two models'.

    Args:
        appearance: (N, 7) the appearance model's.
        motion: (N, 7) the motion model's.
        say: (N,) motion's say, from 0 to 1.
        at_rest: (7,) the appearance model's for the neutral face.
    """
    by_looks = log_odds(appearance)
    by_change = log_odds(motion) + _CHANGE * (by_looks - log_odds(at_rest) + _USUAL_CHANGE)
    calm = (1 - say) * by_looks + say * by_change
    looks = _among_emotions(appearance[:, :-1])
    posed = (_among_emotions(looks / _COMMON) + _APPEARANCE_FLOOR) ** _APPEARANCE_POWER
    posed *= _among_emotions(motion[:, :-1]) + _MOTION_FLOOR
    emotions = _among_emotions(looks ** (1 - say[:, None]) * posed ** say[:, None])
    neutral = 1 / (1 + np.exp(-calm[:, None]))
    return np.concatenate([emotions * (1 - neutral), neutral], 1)
