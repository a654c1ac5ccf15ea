"""Which frame of a clip is the neutral one, and which its peak."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from torchtrack.emotion.features import (
    NUM_DISTANCES,
    Array,
    Faces,
    deformation,
    geometry_features,
    proportions,
)
from torchtrack.emotion.timeline import Timeline
from torchtrack.svm import ModelFile, Svm, load_model

PRETRAINED_PATH = Path(__file__).with_name("pretrained.npz")
NEUTRAL = "neutral"

# Log-odds that a face, seen alone, shows an expression: from where it might, and where it does.
_POSSIBLE, _PLAIN = -1.0, 3.5
# Log-odds that it is the first face that shows the expression, from which that frame is dropped,
# and how much lower the later face must score.
_RELAXES, _MARGIN = 1.0, 0.5
# The most frames that are tried as the neutral one, and the least share of them that must be
# relaxed, so that a glitch or a passing grimace is not.
_CANDIDATES, _LEAST_SHARE = 500, 0.025


class NeutralFrame(NamedTuple):
    """A place in a timeline, and whether the face there plainly shows an expression after all."""

    place: int
    expressive: bool


@cache
def pretrained_file() -> ModelFile:
    """The SVMs that ship: `emotion`, and `expressive` and `relaxes` to find the neutral frame."""
    return load_model(PRETRAINED_PATH, kind="emotion")


def relaxation_features(faces: Faces, first: Faces) -> Array:
    """The proportions of a clip's first face, and the change from it to later ones: (..., 163)."""
    change = geometry_features(faces, first)
    start = np.broadcast_to(proportions(first.points), (*change.shape[:-1], NUM_DISTANCES))
    return np.concatenate([start, change], -1)


@cache
def _judge(name: str) -> Svm:
    return pretrained_file().svms[name].to("cpu", torch.float64)


def _log_odds(name: str, features: Array) -> Array:
    return _judge(name).log_odds(torch.from_numpy(features).double())[..., 0].float().numpy()


def find_neutral(timeline: Timeline) -> NeutralFrame:
    """The first frame, unless it shows an expression that later relaxes.

    Faces differ more from each other than mild expressions do, so one look at the first frame is
    not enough to drop it. A later frame must look more neutral, and the movement between the two
    must be that of an expression ending rather than starting.
    """
    first = timeline.faces(0)
    score = float(_log_odds("expressive", proportions(first.points)))
    if score > _POSSIBLE:
        places = np.arange(len(timeline))[:: -1 - len(timeline) // _CANDIDATES][::-1]
        later = timeline.faces(places)
        shapes = proportions(later.points)
        scores = _log_odds("expressive", shapes)
        relaxed = (scores < min(score - _MARGIN, _PLAIN)) & (
            _log_odds("relaxes", relaxation_features(later, first)) > _RELAXES
        )
        # A hint of a smile is neutral enough in a clip that goes on to far stronger expressions.
        outdone = score < _PLAIN and (scores > score + _PLAIN).mean() >= _LEAST_SHARE
        if relaxed.mean() >= _LEAST_SHARE and not outdone:
            # The most typical of the calmer half: the very lowest score is often a grimace.
            calm = np.flatnonzero(relaxed & (scores <= np.median(scores[relaxed])))
            best = calm[np.abs(shapes[calm] - np.median(shapes[calm], axis=0)).sum(1).argmin()]
            return NeutralFrame(int(places[best]), False)
    return NeutralFrame(0, score > _PLAIN)


def find_strength(timeline: Timeline, neutral: Faces) -> tuple[Array, Array]:
    """Each frame's deformation (N,), and the same without blinks and glitches."""
    raw = timeline.map(lambda faces: deformation(faces.points, neutral.points))
    return raw, timeline.smooth(raw)


def find_peak(strength: Array, raw: Array) -> int:
    """The strongest frame. The median filter leaves a flat top, which `raw` decides."""
    return int(np.where(strength == strength.max(), raw, -1).argmax())
