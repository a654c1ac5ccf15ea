"""Clips staged from photographs of neutral faces, whose right emotion is known."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.emotion.features import Array
from torchtrack.landmarks import INDEX, eye_distance
from torchtrack.synthetic.faces import ACTIONS, draw_expressions

Frames = NDArray[np.uint8]

_HEIGHT, _WIDTH, _EYES = 360, 480, 90
_MASK_COLOUR = (150, 190, 215)


class Portrait(NamedTuple):
    """A picture (H, W, 3) and its 18 points."""

    image: Frames
    points: Array


def framed(image: Frames, points: Array) -> Portrait:
    """The face in the middle of a small video frame."""
    zoom = _EYES / float(eye_distance(points))
    shift = np.array([_WIDTH, _HEIGHT]) / 2 - zoom * points.mean(0)
    small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return Portrait(_moved(small.astype(np.uint8), *shift), zoom * points + shift)


def _moved(image: Frames, x: float, y: float) -> Frames:
    matrix = np.array([[1, 0, x], [0, 1, y]], float)
    return np.asarray(
        cv2.warpAffine(image, matrix, (_WIDTH, _HEIGHT), borderMode=cv2.BORDER_REPLICATE)
    )


def _slide(image: Frames, way: list[tuple[float, float]], frames: int) -> Frames:
    """The picture moved along a way, whose stops are evenly spaced in time."""
    times, stops = np.linspace(0, len(way) - 1, frames), np.arange(len(way))
    x, y = (np.interp(times, stops, axis) for axis in zip(*way, strict=True))
    return np.stack([_moved(image, *shift) for shift in zip(x, y, strict=True)])


def neutral_scenes(face: Portrait, other: Portrait) -> Iterator[tuple[str, Frames]]:
    """Things that happen to a face that stays neutral, by name."""
    image, points = face
    nose, lip = points[INDEX["nostril_left"], 1], points[INDEX["lip_top"], 1]
    yield "enters from below", _slide(image, [(0, _HEIGHT * 0.75), (0, 0), (0, 0)], 45)
    away = (_WIDTH * 0.7, 0)
    yield "leaves and returns", _slide(image, [(0, 0), (0, 0), away, (0, 0), (0, 0)], 72)
    sunk = (0, _HEIGHT - lip + 8)
    yield "mouth below the frame", _slide(image, [(0, 0), (0, 0), sunk, sunk], 45)
    masked = image.copy()
    outline = [(-62, -14), (0, -26), (62, -14), (55, 45), (0, 78), (-55, 45)]
    cv2.fillPoly(masked, [np.add(outline, (_WIDTH / 2, nose)).astype(np.int32)], _MASK_COLOUR)
    yield "mask put on", np.stack([image] * 15 + [masked] * 24)
    yield "upside down", np.stack([image[::-1, ::-1]] * 10)
    left, top = (points.min(0) - 10).astype(int)
    right, bottom = (points.max(0) + 10).astype(int)
    yield (
        "fills the frame",
        np.stack([cv2.resize(image[top:bottom, left:right], None, fx=2, fy=2)] * 10),
    )
    yield "seat swap", np.stack([image] * 20 + [other.image] * 20)
    alone, partner = _moved(image, 120, 0), _moved(other.image, -120, 0)
    both = np.concatenate([partner[:, : _WIDTH // 2], alone[:, _WIDTH // 2 :]], 1)
    yield "late partner", np.stack([alone] * 15 + [both] * 20)


def posed(face: Portrait, emotion: str, rng: np.random.Generator, frames: int = 16) -> Frames:
    """A grey clip in which the face is warped, with no new wrinkle, into a small expression."""
    [offsets] = draw_expressions(rng, ACTIONS[emotion], 1, strengths=(0.6, 0.9))
    moves = offsets[:, :2] * _EYES / 100
    # Lips are pressed to no less than two thirds of their height, or the warp would fold.
    lips = [INDEX["lip_top"], INDEX["lip_bottom"]]
    excess = -np.diff(face.points[lips, 1] / 3 + moves[lips, 1]).clip(max=0)
    moves[lips, 1] += excess * (-0.5, 0.5)
    targets = face.points + moves

    def closeness(places: Array) -> Array:
        squares = ((places[..., None, :] - targets) ** 2).sum(-1) / _EYES**2
        return np.exp(-squares / 0.08) + 0.3 * np.exp(-squares / 0.01)

    grid = np.stack(np.meshgrid(np.arange(_WIDTH), np.arange(_HEIGHT)), -1).astype(np.float32)
    coarse = closeness(grid[2::4, 2::4]) @ np.linalg.solve(closeness(targets), moves)
    field = cv2.resize(coarse.astype(np.float32), (_WIDTH, _HEIGHT))
    grey = cv2.cvtColor(face.image, cv2.COLOR_RGB2GRAY)
    strengths = np.linspace(-0.2, 1.1, frames).clip(0, 1).tolist()
    maps = (np.moveaxis(grid - strength * field, 2, 0).copy() for strength in strengths)
    clip = np.stack([cv2.remap(grey, x, y, cv2.INTER_CUBIC) for x, y in maps])
    return (clip + rng.normal(0, 1.5, clip.shape)).clip(0, 255).astype(np.uint8)
