"""Random faces as 18 points in 3-D: an identity, an emotion's action units, a head pose.

The outer eye corners of the mean face are 100 apart; y points down and z toward the camera.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
# FACS action unit -> (chance that it takes part, strength).
Actions = dict[int, tuple[float, float]]

FACE_MODEL_PATH = Path(__file__).with_name("face_model.npz")

# fmt: off
ACTIONS: dict[str, Actions] = {
    "anger": {4: (.95, 1), 5: (.2, .6), 7: (.7, 1), 17: (.8, .7), 24: (.9, .6), 43: (.4, .2)},
    "disgust": {9: (.95, 1), 4: (.8, 1), 10: (.6, .7), 6: (.4, 1), 7: (.6, 1), 17: (.6, .6),
                43: (.7, .4), 16: (.2, .4)},
    "fear": {1: (.9, 1), 2: (.4, .7), 4: (.8, .8), 5: (.6, 1), 20: (1, 1), 16: (.7, .7),
             26: (.6, .25), 12: (.3, .3)},
    "happiness": {12: (1, 1), 6: (.9, 1), 10: (.6, .5), 16: (.6, .6), 26: (.5, .15), 7: (.3, .6)},
    "sadness": {1: (.9, 1), 4: (.8, .7), 15: (.9, 1), 17: (.9, .8), 43: (.3, .2)},
    "surprise": {1: (1, 1), 2: (1, 1), 5: (.85, 1), 26: (.95, .8)},
}
# fmt: on
EMOTIONS = tuple(ACTIONS)


class FaceModel(NamedTuple):
    """A linear model of the points (18, 3), fitted by experiments/models/fit_face_model.py.

    Attributes:
        mean: The mean neutral face.
        identities: (K, 18, 3) offsets, whose weights are standard normal.
        actions: Each action unit's offset at full strength.
    """

    mean: Array
    identities: Array
    actions: dict[int, Array]


@cache
def face_model() -> FaceModel:
    """The model that ships with the package."""
    with np.load(FACE_MODEL_PATH) as file:
        actions = dict(zip(file["units"].tolist(), file["actions"], strict=True))
        return FaceModel(file["mean"], file["identities"], actions)


def draw_identities(rng: np.random.Generator, count: int) -> Array:
    """Offsets (count, 18, 3) from the mean face."""
    components = face_model().identities
    return np.tensordot(rng.standard_normal((count, len(components))), components, 1)


def draw_expressions(
    rng: np.random.Generator,
    actions: Actions,
    count: int,
    *,
    strengths: tuple[float, float] = (0.35, 1.1),
    shapes: dict[int, Array] | None = None,
) -> Array:
    """Offsets (count, 18, 3): each action unit by its chance, at a random share of its strength.

    `shapes` gives the action units' offsets, in place of the face model's.
    """
    shapes = shapes or face_model().actions
    chance, strength = np.array(list(actions.values())).T
    shape = (count, len(actions))
    weights = (rng.random(shape) < chance) * strength * rng.uniform(*strengths, shape)
    return np.tensordot(weights, np.stack([shapes[unit] for unit in actions]), 1)


def rotate(points: Array, angles: Array) -> Array:
    """Turn points (N, P, 3) about the origin by yaw, then pitch, then roll (N, 3), in radians."""
    turned = np.array(points, dtype=float)
    for angle, (first, second) in zip(angles.T, ((0, 2), (1, 2), (0, 1)), strict=True):
        plane = (turned[..., first] + 1j * turned[..., second]) * np.exp(1j * angle)[:, None]
        turned[..., first], turned[..., second] = plane.real, plane.imag
    return turned
