"""Warp the public-domain portrait of Grace Hopper so that its points land exactly where asked.

The warp maps each output pixel to its source by a sum of Gaussians centred on the wanted
positions, weighted so that each of those maps exactly to its point in the portrait.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.landmarks import INDEX
from torchtrack.synthetic.faces import Array

# Model-labelled, by MediaPipe's refined face mesh.
# fmt: off
POINTS = np.array([
    (256.1, 251.9), (278.5, 250.8), (243.1, 192.6), (287.6, 191.6), (204.5, 192.9), (323.1, 187.6),
    (224.0, 196.2), (306.3, 191.6), (219.4, 186.2), (308.4, 182.8), (245.4, 172.6), (282.5, 170.0),
    (189.5, 179.6), (337.5, 173.2), (267.2, 271.7), (267.5, 291.4), (231.9, 280.1), (302.0, 276.6),
])
# fmt: on
_TOP, _BOTTOM, _LEFT, _RIGHT = (
    INDEX[name] for name in ("lip_top", "lip_bottom", "mouth_left", "mouth_right")
)
# Further handles keep the face whole: where the lips meet, the chin, the brows' arches, and an
# outline that stays put.
_SEAM, _CHIN = np.array([267.2, 278.6]), np.array([269.8, 333.1])
_ARCHES = np.array([(213.0, 166.0), (313.0, 160.0)])
_OUTLINE = np.array([(264, 128), (185, 135), (343, 128), (168, 225), (360, 218), (190, 315),
                     (345, 310)])  # fmt: skip
_HANDLES = np.vstack([POINTS, _SEAM, _CHIN, _ARCHES, _OUTLINE])

_ROWS, _COLUMNS = slice(90, 420), slice(120, 410)
_Y, _X = (np.arange(span.start, span.stop, dtype=np.float32) for span in (_ROWS, _COLUMNS))
_SIGMAS, _GAINS = np.array([9.0, 20.0, 45.0]), np.array([0.03, 0.25, 1.0])
# Upper point, lower point, the least gap in pixels, and the distance over which that limit sets in.
_LEAST_GAPS = (
    ("lid_upper_left", "lid_lower_left", 6, 1),
    ("lid_upper_right", "lid_lower_right", 6, 1),
    ("lip_top", "lip_bottom", 13, 2),
)
_MOUTH_COLOUR, _TEETH_COLOUR, _TEETH_HEIGHT = (45, 15, 18), (215, 200, 180), 6


@cache
def load_portrait() -> NDArray[np.uint8]:
    """The RGB portrait (600, 512, 3) from matplotlib's sample data."""
    from matplotlib import cbook, image

    return image.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))


def keep_apart(points: Array) -> Array:
    """Ease lids and lips (..., 18, 2) apart where they come so near that the warp would fold."""
    points = points.copy()
    for upper, lower, least, easing in _LEAST_GAPS:
        above, below = points[..., INDEX[upper], 1], points[..., INDEX[lower], 1]
        push = easing * np.logaddexp(0, (least - (below - above)) / easing)
        above -= 0.6 * push
        below += 0.4 * push
    return points


def _mouth(points: Array, seam: Array, gap: float, x: Array, y: Array) -> tuple[Array, Array]:
    """How far (x, y) lies below the upper lip's edge, and the open mouth's height there."""
    left, right = points[_LEFT], points[_RIGHT]
    edge = np.polyfit([left[0], seam[0], right[0]], [left[1], seam[1], right[1]], 2)
    across = (2 * x - left[0] - right[0]) / (right[0] - left[0])
    depth = y - np.polyval(edge, x).astype(x.dtype)
    return depth, (gap * np.maximum(1 - across**2, 0)).astype(x.dtype)


def _lip_shift(depth: Array, height: Array) -> Array:
    """How far the open mouth pushes down what lies below it. This fades toward the chin."""
    return np.clip(depth, 0, height) * np.exp(-((np.maximum(depth - height, 0) / 35) ** 2))


def _taper(length: int) -> Array:
    """1 over the face, falling smoothly to 0 at the ends of the warped region."""
    ramp = np.minimum(np.minimum(np.arange(length), np.arange(length)[::-1]) / 30, 1)
    return (ramp**2 * (3 - 2 * ramp)).astype(np.float32)


def warp_portrait(portrait: NDArray, points: Array) -> NDArray:
    """The portrait, grey or RGB, with its 18 points moved to `points` (18, 2)."""
    moved = points - POINTS
    parting = moved[_BOTTOM, 1] - moved[_TOP, 1]
    gap = max(parting, 0.0)
    seam = _SEAM + moved[_TOP] + (0, 0.35 * min(parting, 0.0))
    chin = _CHIN + moved[_BOTTOM] * (1, 0.8 if moved[_BOTTOM, 1] > 0 else 0.3)
    inner, outer = INDEX["brow_inner_left"], INDEX["brow_outer_left"]
    arches = _ARCHES + (moved[inner : inner + 2] + moved[outer : outer + 2]) / 2
    targets = np.vstack([points, seam, chin, arches, _OUTLINE])

    offsets = _HANDLES - targets
    offsets[:, 1] += _lip_shift(*_mouth(points, seam, gap, *targets.T))
    squared = ((targets[:, None] - targets) ** 2).sum(-1)
    weights = np.linalg.solve(np.exp(-squared[..., None] / (2 * _SIGMAS**2)) @ _GAINS, offsets)
    # Gaussians are separable, so the field at every pixel is one matrix product for each axis.
    columns, rows = (
        _taper(len(grid))
        * np.exp(-np.minimum((grid - centres[:, None]) ** 2 / (2 * _SIGMAS**2)[:, None, None], 30))
        .reshape(-1, len(grid))
        .astype(np.float32)
        for grid, centres in zip((_X, _Y), targets.T, strict=True)
    )
    scaled = (_GAINS[:, None, None] * weights).reshape(-1, 2).astype(np.float32)
    depth, height = _mouth(points, seam, gap, _X, _Y[:, None])
    source_x = _X + (rows.T * scaled[:, 0]) @ columns
    source_y = _Y[:, None] + (rows.T * scaled[:, 1]) @ columns - _lip_shift(depth, height)
    face = cv2.remap(portrait, source_x, source_y, cv2.INTER_LINEAR)

    inside = np.minimum(np.minimum(depth, height - depth), 1)
    opened = np.nonzero(inside > 0)
    teeth = np.clip(_TEETH_HEIGHT - depth[opened], 0, 1) * np.clip(height[opened[1]] / 6 - 1, 0, 1)
    colour = _MOUTH_COLOUR + teeth[:, None] * np.subtract(_TEETH_COLOUR, _MOUTH_COLOUR)
    if portrait.ndim == 2:
        colour = colour.mean(1, keepdims=True)
    pixels = np.atleast_3d(face)
    pixels[opened] = pixels[opened] + inside[opened][:, None] * (colour - pixels[opened])
    warped = portrait.copy()
    warped[_ROWS, _COLUMNS] = face
    return warped
