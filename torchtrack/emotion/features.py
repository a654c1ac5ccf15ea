"""Numbers that describe a face, and how it differs from the neutral one."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face.appearance import NUM_FEATURES
from torchtrack.landmarks import INDEX, MIRROR, NUM_POINTS
from torchtrack.ops.hog import HOG_LENGTH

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
LIDS = _column("lid_upper_left", "lid_lower_left")
# The nostrils, inner brows and upper lip; the outer eye corners and outer brows.
_FRONT, _RIM = [0, 1, 10, 11, 14], [4, 5, 12, 13]


class Faces(NamedTuple):
    """What is known of some faces.

    Attributes:
        points: (..., 18, 2) in square pixels.
        pose: (..., 3) yaw, pitch and roll, in degrees.
        descriptors: (..., 18, 36) the HOG around each point.
        appearance: (..., A) as in `Tracks.appearance`.
    """

    points: Array
    pose: Array | None = None
    descriptors: Array | None = None
    appearance: Array | None = None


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


def _skew(points: Array) -> Array:
    """How far (...) the front of the face lies to one side of its rim, along the eyes' line."""
    eyes = points[..., INDEX["eye_outer_right"], :] - points[..., INDEX["eye_outer_left"], :]
    offset = points[..., _FRONT, :].mean(-2) - points[..., _RIM, :].mean(-2)
    return 100 * (offset * eyes).sum(-1) / (eyes * eyes).sum(-1)


def geometry_features(faces: Faces, neutral: Faces) -> Array:
    """The signed change of the proportions, and how far the nose has moved sideways: (..., 82)."""
    change = proportions(faces.points) - proportions(neutral.points)
    turn = np.abs(_skew(faces.points) - _skew(neutral.points))
    return np.concatenate([change, turn[..., None]], -1)


def full_features(faces: Faces, neutral: Faces) -> Array:
    """The geometry features, the descriptors, and their change: (..., 82 + 648 + 648)."""
    assert faces.descriptors is not None
    assert neutral.descriptors is not None
    flat = (*faces.points.shape[:-2], -1)
    appearance = faces.descriptors, faces.descriptors - neutral.descriptors
    blocks = geometry_features(faces, neutral), *(block.reshape(flat) for block in appearance)
    return np.concatenate(blocks, -1)


def motion_features(faces: Faces, neutral: Faces) -> Array:
    """The signed change of the proportions, and the degrees that the head has turned: (..., 82).

    A turn makes the face look longer. Knowing of it lets a model excuse that, and stay sensitive
    to small movements while the head is still.
    """
    assert faces.pose is not None
    assert neutral.pose is not None
    change = proportions(faces.points) - proportions(neutral.points)
    return np.concatenate([change, np.abs(faces.pose - neutral.pose)[..., :1]], -1)


def appearance_features(faces: Faces, neutral: Faces) -> Array:
    """The motion features, the appearance, and its change: (..., 82 + 192 + 192)."""
    assert faces.appearance is not None
    assert neutral.appearance is not None
    change = faces.appearance - neutral.appearance
    return np.concatenate([motion_features(faces, neutral), faces.appearance, change], -1)


class Recipe(NamedTuple):
    """A kind of features. Stored models name theirs, so what one computes never changes.

    Attributes:
        features: Gives them, for some faces and the neutral one.
        blocks: The length of each block of like features.
        needs: The attribute of `Tracks`, and setting of `PointTracker`, that they are read from.
    """

    features: Callable[[Faces, Faces], Array]
    blocks: tuple[int, ...]
    needs: str | None = None


_MOVES, _DESCRIPTORS = NUM_DISTANCES + 1, NUM_POINTS * HOG_LENGTH
FEATURES = {
    "thesis": Recipe(thesis_features, (NUM_DISTANCES,)),
    "geometry": Recipe(geometry_features, (_MOVES,)),
    "full": Recipe(full_features, (_MOVES, _DESCRIPTORS, _DESCRIPTORS), "descriptors"),
    "motion": Recipe(motion_features, (_MOVES,)),
    "appearance": Recipe(appearance_features, (_MOVES, NUM_FEATURES, NUM_FEATURES), "appearance"),
}
