"""Which frame of a clip is the neutral one, and which its peak."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from torchtrack.emotion.features import Array, Faces, deformation, geometry_features, proportions
from torchtrack.emotion.timeline import Timeline
from torchtrack.svm import ModelFile, load_model

PRETRAINED_PATH = Path(__file__).with_name("pretrained.npz")
NEUTRAL = "neutral"

# Log-odds that a face, seen alone, shows an expression: where the search for a better neutral frame
# starts, how much lower that frame must score, and where a face is plainly not neutral.
_SUSPECT, _MARGIN, _PLAIN = 0.5, 2.0, 3.0


class NeutralFrame(NamedTuple):
    """A place in a timeline, and whether the face there plainly shows an expression after all."""

    place: int
    expressive: bool


@cache
def pretrained_file() -> ModelFile:
    """The models that ship: `emotion` for a change of the face, `expressive` for a face alone."""
    return load_model(PRETRAINED_PATH, kind="emotion")


def expressiveness(faces: Faces) -> Array:
    """The log-odds (...) that each face shows an expression, judged by its proportions alone."""
    features = torch.from_numpy(proportions(faces.points)).float()
    return pretrained_file().svms["expressive"].log_odds(features)[..., 0].numpy()


def _reads_as_emotion(face: Faces, neutral: Faces) -> bool:
    model = pretrained_file()
    change = torch.from_numpy(geometry_features(face, neutral)).float()
    probabilities = model.svms["emotion"].probabilities(change)
    return model.metadata["classes"][int(probabilities.argmax())] != NEUTRAL


def find_neutral(timeline: Timeline) -> NeutralFrame:
    """The first frame, unless it shows an expression that later relaxes.

    Faces differ more from each other than mild expressions do, so one look at the first frame is
    not enough to drop it. A later frame must look clearly more neutral, and against that frame the
    first must read as an emotion.
    """
    first = timeline.faces(0)
    score = float(expressiveness(first))
    if score > _SUSPECT:
        scores = timeline.smooth(timeline.map(expressiveness))
        calmer = np.flatnonzero(scores < score - _MARGIN)
        if len(calmer):
            # The most typical of the calmer half: the very lowest score is often a grimace.
            calmest = calmer[scores[calmer] <= np.median(scores[calmer])]
            calmest = calmest[:: len(calmest) // 1000 + 1]
            shapes = proportions(timeline.faces(calmest).points)
            place = int(calmest[np.abs(shapes - np.median(shapes, axis=0)).sum(1).argmin()])
            if _reads_as_emotion(first, timeline.faces(place)):
                return NeutralFrame(place, bool(scores[place] > _PLAIN))
    return NeutralFrame(0, score > _PLAIN)


def find_strength(timeline: Timeline, neutral: Faces) -> tuple[Array, Array]:
    """Each frame's deformation (N,), and the same without blinks and glitches."""
    raw = timeline.map(lambda faces: deformation(faces.points, neutral.points))
    return raw, timeline.smooth(raw)


def find_peak(strength: Array, raw: Array) -> int:
    """The strongest frame. The median filter leaves a flat top, which `raw` decides."""
    return int(np.where(strength == strength.max(), raw, -1).argmax())
