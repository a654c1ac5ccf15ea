"""Numbers that describe a face, and how it differs from the neutral one."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.landmarks import INDEX, MIRROR, NUM_POINTS, eye_distance

Array = NDArray[np.floating]

# Each pair of points beside its mirror image: the 153 distances merge into 81.
_PAIRS = np.array(
    [
        (pair, image)
        for pair in combinations(range(NUM_POINTS), 2)
        if pair <= (image := tuple(sorted(MIRROR[point] for point in pair)))
    ]
)
NUM_DISTANCES = len(_PAIRS)
# (18, 162): one product gives the vector between the points of each pair, then of each image.
_SPANS = np.subtract(*np.eye(NUM_POINTS, dtype=np.float32)[_PAIRS.T.reshape(2, -1)]).T.copy()


def _column(first: str, second: str) -> int:
    return int(np.equal(sorted((INDEX[first], INDEX[second])), _PAIRS).all(-1).any(-1).argmax())


_EYES = _column("eye_outer_left", "eye_outer_right")
# Each measure is the mean of these distances and their mirror images.
_MEASURES = {
    "brow_height": [
        _column("brow_inner_left", "eye_inner_left"),
        _column("brow_outer_left", "eye_outer_left"),
    ],
    "eye_opening": [_column("lid_upper_left", "lid_lower_left")],
    "mouth_width": [_column("mouth_left", "mouth_right")],
    "mouth_opening": [_column("lip_top", "lip_bottom")],
}
MEASURES = tuple(_MEASURES)

# The points' depths in a typical face, in outer-eye distances, and their say in its pose.
_DEPTH = np.array([31, 31, 7, 7, 0, 0, 8, 8, 9, 9, 24, 24, -8, -8, 36, 33, 18, 18]) / 100
_STEADINESS = np.where(np.arange(NUM_POINTS) <= INDEX["eye_outer_right"], 1.0, 0.15)
# The nostrils, inner brows and upper lip; the outer eye corners and outer brows.
_FRONT, _RIM = [0, 1, 10, 11, 14], [4, 5, 12, 13]


class Faces(NamedTuple):
    """Points (..., 18, 2) and, if there are any, their descriptors (..., 18, 36)."""

    points: Array
    descriptors: Array | None = None

    def at(self, index: int | slice | NDArray[np.integer]) -> "Faces":
        descriptors = None if self.descriptors is None else self.descriptors[index]
        return Faces(self.points[index], descriptors)


def distances(points: Array) -> Array:
    """The 81 distances (..., 81) in pixels, each averaged with its mirror image."""
    centred = points - points[..., :1, :]
    # In torch, since NumPy's product would start a second set of threads to fight with torch's.
    moved = torch.tensor(centred).movedim(-1, 0)
    x, y = (moved @ torch.from_numpy(_SPANS).to(moved.dtype)).numpy()
    lengths = np.sqrt(x * x + y * y)
    return (lengths[..., :NUM_DISTANCES] + lengths[..., NUM_DISTANCES:]) / 2


def proportions(points: Array) -> Array:
    """The 81 distances (..., 81) in percent of the outer-eye distance."""
    lengths = distances(points)
    return 100 * lengths / lengths[..., _EYES, None]


def thesis_features(faces: Faces, neutral: Faces) -> Array:
    """Equation 3.27: the unsigned change (..., 81) of each distance, in pixels."""
    return np.abs(distances(faces.points) - distances(neutral.points))


def _yaw(points: Array) -> Array:
    """How far (...) the front of the face lies to one side of its rim, along the eyes' line."""
    eyes = points[..., INDEX["eye_outer_right"], :] - points[..., INDEX["eye_outer_left"], :]
    offset = points[..., _FRONT, :].mean(-2) - points[..., _RIM, :].mean(-2)
    return 100 * (offset * eyes).sum(-1) / (eyes * eyes).sum(-1)


def geometry_features(faces: Faces, neutral: Faces) -> Array:
    """The signed change of the proportions, and how far the head has turned: (..., 82).

    A turn makes the face look longer. Knowing of it lets a model excuse that, and stay sensitive
    to small movements while the head is still.
    """
    change = proportions(faces.points) - proportions(neutral.points)
    turn = np.abs(_yaw(faces.points) - _yaw(neutral.points))
    return np.concatenate([change, turn[..., None]], -1)


def full_features(faces: Faces, neutral: Faces) -> Array:
    """The geometry features, the descriptors, and their change: (..., 82 + 648 + 648)."""
    assert faces.descriptors is not None
    assert neutral.descriptors is not None
    flat = (*faces.points.shape[:-2], -1)
    appearance = faces.descriptors, faces.descriptors - neutral.descriptors
    blocks = geometry_features(faces, neutral), *(block.reshape(flat) for block in appearance)
    return np.concatenate(blocks, -1)


FEATURES = {"thesis": thesis_features, "geometry": geometry_features, "full": full_features}
NUM_FEATURES = {
    "thesis": NUM_DISTANCES,
    "geometry": NUM_DISTANCES + 1,
    "full": NUM_DISTANCES + 1 + 2 * NUM_POINTS * 36,
}


def measures(points: Array, neutral: Array) -> Array:
    """The change (..., 4) of each of `MEASURES`, in percent of the outer-eye distance."""
    change = proportions(points) - proportions(neutral)
    return np.stack([change[..., columns].mean(-1) for columns in _MEASURES.values()], -1)


def deformation(points: Array, neutral: Array) -> Array:
    """How far points (T, 18, 2) have moved from `neutral` (18, 2), head motion aside.

    It is the root mean square (T,), in percent of the outer-eye distance, of what no affine view
    of the neutral face in 3-D explains.
    """
    shape = (neutral - neutral.mean(0)) / eye_distance(neutral)
    basis = np.column_stack([shape, _DEPTH, np.ones(NUM_POINTS)])
    fit = basis @ np.linalg.pinv(basis * _STEADINESS[:, None]) * _STEADINESS
    residuals = (np.eye(NUM_POINTS) - fit) @ points
    return 100 * np.sqrt((residuals**2).sum((1, 2)) / NUM_POINTS) / eye_distance(points)
