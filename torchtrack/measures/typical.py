"""The typical face, and how faces vary. Fitted by experiments/models/fit_typical_face.py."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from torchtrack.landmarks import POINT_NAMES, from_scheme
from torchtrack.measures.rotations import Array

TYPICAL_FACE_PATH = Path(__file__).with_name("typical_face.npz")

# The largest yaw and pitch on which the network's bending was measured, in degrees.
_MOST_TURNED = np.array([50, 25])

# Where the mesh keeps each of iBUG's 68 points. Two indices mean their midpoint.
# fmt: off
_IN_MESH = (
    127, (234, 93), (93, 132), (132, 58), (58, 172), 136, 149, (176, 148), 152,
    (400, 377), 378, 365, (288, 397), (361, 288), (323, 361), (454, 323), 356,
    (70, 46), (63, 53), (105, 52), (66, 65), (107, 55),
    (336, 285), (296, 295), (334, 282), (293, 283), (300, 276),
    168, 197, 5, (4, 1), 98, 97, 2, 326, 327,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, (40, 39), 37, 0, 267, (270, 269), 291, (321, 405), 314, 17, 84, (91, 181),
    78, 82, 13, 312, 308, 317, 14, 87,
)
# fmt: on
_FIRST, _SECOND = np.array([np.broadcast_to(indices, 2) for indices in _IN_MESH]).T

# A shape is the 18 tracked points, then the places that the action units need besides, then all of
# iBUG's points. Measuring leaves those last ones out.
FURTHER = {
    **{"brow_middle_left": 19, "brow_middle_right": 24, "nose_tip": 30, "chin": 8},
    **{"wing_left": 31, "wing_right": 35, "gap_top": 62, "gap_bottom": 66},
}
PLACES = (*POINT_NAMES, *FURTHER)
MEASURED, WHOLE = len(PLACES), len(PLACES) + 68
_LAYOUT = np.concatenate(
    [from_scheme(np.eye(68), "ibug"), np.eye(68)[[*FURTHER.values(), *range(68)]]]
)


def mesh_to_68(meshes: Array) -> Array:
    """iBUG's 68 points (..., 68, D) out of meshes (..., 468, D)."""
    return (meshes[..., _FIRST, :] + meshes[..., _SECOND, :]) / 2


def lay_out(points68: Array, count: int = MEASURED) -> Array:
    """The shapes (..., count, D) of iBUG's points (..., 68, D)."""
    return _LAYOUT[:count] @ points68


def turn_terms(turns: Array) -> Array:
    """Smooth functions (N, 4) of yaw and pitch (N, 2), which are 0 for a frontal head."""
    yaw, pitch = np.sin(np.radians(turns.clip(-_MOST_TURNED, _MOST_TURNED))).T
    return np.array([yaw, yaw * yaw, pitch, yaw * pitch]).T


class TypicalFace(NamedTuple):
    """Lengths are in percent of the outer-eye distance, from midway between those corners.

    Flattened points run x, y, x, y.

    Attributes:
        mesh: (468, 3) the mean neutral face, seen from the front.
        rigidity: (2, 468) each vertex's weight in the head's rotation, and in its size.
        follow: (36, 2 WHOLE) how a shape moves when the 18 points do.
        expression: (36, 36) the covariance of the 18 points in one face's movements.
        identity: (36, 36) their covariance among neutral faces.
        turning: (4, 2 MEASURED) how the network bends a turned face, for each of `turn_terms`.
    """

    mesh: Array
    rigidity: Array
    follow: Array
    expression: Array
    identity: Array
    turning: Array


@cache
def typical_face() -> TypicalFace:
    """The model that ships with the package."""
    with np.load(TYPICAL_FACE_PATH) as file:
        return TypicalFace(*(file[name].astype(float) for name in TypicalFace._fields))
