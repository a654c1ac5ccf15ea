"""What the SVMs learn from: boxes on and off each part, in altered views of marked faces."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.face.crop import Image, cut
from torchtrack.landmarks import MIRROR
from torchtrack.ops.poses import EYE_DISTANCE, invert, level_pose, transform
from torchtrack.parts.boxes import BoxRule, overlap
from torchtrack.parts.classifiers import Likelihood
from torchtrack.parts.features import REACH, View, Viewer
from torchtrack.tracks import PART_NAMES

# How many altered views of the faces the SVMs learn from, by default.
VIEWS = 2000
_SIDE, _EYE_ROW = 192, 80.0
# The boxes on each part in a view, and the boxes out of which its misses are chosen.
HITS, _CANDIDATES = 2, 32
# The standard deviations of a box's x and y in crop pixels, and of its log width and log height.
_HIT_ERROR, _NEAR_ERROR = (0.6, 0.6, 0.02, 0.02), (4.0, 3.0, 0.15, 0.15)
_WIDE_ERROR = (7.0, 7.0, 0.25, 0.3)
# A miss overlaps the true box by less than this IoU.
_MISS_BELOW = 0.75


class Face(NamedTuple):
    """A level crop with the usual eye distance, and the 18 points in it."""

    image: Image
    points: NDArray[np.float32]

    @staticmethod
    def of(image: Image, points: NDArray[np.floating]) -> "Face":
        """The face with these points (18, 2) in a grey or RGB image."""
        marks = torch.tensor(points, dtype=torch.float32)[None]
        pose = level_pose(marks, _SIDE, _EYE_ROW)
        return Face(cut(image, pose[0].numpy(), _SIDE), transform(invert(pose), marks)[0].numpy())


def _warped(face: Face, random: np.random.Generator) -> Face:
    """The face a little rolled, turned, nodded and resized, and perhaps in a mirror."""
    if random.random() < 0.5:
        face = Face(face.image[:, ::-1].copy(), face.points[list(MIRROR)])
        face.points[:, 0] = _SIDE - 1 - face.points[:, 0]
    roll, shear = random.normal(0, [0.13, 0.06])
    zoom = np.exp(random.normal(0, 0.06) + np.array([0, random.normal(0.02, 0.09)]))
    cosine, sine = np.cos(roll), np.sin(roll)
    linear = np.array([[cosine, -sine], [sine, cosine]]) @ np.array([[1, shear], [0, 1]]) * zoom
    # A tilted plane, seen in perspective: one side of a turned face is the narrower.
    matrix = np.eye(3)
    matrix[:2, :2], matrix[2, :2] = linear, random.normal(0, [0.002, 0.001])
    centring = np.array([[1, 0, -_SIDE / 2], [0, 1, -_SIDE / 2], [0, 0, 1]])
    matrix = np.linalg.inv(centring) @ matrix @ centring
    image = cv2.warpPerspective(face.image, matrix, (_SIDE, _SIDE), borderMode=cv2.BORDER_REPLICATE)
    return Face(image, cv2.perspectiveTransform(face.points[None], matrix)[0])  # type: ignore[arg-type]


def _relit(image: Image, random: np.random.Generator) -> Image:
    """The image as another camera might see it under other lamps."""
    light = cv2.resize(
        random.normal(0, random.uniform(0, 0.35), (5, 5)),
        image.shape,
        interpolation=cv2.INTER_CUBIC,
    )
    grey = (image / 255) ** np.exp(random.normal(0, 0.3)) * np.exp(light) * random.uniform(90, 270)
    blur_x, blur_y = 0.3 + random.exponential(0.6, 2)
    grey = cv2.GaussianBlur(grey, (0, 0), blur_x, sigmaY=blur_y)
    return (grey + random.normal(0, random.uniform(0, 3), grey.shape)).clip(0, 255).astype(np.uint8)


def _jittered(
    boxes: Tensor, errors: tuple[float, ...], count: int, random: np.random.Generator
) -> Tensor:
    """Boxes (B, P, count, 4) scattered around boxes (B, P, 4)."""
    noise = torch.from_numpy(random.normal(0, errors, (*boxes.shape[:2], count, 4))).float()
    centres, sizes = boxes[:, :, None].split(2, -1)
    return torch.cat(
        [centres + noise[..., :2].clamp(-REACH, REACH), sizes * noise[..., 2:].exp()], -1
    )


def _clutter(random: np.random.Generator) -> Image:
    """Overlapping shapes, which stand in for whatever else a camera may see."""
    image = np.full((_SIDE, _SIDE), 128, np.uint8)
    for size in np.sort(random.exponential(25, (random.integers(20, 200), 2)), 0)[::-1] + 2:
        shape = (
            random.uniform(0, _SIDE, 2).tolist(),
            size.tolist(),
            random.choice([0, 180]) * random.random(),
        )
        shade = random.uniform(0, 255)
        if random.random() < 0.5:
            cv2.ellipse(image, shape, shade, cv2.FILLED)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(shape).astype(np.int32), shade)
    return image


def draw_examples(
    faces: list[Face], random: np.random.Generator, rival: Likelihood | None
) -> Tensor:
    """Descriptors (F, 7, N, 36) from one view of each face. A part's first `HITS` boxes are on it.

    Given a `rival`, most of the misses are the ones that it likes best out of many.
    """
    views = [_warped(face, random) for face in faces]
    crops = torch.from_numpy(np.stack([_relit(view.image, random) for view in views]))
    clutter = torch.from_numpy(np.stack([_relit(_clutter(random), random) for _ in views]))
    true = BoxRule()(torch.from_numpy(np.stack([view.points for view in views])))
    viewer = Viewer(range(len(PART_NAMES)))

    def misses(
        view: View, around: Tensor, errors: tuple[float, ...], count: int, *, hard: bool = True
    ) -> Tensor:
        boxes = _jittered(around, errors, _CANDIDATES, random)
        merit = rival(view, boxes.mT) if rival and hard else torch.zeros(boxes.shape[:-1])
        merit[overlap(boxes, true[:, :, None])[1] >= _MISS_BELOW] = -torch.inf
        best = merit.argsort(dim=-1, descending=True, stable=True)[..., :count, None]
        return view.describe(boxes.take_along_dim(best, 2).mT)

    view = viewer(crops, true[..., :2])
    examples = [
        view.describe(_jittered(true, _HIT_ERROR, HITS, random).mT),
        misses(view, true, _NEAR_ERROR, 3, hard=False),
        misses(view, true, _WIDE_ERROR, 1),
    ]
    for images in (crops, clutter):
        distance = random.uniform(0.2, 0.9, true.shape[:2]) * EYE_DISTANCE
        away = distance * np.exp(2j * np.pi * random.random(true.shape[:2]))
        elsewhere = true.clone()
        elsewhere[..., :2] += torch.view_as_real(torch.from_numpy(away))
        examples.append(misses(viewer(images, elsewhere[..., :2]), elsewhere, _WIDE_ERROR, 1))
    return torch.cat(examples, 2)
