"""The numbers that the action units are read from. NaN stands for one that the tracks lack."""

import numpy as np

from torchtrack.measures.rotations import Array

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
EVIDENCE = (*COORDINATES, "yaw", "pitch")
# One number of each group that may be missing.
GROUPS = [EVIDENCE.index(MESHED[0])]
UPPER = np.array([name.startswith(("brow", "eye", "lid")) for name in EVIDENCE])
LOWER = np.array(
    [name.startswith(("no", "wing", "lip", "gap", "corner", "chin")) for name in EVIDENCE]
)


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


def gather_evidence(shapes: Array, turns: Array, meshed: bool, looks: Array | None) -> Array:
    """The `EVIDENCE` (N, E) of frontal shapes (N, 68, 2), their heads' turns and their looks."""
    evidence = np.full((len(shapes), len(EVIDENCE)), np.nan)
    known = len(COORDINATES if meshed else TRACKED)
    evidence[:, :known] = coordinates(shapes)[:, :known]
    evidence[:, -2:] = turns
    return evidence
