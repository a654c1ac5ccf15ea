"""The first frame's points that a user gives: checking them, and tying them to the mesh."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.face.finder import MEAN_FACE, Face, Points
from torchtrack.landmarks import (
    INDEX,
    MIRROR,
    NUM_POINTS,
    SCHEMES,
    as_complex,
    eye_distance,
    from_scheme,
)

MAX_POINTS = 1000
_SMALLEST_EYE_DISTANCE = 8
# Points lie on a face if they are this near to the network's, on average, in its eye distances;
# and a likely cause of their lying elsewhere must bring them this near.
_ON_FACE, _EXPLAINED = 0.3, 0.15
# The least eye distance, in pixels, supposed for a face of which only a few points are known.
_SUPPOSED_EYE_DISTANCE = 48


def check_points(points: Any, size: tuple[int, int], *, own: bool = False) -> NDArray[np.float32]:
    """A first frame's points as an array, if they can be on a face in a frame of (height, width).

    They are the 18, or with `own` any other number.
    """
    if isinstance(points, torch.Tensor):
        points = points.detach().cpu()
    expected = f"(18, 2), or (P, 2) for up to {MAX_POINTS:,} of your own" if own else "(18, 2)"
    try:
        points = np.asarray(points).astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be numbers of shape {expected}: {error}") from error
    counts = range(1, MAX_POINTS + 1) if own else [NUM_POINTS]
    if points.shape[1:] != (2,) or len(points) not in counts:
        raise InputError(f"points must have shape {expected}; got {points.shape}")
    x, y = points.mean(0).tolist()
    if not np.isfinite(x + y):
        raise InputError("points must be finite; got NaN or infinity")
    is_18 = len(points) == NUM_POINTS
    if is_18 and (across := eye_distance(points)) < _SMALLEST_EYE_DISTANCE:
        raise InputError(
            f"points must be in pixels, with the outer eye corners at least "
            f"{_SMALLEST_EYE_DISTANCE} apart; they are {across:.2g} apart"
        )
    if not is_18 and abs(points).max() <= 1:
        raise InputError("points must be in pixels; these all lie between -1 and 1")
    if is_18 and _is_mirrored(points):
        raise InputError(_mirrored_cause(points))
    if not (0 <= x < size[1] and 0 <= y < size[0]):
        raise InputError(
            f"points must lie in the {size[1]}x{size[0]} frame; their centre is "
            f"({x:.0f}, {y:.0f}), so they may have been marked at another resolution"
        )
    return points


def _is_mirrored(points: Points) -> bool:
    """Whether the mouth lies on the wrong side of the line from the left eye to the right."""
    left, right, lip = as_complex(points)[
        [INDEX["eye_outer_left"], INDEX["eye_outer_right"], INDEX["lip_top"]]
    ]
    return bool(((lip - left) / (right - left)).imag < 0)


def _mirrored_cause(points: Points) -> str:
    x, y = points[INDEX["eye_outer_right"]] - points[INDEX["eye_outer_left"]]
    if abs(y) > abs(x):
        return "the points' x and y seem to be swapped; each must be (x, y)"
    if x < 0:
        return "left and right are swapped; they must be the image's"
    return "the points are upside down; y must count down from the top of the frame"


def supposed_face(points: Points) -> Face:
    """The face that given points imply, without a network. Own points follow its 18."""
    if len(points) == NUM_POINTS:
        return Face.around(points)
    if len(points) in SCHEMES and not _is_mirrored(from_scheme(points, SCHEMES[len(points)])):
        standard = from_scheme(points, SCHEMES[len(points)])
    else:
        low, high = points.min(0), points.max(0)
        across = max(float((high - low).max()) * 0.7, _SUPPOSED_EYE_DISTANCE)
        mean = MEAN_FACE - MEAN_FACE.mean(0)
        standard = mean * (across / eye_distance(mean)) + (low + high) / 2
    return Face.around(np.concatenate([standard, points], dtype=np.float32))


def _counterparts(points: Points, face: Face) -> NDArray[np.integer]:
    """The vertex of the mesh that is nearest to each point."""
    assert face.mesh is not None
    return abs(as_complex(points)[:, None] - as_complex(face.mesh)).argmin(1)


def _gap(points: Points, face: Face) -> float:
    """How far the points lie from the face, on average, in eye distances."""
    assert face.mesh is not None
    is_18 = len(points) == NUM_POINTS
    theirs = face.points if is_18 else face.mesh[_counterparts(points, face), :2]
    return float(np.linalg.norm(points - theirs, axis=1).mean() / eye_distance(face.points))


def face_under(points: Points, faces: Sequence[Face]) -> Face | None:
    """The face that the points lie on, if any."""
    nearest = min(faces, key=lambda face: _gap(points, face), default=None)
    return nearest if nearest and _gap(points, nearest) < _ON_FACE else None


def refuse_misplaced(points: Points, faces: Sequence[Face], size: tuple[int, int]) -> None:
    """Raise `InputError` if a usual slip explains why the 18 points lie on none of the faces."""
    for face in faces if len(points) == NUM_POINTS else ():
        flipped = (points * [-1, 1] + [size[1] - 1, 0])[list(MIRROR)]
        if _gap(flipped, face) < _EXPLAINED:
            raise InputError("the points are not on the face: they seem to be marked in a mirror")
        scale = (points * face.points).sum(0) / (points * points).sum(0)
        if _gap(points * scale, face) < _EXPLAINED:
            width, height = np.rint(size[::-1] / scale).astype(int)
            raise InputError(
                f"the points are not on the face: they seem to be marked at another resolution, "
                f"about {width}x{height}, but the frame is {size[1]}x{size[0]}"
            )


class Marking:
    """A user's own placing of points on a face, which every later anchor keeps."""

    def __init__(self, points: Points, face: Face) -> None:
        is_18 = len(points) == NUM_POINTS
        self._vertices = np.empty(0, int) if is_18 else _counterparts(points, face)
        wanted = points if is_18 else np.concatenate([face.points, points])
        self._offsets = as_complex(wanted - self._unmarked(face)) / face.region.axis

    def points(self, face: Face) -> Points:
        """The 18 points of a face, and after them any own ones."""
        offsets = self._offsets * face.region.axis
        return self._unmarked(face) + np.stack([offsets.real, offsets.imag], 1, dtype=np.float32)

    def _unmarked(self, face: Face) -> Points:
        assert face.mesh is not None
        return np.concatenate([face.points, face.mesh[self._vertices, :2]])
