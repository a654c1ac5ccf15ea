"""The synthetic pairs of faces, neutral then expressive, behind the pretrained emotion model.

Lengths are in percent of the outer-eye distance.
"""

from functools import cache

import numpy as np

from torchtrack.landmarks import INDEX, MIRROR, NUM_POINTS, POINT_NAMES
from torchtrack.synthetic.faces import (
    ACTIONS,
    Actions,
    Array,
    draw_expressions,
    draw_identities,
    face_model,
    rotate,
)

# Movements that the ICT shapes lack or understate, as (inward, down) for the left side. Its brow
# lowerer, for one, moves the brow a third as far as a real frown does. FACS has no number for the
# last four.
BROW_DROP, BROW_GATHER, LIPS_TIGHTEN, LIPS_PART, LIP_PUSH, LIP_FOLLOW, CORNER_DRIFT, MOUTH_DROP = (
    41, 44, 23, 25, 101, 102, 103, 104,
)  # fmt: skip
MOVEMENTS: dict[int, dict[str, tuple[float, float]]] = {
    BROW_DROP: {"brow_inner_left": (0.3, 5), "brow_outer_left": (0, 1.5),
                "lid_upper_left": (0, 0.8)},
    BROW_GATHER: {"brow_inner_left": (2.5, 0)},
    LIPS_TIGHTEN: {"mouth_left": (3.5, -0.5), "lip_top": (0, 1), "lip_bottom": (0, -2)},
    LIPS_PART: {"lip_top": (0, -1), "lip_bottom": (0, 4)},
    # A raised chin pushes the upper lip up; closed lips follow a wrinkled nose.
    LIP_PUSH: {"lip_top": (0, -3.5), "nostril_left": (0, -0.6), "mouth_left": (0.5, -1)},
    LIP_FOLLOW: {"lip_bottom": (0, -5)},
    # In a blink, trackers let the eye corners follow the lids.
    CORNER_DRIFT: {"eye_outer_left": (0.5, 4), "eye_inner_left": (0, 3), "lid_lower_left": (0, 3)},
    # The jaw drops behind closed lips.
    MOUTH_DROP: {"lip_top": (0, 8), "lip_bottom": (0, 9), "mouth_left": (4, 9),
                 "nostril_left": (0.8, 1)},
}  # fmt: skip

GRIMACE = "grimace"
# Each emotion again, with its common FACS variants and the movements above.
# fmt: off
VARIANTS: dict[str, Actions] = {
    "anger": {4: (.95, 1), BROW_DROP: (.9, 1.2), BROW_GATHER: (.6, 1), 5: (.15, .6), 7: (.75, 1),
              43: (.65, .35), 17: (.85, .6), LIP_PUSH: (.7, .9), 24: (.65, .45),
              LIPS_TIGHTEN: (.6, 1), 18: (.12, .5), 15: (.15, .5), 14: (.15, .6), 9: (.08, .3),
              CORNER_DRIFT: (.25, .4)},
    "disgust": {9: (1, .95), 4: (.7, 1), BROW_DROP: (.75, .9), BROW_GATHER: (.3, .6),
                10: (.3, .7), 6: (.4, 1), 7: (.65, 1), 43: (.8, .45), 17: (.7, .6),
                LIP_FOLLOW: (.55, 1), LIPS_PART: (.15, 1), 16: (.15, .4), 15: (.25, .7),
                LIPS_TIGHTEN: (.3, .6), 24: (.12, .3), CORNER_DRIFT: (.25, .4)},
    "fear": {1: (.85, 1), 2: (.4, .7), 4: (.85, .8), BROW_DROP: (.35, .8), BROW_GATHER: (.4, .8),
             5: (.65, 1), 7: (.25, .7), 20: (1, .9), 16: (.7, .7), LIPS_PART: (.6, 1),
             26: (.45, .22), 12: (.35, .3), 10: (.25, .4), 15: (.2, .5), 17: (.12, .5)},
    "happiness": {12: (1, .95), 6: (.9, 1), 7: (.3, .6), 10: (.45, .4), 16: (.55, .6),
                  LIPS_PART: (.55, 1), 26: (.45, .2), 20: (.4, .4), 43: (.3, .2), 2: (.1, .5)},
    "sadness": {1: (.88, 1), 2: (.25, .5), 4: (.82, .7), BROW_DROP: (.3, .7),
                BROW_GATHER: (.45, .9), 15: (.88, 1), 17: (.96, .8), LIP_PUSH: (.65, 1),
                LIPS_TIGHTEN: (.35, .7), 18: (.1, .4), 24: (.1, .3), 43: (.4, .25)},
    "surprise": {1: (.96, 1.1), 2: (.96, 1.1), 5: (.85, 1.2), 26: (.96, 1), 16: (.3, .6),
                 18: (.35, .5), 22: (.2, .5), 20: (.12, .4)},
    # No emotion, yet not neutral: pursed lips must not pass for the end of a smile.
    GRIMACE: {18: (.7, 1.6), LIPS_TIGHTEN: (.7, 1.5), 17: (.5, 1), LIP_PUSH: (.4, 1), 15: (.35, 1),
              26: (.25, .4), 22: (.2, .6)},
}
SPEECH: Actions = {26: (.6, .22), LIPS_PART: (.6, 1), 16: (.3, .4), 10: (.2, .25), 18: (.3, .5),
                   22: (.2, .4), 20: (.15, .2), 12: (.25, .15), 24: (.15, .15), 2: (.15, .4)}
BLINK: Actions = {43: (1, .95), CORNER_DRIFT: (.5, 1)}
GAZE: Actions = {63: (.25, .8), 64: (.8, 1), CORNER_DRIFT: (.4, .6)}
# What comes with a share of a class's faces, and must not make them look like fear or surprise.
ASIDES: dict[str, list[tuple[float, Actions]]] = {
    "happiness": [(.15, {1: (1, 1), 2: (1, 1), 5: (.5, 1)}), (.12, {26: (1, .5)})],
    "neutral": [(.05, {MOUTH_DROP: (1, 1.3), 18: (.5, 1.2)})],
}
# fmt: on
PLAIN_SHARE = 0.35
STUCK_SHARE = 0.05
LEAST_MOVEMENT = 1.2
# The least and the most of each region's motion that a tracker or landmark network reports.
GAINS = {"nostril": (0.3, 1.1), "brow": (0.6, 1.25), "lid": (0.6, 1.3), "lip mouth": (0.55, 1.15)}
# Each region's point noise, relative to the others.
NOISE = {"nostril": 0.9, "eye": 0.6, "lid": 0.6, "brow": 1.3, "lip": 1.0, "mouth": 1.1}
# The spread of where landmark schemes put a point, for each region.
SCHEME = {"nostril": 1.8, "eye": 0.7, "lid": 0.7, "brow": 3.0, "lip": 1.0, "mouth": 1.0}
REGIONS = [name.split("_")[0] for name in POINT_NAMES]
CAMERA_DISTANCE = 900


def _mirrored(offsets: Array) -> Array:
    return offsets[..., MIRROR, :] * (-1, 1, 1)


@cache
def _shapes() -> dict[int, Array]:
    shapes = dict(face_model().actions)
    for unit, moves in MOVEMENTS.items():
        left = np.zeros((NUM_POINTS, 3))
        for name, move in moves.items():
            left[INDEX[name], :2] = np.divide(move, 1 if name.endswith("left") else 2)
        shapes[unit] = left + _mirrored(left)
    return shapes


def _sometimes(rng: np.random.Generator, chance: float, values: Array) -> Array:
    return (values.T * (rng.random(len(values)) < chance)).T


def _symmetric_noise(rng: np.random.Generator, count: int, spread: dict[str, float]) -> Array:
    noise = rng.standard_normal((count, NUM_POINTS, 3)) * [[spread[name]] for name in REGIONS]
    return (noise + _mirrored(noise)) / np.sqrt(2)


def _fidgets(rng: np.random.Generator, count: int, chances: tuple[float, float, float]) -> Array:
    """Speech, blinks and glances, each with its chance."""
    return np.sum(
        [
            _sometimes(rng, chance, draw_expressions(rng, actions, count, shapes=_shapes()))
            for chance, actions in zip(chances, (SPEECH, BLINK, GAZE), strict=True)
        ],
        axis=0,
    )


def _expressions(rng: np.random.Generator, emotion: str, count: int) -> Array:
    """An emotion's offsets, lopsided, and as a tracker would report them."""
    plain, varied = (
        draw_expressions(rng, table.get(emotion, VARIANTS[GRIMACE]), count, shapes=_shapes())
        for table in (ACTIONS, VARIANTS)
    )
    offsets = np.where(rng.random((count, 1, 1)) < PLAIN_SHARE, plain, varied)
    for regions, limits in GAINS.items():
        offsets[:, np.isin(REGIONS, regions.split())] *= rng.uniform(*limits, (count, 1, 1))
    # Now and then a point, or a pair of them, is left behind.
    stuck = rng.random((count, NUM_POINTS))[:, np.minimum(MIRROR, range(NUM_POINTS))] < STUCK_SHARE
    offsets[stuck] *= rng.uniform(0, 0.5, (stuck.sum(), 1))
    # A face that barely moves would teach the model that stillness can be an emotion.
    size = np.sqrt((offsets[..., :2] ** 2).sum((1, 2), keepdims=True) / NUM_POINTS + 1e-6)
    offsets *= np.maximum(1, LEAST_MOVEMENT / size)
    sides = np.sign(face_model().mean[:, :1].round())
    return offsets * (1 + sides * rng.normal(0, 0.15, (count, 1, 1)))


def _view(rng: np.random.Generator, faces: Array, angles: Array, noise: Array) -> Array:
    """Faces (N, 18, 3) as a camera and a tracker see them: (N, 18, 2)."""
    # Lips and lids meet, but don't pass through each other.
    for upper, lower, least in (
        ("lip_top", "lip_bottom", 7),
        ("lid_upper_left", "lid_lower_left", 1),
        ("lid_upper_right", "lid_lower_right", 1),
    ):
        above, below = faces[:, INDEX[upper], 1], faces[:, INDEX[lower], 1]
        above -= np.maximum(least - (below - above), 0)
    turned = rotate(faces, angles)
    seen = turned[..., :2] / (1 - turned[..., 2:] / CAMERA_DISTANCE)
    errors = rng.standard_normal(seen.shape) * [[NOISE[name]] for name in REGIONS]
    return seen + noise * (errors + 0.5 * _symmetric_noise(rng, len(seen), NOISE)[..., :2])


def draw_pairs(
    rng: np.random.Generator, emotion: str, count: int, *, mean: Array, turned: float
) -> tuple[Array, Array]:
    """People's neutral faces (count, 18, 2), and the same people showing `emotion`.

    Args:
        rng: The source of all chance.
        emotion: One of the six, `neutral` or `GRIMACE`.
        count: How many pairs.
        mean: (18, 2) the mean neutral face, with outer eye corners 100 apart.
        turned: The share whose head turns a long way between the two.
    """
    people = np.column_stack([mean, face_model().mean[:, 2]]) + draw_identities(rng, count)
    people += _symmetric_noise(rng, count, SCHEME)
    # In real nods the eye corners and outer brows shift more than the model's depths explain.
    people[:, [INDEX["eye_inner_left"], INDEX["eye_inner_right"]], 2] += rng.uniform(
        0, 8, (count, 1)
    )
    people[:, [INDEX["brow_outer_left"], INDEX["brow_outer_right"]], 2] += rng.normal(
        0, 6, (count, 1)
    )
    before = people + _fidgets(rng, count, (0.15, 0, 0.1)) / 2 + _fidgets(rng, count, (0, 0.07, 0))
    if emotion == "neutral":
        after = people + _fidgets(rng, count, (0.45, 0.2, 0.3))
    else:
        after = people + _expressions(rng, emotion, count) + _fidgets(rng, count, (0, 0.04, 0.05))
    for share, actions in ASIDES.get(emotion, []):
        after += _sometimes(rng, share, draw_expressions(rng, actions, count, shapes=_shapes()))
    pose = rng.normal(0, 0.08, (count, 3))
    sway = rng.standard_normal((count, 3)) * rng.uniform(0.02, 0.13, (count, 1))
    # Most long turns are to the side; the rest are nods.
    sideways = rng.random((count, 1)) < 0.75
    degrees = np.where(
        sideways,
        rng.uniform((14, 0, 0), (40, 12, 15), (count, 3)),
        rng.uniform((0, 6, 0), (8, 20, 15), (count, 3)),
    )
    turn = _sometimes(rng, turned, np.radians(degrees) * rng.choice((-1, 1), (count, 3)))
    noise = 0.2 + 1.3 * rng.random((count, 1, 1)) ** 2
    # Landmarks are less sure on a turned head.
    turned_noise = noise + np.abs(turn[:, :1, None])
    return _view(rng, before, pose, noise), _view(rng, after, pose + sway + turn, turned_noise)
