"""The numbers that the action units are read from. NaN stands for one that the tracks lack."""

from functools import cache
from pathlib import Path

import numpy as np

from torchtrack.measures.rotations import Array
from torchtrack.measures.typical import turn_terms

LOOKS_PATH = Path(__file__).with_name("looks.npz")

# A place on the face, as iBUG's points on the left and on the right. Its `_x` is the distance
# from the midline, and its `_y` runs down; both are the mean of the two sides.
_PLACES = {
    "brow_inner": ((21,), (22,)),
    "brow_middle": ((19,), (24,)),
    "brow_outer": ((17,), (26,)),
    "eye_inner": ((39,), (42,)),
    "lid_upper": ((37, 38), (43, 44)),
    "lid_lower": ((40, 41), (46, 47)),
    "nose_tip": ((30,), (30,)),
    "nostril": ((32,), (34,)),
    "wing": ((31,), (35,)),
    "lip_top": ((51,), (51,)),
    "gap_top": ((62,), (62,)),
    "gap_bottom": ((66,), (66,)),
    "lip_bottom": ((57,), (57,)),
    "corner": ((48,), (54,)),
    "chin": ((8,), (8,)),
}
# What the 18 points show, and what only the mesh does.
TRACKED = (
    *("brow_inner_x", "brow_inner_y", "brow_outer_y", "eye_inner_y", "lid_upper_y", "lid_lower_y"),
    *("nostril_x", "nostril_y", "lip_top_y", "lip_bottom_y", "corner_x", "corner_y"),
)
MESHED = ("brow_middle_y", "nose_tip_y", "wing_x", "wing_y", "gap_top_y", "gap_bottom_y", "chin_y")
COORDINATES = (*TRACKED, *MESHED)
# How much further the filter's own moves take each tracked place than the network does.
FILTERED = tuple(f"{name}_filter" for name in TRACKED)
# How far each half of the face looks like each emotion's, beyond what its shape would suggest.
# Wrinkles and shadows make these, of which the points show nothing.
HALVES = ("upper", "lower")
LIKENESSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise")
LOOKS = tuple(f"{half}_{emotion}" for half in HALVES for emotion in LIKENESSES)
EVIDENCE = (*COORDINATES, *FILTERED, *LOOKS, "yaw", "pitch")
# One number of each group that may be missing.
GROUPS = [EVIDENCE.index(MESHED[0]), EVIDENCE.index(LOOKS[0])]
UPPER = np.array([name.startswith(("brow", "eye", "lid", "upper")) for name in EVIDENCE])
LOWER = ~UPPER & ~np.isin(EVIDENCE, ("yaw", "pitch"))


def _reader(name: str) -> Array:
    weights = np.zeros((68, 2))
    axis = "xy".index(name[-1])
    for side, sign in zip(_PLACES[name[:-2]], (2 * axis - 1, 1), strict=True):
        weights[side, axis] += sign / len(side) / 2
    return weights.ravel()


_READERS = np.array([_reader(name) for name in COORDINATES]).T


def coordinates(shapes: Array) -> Array:
    """The `COORDINATES` (N, 19) of frontal shapes (N, 68, 2)."""
    return shapes.reshape(len(shapes), -1) @ _READERS


def shape_terms(places: Array, turns: Array) -> Array:
    """What predicts a face's looks (N, 21): its `COORDINATES`, and its turn either way."""
    return np.column_stack([places, turn_terms(turns)[:, 1:3]])


@cache
def _looks_model() -> dict[str, Array]:
    with np.load(LOOKS_PATH) as file:
        return dict(file)


def read_looks(appearance: Array) -> Array:
    """The `LOOKS` (N, 12) by appearance features (N, D), with the shape's part still in them."""
    return appearance @ _looks_model()["of_appearance"] + _looks_model()["offset"]


def gather_evidence(
    shapes: Array, turns: Array, *, meshed: bool, further: Array | None, looks: Array | None
) -> Array:
    """The `EVIDENCE` (N, E) of some faces.

    Args:
        shapes: (N, 68, 2) seen from the front.
        turns: (N, 2) their heads'.
        meshed: Whether the shapes come from a mesh, and not from 18 points alone.
        further: (N, 68, 2) where the filter's own moves would take the shapes, less the shapes.
        looks: (N, 12) from `read_looks`.
    """
    count, places = len(shapes), coordinates(shapes)
    if not meshed:
        places[:, len(TRACKED) :] = np.nan
    filtered = np.zeros_like(places) if further is None else coordinates(further)
    if looks is None:
        looks = np.full((count, len(LOOKS)), np.nan)
    else:
        looks = looks - shape_terms(places, turns) @ _looks_model()["of_shape"]
    return np.column_stack([places, filtered[:, : len(TRACKED)], looks, turns])
