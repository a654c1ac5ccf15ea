"""The action units, from the change of a face's evidence from the neutral face's.

A small network knows how units occur together and tells like ones apart. A linear model follows
each movement wherever it occurs. experiments/models/fit_action_units.py fits both with
scikit-learn; here they are a few matrix products.
"""

from functools import cache
from pathlib import Path

import numpy as np

from torchtrack.measures.evidence import GROUPS, LOWER, UPPER
from torchtrack.measures.rotations import Array
from torchtrack.measures.series import Flags

MODEL_PATH = Path(__file__).with_name("action_units.npz")

ACTION_UNITS = tuple(
    f"AU{unit:02}" for unit in (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20, 23, 25, 26, 45)
)
UPPER_FACE = (*ACTION_UNITS[:7], "AU45")
# The intensity from which a unit counts as present: FACS's level A, a trace.
AU_PRESENT = dict.fromkeys(ACTION_UNITS, 1.0)
# The lips' gap, which is all that AU25 needs, is measured so well that the linear model adds noise.
_LINEAR_SHARE = np.where(np.isin(ACTION_UNITS, "AU25"), 0.05, 0.35)


def model_inputs(change: Array, own: Flags, eyes: Flags, mouth: Flags) -> tuple[Array, Array]:
    """The usable changes (N, E), with 0 for the rest, and flags (N, F) that say which those are."""
    missing = np.isnan(change)
    hidden = ~eyes[:, None] & UPPER | ~mouth[:, None] & LOWER
    flags = np.column_stack([missing[:, GROUPS], ~own, ~eyes, ~mouth])
    return np.where(missing | hidden, 0, change), flags


@cache
def _model() -> dict[str, Array]:
    with np.load(MODEL_PATH) as file:
        return {name: values.astype(float) for name, values in file.items()}


def _rectify(scores: Array) -> Array:
    """About 0 for scores under a quarter, and from there on about the score less that."""
    return np.log1p(np.exp(4 * scores.clip(-10, 10) - 1)) / 4


def intensities(change: Array, own: Flags, eyes: Flags, mouth: Flags) -> Array:
    """Each of `ACTION_UNITS` (N, 16), from 0 to 5.

    Args:
        change: (N, E) the faces' evidence less their neutral faces'.
        own: (N,) whether the neutral face is the person's own, and not the typical face.
        eyes: (N,) whether the eyes are visible.
        mouth: (N,) whether the mouth is.
    """
    model, (change, flags) = _model(), model_inputs(change, own, eyes, mouth)
    values = np.concatenate([change, flags], 1)
    for layer in "01":
        values = np.maximum(values @ model[f"weights{layer}"] + model[f"biases{layer}"], 0)
    by_network = np.exp((values @ model["weights2"] + model["biases2"]).clip(-20, 3))
    # Against the typical face, much of any change is the person's own shape.
    linear = np.where(own[:, None], change @ model["linear"], change @ model["linear_typical"])
    return np.minimum((1 - _LINEAR_SHARE) * by_network + _LINEAR_SHARE * _rectify(linear), 5)
