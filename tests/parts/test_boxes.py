import numpy as np
import pytest
import torch

from torchtrack.landmarks import POINT_NAMES, eye_distance
from torchtrack.parts.boxes import BoxRule, from_corner, overlap, to_corner
from torchtrack.parts.layout import is_face
from torchtrack.tracks import PART_NAMES

MEMBERS = {"eye": ("eye", "lid"), "brow": ("brow",), "upper": ("eye", "lid", "brow")}


def test_a_box_is_its_points_grown_by_a_tenth_of_the_eye_distance():
    faces = np.random.default_rng(0).uniform(0, 200, (20, 18, 2))
    for points, boxes in zip(faces, to_corner(BoxRule()(torch.tensor(faces))), strict=True):
        for name, box in zip(PART_NAMES, boxes, strict=True):
            kind, _, side = name.partition("_")
            starts = MEMBERS.get(kind, ("lip", "mouth"))
            own = points[[each.startswith(starts) and each.endswith(side) for each in POINT_NAMES]]
            margin = eye_distance(points) / 10
            np.testing.assert_allclose(
                box, [*own.min(0) - margin, *np.ptp(own, axis=0) + 2 * margin]
            )


def test_overlap_agrees_with_counting_pixels():
    for pair in np.random.default_rng(1).integers(1, 20, (100, 2, 4)):
        found, true = masks = np.zeros((2, 40, 40), bool)
        for mask, (x, y, width, height) in zip(masks, pair, strict=True):
            mask[y : y + height, x : x + width] = True
        shared = (found & true).sum()
        measured = overlap(*from_corner(torch.tensor(pair).double()))
        np.testing.assert_allclose(measured, [shared / true.sum(), shared / (found | true).sum()])


@pytest.mark.parametrize(
    ("centres", "expected"),
    [
        ([(0, 0), (40, 0), (20, 50)], True),
        ([(0, 0), (36, 17), (-3, 54)], True),
        ([(40, 0), (0, 0), (20, 50)], False),
        ([(0, 0), (0, 0), (0, 50)], False),
        ([(0, 0), (40, 0), (20, 25)], False),
        ([(0, 0), (40, 0), (20, 90)], False),
        ([(0, 0), (40, 0), (45, 50)], False),
    ],
)
def test_only_the_layout_of_a_face_passes(centres, expected):
    assert is_face(torch.tensor([centres]).float()).item() is expected
