from itertools import combinations

import numpy as np
import pytest

from torchtrack.emotion import features
from torchtrack.emotion.features import Faces
from torchtrack.landmarks import MIRROR
from torchtrack.synthetic.faces import face_model, rotate

FACE = face_model().mean[:, :2].astype(float)


def test_distances_merge_with_their_mirror_images():
    points = np.random.default_rng(0).normal(size=(18, 2))
    merged = {}
    for a, b in combinations(range(18), 2):
        key = frozenset({frozenset({a, b}), frozenset({MIRROR[a], MIRROR[b]})})
        merged.setdefault(key, []).append(np.linalg.norm(points[a] - points[b]))
    assert len(merged) == 81
    np.testing.assert_allclose(features.distances(points), [np.mean(v) for v in merged.values()])


@pytest.mark.parametrize("seed", range(5))
def test_geometry_ignores_position_size_roll_and_mirroring(seed):
    rng = np.random.default_rng(seed)
    moved = FACE + rng.normal(0, 3, (18, 2))
    expected = features.geometry_features(Faces(moved), Faces(FACE))
    elsewhere = rotate(np.c_[moved, moved[:, 0]][None], np.array([[0, 0, rng.normal()]]))[0, :, :2]
    elsewhere = (elsewhere * rng.uniform(0.2, 9) + 2000)[list(MIRROR)] * (-1, 1)
    actual = features.geometry_features(Faces(elsewhere), Faces(FACE))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_the_thesis_features_are_unsigned_pixels():
    larger, smaller = (features.thesis_features(Faces(FACE * s), Faces(FACE)) for s in (1.1, 0.9))
    np.testing.assert_allclose(larger, smaller)
    np.testing.assert_allclose(larger, features.distances(FACE) / 10)
