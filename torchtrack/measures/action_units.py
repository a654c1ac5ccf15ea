"""The action units: a small network reads the change of a face's evidence from the neutral face's.

experiments/models/fit_action_units.py fits it with scikit-learn; here it is three matrix products.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from torchtrack.measures.evidence import GROUPS, LOWER, UPPER
from torchtrack.measures.rotations import Array

NETWORK_PATH = Path(__file__).with_name("action_units.npz")

ACTION_UNITS = tuple(
    f"AU{unit:02}" for unit in (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20, 23, 25, 26, 45)
)
UPPER_FACE = (*ACTION_UNITS[:7], "AU45")
# The intensity from which a unit counts as present: FACS's level A, a trace.
AU_PRESENT = dict.fromkeys(ACTION_UNITS, 1.0)

Flags = NDArray[np.bool_]


def network_inputs(change: Array, own: Flags, eyes: Flags, mouth: Flags) -> tuple[Array, Array]:
    """The usable changes (N, E), with 0 for the rest, and flags (N, F) that say which those are."""
    missing = np.isnan(change)
    hidden = ~eyes[:, None] & UPPER | ~mouth[:, None] & LOWER
    flags = np.column_stack([missing[:, GROUPS], ~own, ~eyes, ~mouth])
    return np.where(missing | hidden, 0, change), flags


@cache
def _layers() -> list[tuple[Array, Array]]:
    with np.load(NETWORK_PATH) as file:
        layers = range(len(file) // 2)
        return [(file[f"weights{at}"].astype(float), file[f"biases{at}"]) for at in layers]


def intensities(change: Array, own: Flags, eyes: Flags, mouth: Flags) -> Array:
    """Each of `ACTION_UNITS` (N, 16), from 0 to 5.

    Args:
        change: (N, E) the faces' evidence less their neutral faces'.
        own: (N,) whether the neutral face is the person's own, and not the typical face.
        eyes: (N,) whether the eyes are visible.
        mouth: (N,) whether the mouth is.
    """
    values = np.concatenate(network_inputs(change, own, eyes, mouth), 1)
    *hidden, (weights, biases) = _layers()
    for layer, offsets in hidden:
        values = np.maximum(values @ layer + offsets, 0)
    return np.exp((values @ weights + biases).clip(-20, np.log(5)))
