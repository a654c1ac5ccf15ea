"""The 18 points, and where other landmark schemes keep them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Point(NamedTuple):
    """A point's name and its indices, from 0, in each scheme. Two indices mean their midpoint."""

    name: str
    ibug: tuple[int, ...]
    mesh: tuple[int, ...]
    imm: tuple[int, ...]


# In the thesis's order: its point 1 is index 0.
POINTS = (
    Point("nostril_left", (32,), (97,), (51,)),
    Point("nostril_right", (34,), (326,), (53,)),
    Point("eye_inner_left", (39,), (133,), (25,)),
    Point("eye_inner_right", (42,), (362,), (17,)),
    Point("eye_outer_left", (36,), (33,), (21,)),
    Point("eye_outer_right", (45,), (263,), (13,)),
    Point("lid_lower_left", (40, 41), (144, 153), (27,)),
    Point("lid_lower_right", (46, 47), (373, 380), (19,)),
    Point("lid_upper_left", (37, 38), (160, 158), (23,)),
    Point("lid_upper_right", (43, 44), (385, 387), (15,)),
    Point("brow_inner_left", (21,), (107, 55), (34,)),
    Point("brow_inner_right", (22,), (336, 285), (29,)),
    Point("brow_outer_left", (17,), (70, 46), (38,)),
    Point("brow_outer_right", (26,), (300, 276), (33,)),
    Point("lip_top", (51,), (0,), (41,)),
    Point("lip_bottom", (57,), (17,), (45,)),
    Point("mouth_left", (48,), (61,), (39,)),
    Point("mouth_right", (54,), (291,), (43,)),
)
POINT_NAMES = tuple(point.name for point in POINTS)
NUM_POINTS = len(POINTS)
INDEX = {name: index for index, name in enumerate(POINT_NAMES)}
# Each point's mirror image. The two lip points are their own.
MIRROR = (1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 14, 15, 17, 16)
# Schemes by their number of points.
SCHEMES = {68: "ibug", 468: "mesh", 478: "mesh", 58: "imm"}


def from_scheme(landmarks: NDArray[np.floating], scheme: str) -> NDArray[np.floating]:
    """The 18 points (..., 18, D) out of `ibug`, `mesh` or `imm` landmarks (..., L, D)."""
    first, last = ([getattr(point, scheme)[end] for point in POINTS] for end in (0, -1))
    return (landmarks[..., first, :] + landmarks[..., last, :]) / 2


def eye_distance(points: NDArray[np.floating]) -> NDArray[np.floating]:
    """The distance (...) between the outer eye corners of points (..., 18, D)."""
    across = points[..., INDEX["eye_outer_right"], :] - points[..., INDEX["eye_outer_left"], :]
    return np.linalg.norm(across, axis=-1)


def as_complex(points: NDArray[np.floating]) -> NDArray[np.complexfloating]:
    """Points (..., D) as x + iy."""
    return points[..., 0] + 1j * points[..., 1]


def widen(points: NDArray[np.floating], aspect: ArrayLike) -> NDArray[np.floating]:
    """Points (..., P, D) in a frame whose width is scaled by `aspect` (...), as a new array.

    >>> widen(np.array([[0.0, 7.0], [9.0, 7.0]]), 2).tolist()
    [[0.5, 7.0], [18.5, 7.0]]
    """
    points, factor = np.array(points), np.asarray(aspect)[..., None]
    points[..., 0] = points[..., 0] * factor + (factor - 1) / 2
    return points
