"""Random changes that make a few studio portraits look more like frames of real recordings."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face.crop import Image, cut
from torchtrack.landmarks import INDEX, MIRROR, POINT_NAMES
from torchtrack.ops.poses import invert, level_pose, transform

# Lengths are in crop pixels.
_SIDE, _EYE_ROW = 192, 80.0
_GRID = np.arange(_SIDE, dtype=np.float32)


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


def _middle(face: Face, *kinds: str) -> NDArray[np.float32]:
    return face.points[[name.startswith(kinds) for name in POINT_NAMES]].mean(0)


def _remapped(image: Image, rows: NDArray[np.floating]) -> Image:
    """The image with each pixel taken from that row of its own column."""
    x, y = np.broadcast_arrays(_GRID, rows.astype(np.float32))
    return cv2.remap(image, x.copy(), y.copy(), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[return-value]


def _with_moved_eyes(face: Face, random: np.random.Generator) -> Face:
    """The brows raised or lowered, and sometimes the lids closing."""
    brow, upper, lower = (_middle(face, kind)[1] for kind in ("brow", "lid_upper", "lid_lower"))
    lift = random.uniform(-0.4 * (upper - brow), 5)
    closing = random.uniform(0.3, 0.9) * (lower - upper) * (random.random() < 0.3)
    before = np.sort([0, brow - 25, brow, upper, lower, _SIDE])
    after = np.sort([0, brow - 25, brow - lift, upper + closing, lower, _SIDE])
    points = face.points.copy()
    points[:, 1] = np.interp(points[:, 1], before, after)
    return Face(_remapped(face.image, np.interp(_GRID, after, before)[:, None]), points)


def _with_open_mouth(face: Face, random: np.random.Generator) -> Face:
    """The lips parted along their seam, over a dark gap and perhaps teeth."""
    x, seam = _middle(face, "lip")
    half = max(abs(face.points[INDEX["mouth_right"], 0] - x), 1)
    gap, upward = random.uniform(2, 18), random.uniform(0.2, 0.5)
    opening = gap * np.sqrt((1 - ((_GRID - x) / half) ** 2).clip(0)) ** random.uniform(1, 2)
    below = _GRID[:, None] - seam
    inside = below.clip(-upward * opening, (1 - upward) * opening)
    image = _remapped(face.image, _GRID[:, None] - inside)
    is_gap = (below == inside) & (opening > 0)
    image[is_gap] = random.uniform(0.05, 0.4) * face.image[is_gap].mean() if is_gap.any() else 0
    image[is_gap & (below < random.uniform(-3, 5) - upward * gap)] = random.uniform(100, 220)
    points = face.points.copy()
    points[[INDEX["lip_top"], INDEX["lip_bottom"]], 1] += (-upward * gap, (1 - upward) * gap)
    return Face(image, points)


def _with_glasses(face: Face, random: np.random.Generator) -> Face:
    """Two rims, from oval to nearly square, on a bar."""
    drawn, (x, y) = face.image.copy(), _middle(face, "eye")
    size, drop = random.uniform([15, 8], [20, 16]), random.uniform(0, 5)
    shade, width = random.uniform(0, 1) ** 2 * 220, int(random.integers(1, 4))
    circle = np.exp(2j * np.pi * np.arange(32) / 32).view(float).reshape(-1, 2)
    rim = np.sign(circle) * abs(circle) ** random.uniform(0.4, 1) * size
    for side in (-1, 1):
        bars = np.array([[(0, -2), (23 - size[0], -1)], [(23 + size[0], -2), (50, -4)]])
        for line in (rim + np.array([23, drop]), *bars):
            corners = (line * (side, 1) + (x, y)).round().astype(np.int32)
            cv2.polylines(drawn, [corners], True, shade, width, cv2.LINE_AA)
    opacity = random.uniform(0.4, 1)
    return Face((drawn * opacity + face.image * (1 - opacity)).astype(np.uint8), face.points)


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


def altered(face: Face, random: np.random.Generator) -> Face:
    """Another view of the face."""
    for change, chance in (
        (_with_moved_eyes, 0.5),
        (_with_open_mouth, 0.25),
        (_with_glasses, 0.25),
    ):
        face = change(face, random) if random.random() < chance else face
    image, points = _warped(face, random)
    return Face(_relit(image, random), points)


def clutter(random: np.random.Generator) -> Image:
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
    return _relit(image, random)
