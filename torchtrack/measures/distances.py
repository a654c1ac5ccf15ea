"""Plain measures of how frontal faces (N, 18, 2) differ from neutral ones."""

from functools import cache

import numpy as np

from torchtrack.landmarks import INDEX, MIRROR, NUM_POINTS, from_scheme
from torchtrack.measures.rotations import Array
from torchtrack.measures.typical import typical_face

# Each measure is the mean of these distances and their mirror images.
_DISTANCES = {
    "brow_height": [("brow_inner_left", "eye_inner_left"), ("brow_outer_left", "eye_outer_left")],
    "eye_opening": [("lid_upper_left", "lid_lower_left")],
    "mouth_width": [("mouth_left", "mouth_right")],
    "mouth_opening": [("lip_top", "lip_bottom")],
}
MEASURES = tuple(_DISTANCES)
OF_EYES = MEASURES[:2]
_PAIRS = np.array(
    [[INDEX[name] for name in pair] for pairs in _DISTANCES.values() for pair in pairs]
)
# (10, 18): a product gives the vector between the points of each pair, then of each mirror image.
_SPANS = np.subtract(*np.eye(NUM_POINTS)[np.concatenate([_PAIRS, np.take(MIRROR, _PAIRS)]).T])
_BOTH_AXES = np.ones(2)
# (10, 4): a product averages each measure's distances.
_MEANS = np.tile(np.eye(len(MEASURES)).repeat([*map(len, _DISTANCES.values())], 0), (2, 1))
_MEANS /= _MEANS.sum(0)
# The points' say in what is left of the head's motion: most for the nostrils and eye corners.
_STEADINESS = np.where(np.arange(NUM_POINTS) <= INDEX["eye_outer_right"], 1.0, 0.15)
# The change of yaw, in degrees, at which a sideways shift of the points counts half.
_DOUBTFUL_TURN = 15


def sizes(points: Array) -> Array:
    """Each of `MEASURES` (N, 4), before the neutral face's is taken away."""
    return np.sqrt(((_SPANS @ points) ** 2) @ _BOTH_AXES) @ _MEANS


@cache
def _beyond_views() -> Array:
    """(18, 18): a product leaves what no affine view of a face in 3-D explains."""
    basis = np.column_stack([from_scheme(typical_face().mesh, "mesh"), np.ones(NUM_POINTS)])
    return np.eye(NUM_POINTS) - basis @ np.linalg.pinv(basis * _STEADINESS[:, None]) * _STEADINESS


def _root_mean_square(moves: Array) -> Array:
    return np.sqrt(np.einsum("npd,npd->n", moves, moves) / NUM_POINTS)


def intensity_and_asymmetry(moves: Array, turn: Array) -> tuple[Array, Array]:
    """The root mean square (N,) of the points' moves, and of how their mirror images' differ.

    `turn` (N,) is the change of yaw. Any error in a point's depth then shifts it and its mirror
    image to one side, so such shifts count for less.
    """
    own = _beyond_views() @ moves
    doubt = turn**2 / (turn**2 + _DOUBTFUL_TURN**2)
    own[..., 0] -= (own[..., 0] + own[:, MIRROR, 0]) * doubt[:, None] / 2
    return _root_mean_square(own), _root_mean_square(own - own[:, MIRROR] * (-1, 1))
