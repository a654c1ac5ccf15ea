"""The numbers that the action units are read from. NaN stands for one that the tracks lack."""

from functools import cache
from pathlib import Path

import numpy as np

from torchtrack.measures.rotations import Array
from torchtrack.measures.typical import PLACES, turn_terms

LOOKS_PATH = Path(__file__).with_name("looks.npz")

# Each is one of a shape's `PLACES`, as the mean of the two sides if it has two. Its `_x` is the
# distance from the midline, and its `_y` runs down from the inner eye corners: the network drops
# the outer ones as the lids close. The 18 points show the first, and only the mesh the rest.
TRACKED = (
    *("brow_inner_x", "brow_inner_y", "brow_outer_y", "eye_outer_y", "lid_upper_y", "lid_lower_y"),
    *("nostril_x", "nostril_y", "lip_top_y", "lip_bottom_y", "mouth_x", "mouth_y"),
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


def _reader(coordinate: str) -> Array:
    name, axis = coordinate[:-2], "xy".index(coordinate[-1])
    sides = {name: 1, f"{name}_left": axis - 0.5, f"{name}_right": 0.5}
    weights = [sides.get(place, 0) - axis / 2 * place.startswith("eye_inner") for place in PLACES]
    return np.outer(weights, np.eye(2)[axis]).ravel()


_READERS = np.array([_reader(name) for name in COORDINATES]).T


def coordinates(shapes: Array) -> Array:
    """The `COORDINATES` (N, 19) of frontal shapes (N, P, 2)."""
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
        shapes: (N, P, 2) seen from the front.
        turns: (N, 2) their heads'.
        meshed: Whether the shapes come from a mesh, and not from 18 points alone.
        further: (N, P, 2) where the filter's own moves would take the shapes, less the shapes.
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
