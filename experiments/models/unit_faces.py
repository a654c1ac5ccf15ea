"""Simulated evidence of faces whose action units are known, for fitting the units' network.

Lengths are in percent of the outer-eye distance; `_x` is outward and `_y` is down.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.models.fit_looks import Looks
from torchtrack.measures import ACTION_UNITS
from torchtrack.measures.evidence import COORDINATES, LIKENESSES, MESHED, TRACKED, coordinates
from torchtrack.measures.posing import typical_head
from torchtrack.measures.rotations import Array
from torchtrack.measures.typical import lay_out

AT = {name: place for place, name in enumerate(COORDINATES)}
Moves = dict[str, float]

# Each movement at its strongest, in its forms: a sum of ICT expressions, or written out where that
# model lacks or understates it. A face shows a random mixture of the forms. The keys are FACS's.
# fmt: off
FORMS: dict[int, list[str | Moves]] = {
    1: ["browInnerUp", {"brow_inner_y": -6.5, "brow_middle_y": -3, "brow_inner_x": -.5}],
    2: ["browOuterUp", {"brow_inner_y": -1.5, "brow_middle_y": -6, "brow_outer_y": -5,
                        "brow_inner_x": 1, "lid_upper_y": -.6}],
    4: ["browDown", {"brow_inner_y": 7, "brow_middle_y": 6, "brow_outer_y": 2.5,
                     "brow_inner_x": -2.5, "lid_upper_y": 1},
        {"brow_inner_y": 4, "brow_middle_y": 4.5, "brow_outer_y": 2, "brow_inner_x": -3.5}],
    5: ["eyeWide", {"lid_upper_y": -3, "lid_lower_y": .6}],
    6: ["cheekRaiser cheekSquint", {"lid_lower_y": -2, "lid_upper_y": 1, "brow_outer_y": 1}],
    7: ["eyeSquint", {"lid_lower_y": -2, "lid_upper_y": 2.5}],
    9: ["noseSneer", {"brow_inner_y": 4.5, "brow_middle_y": 3, "brow_inner_x": -1,
                      "lid_lower_y": -1.5, "lid_upper_y": 1.5, "nostril_y": -3.5, "wing_y": -4.5,
                      "wing_x": 1, "nose_tip_y": -2, "lip_top_y": -6, "gap_top_y": -5.5,
                      "mouth_y": -3}],
    10: ["mouthUpperUp", {"lip_top_y": -7, "gap_top_y": -7, "nostril_y": -1, "wing_y": -2,
                          "wing_x": 1, "mouth_y": -2}],
    12: ["mouthSmile", {"mouth_x": 9, "mouth_y": -9, "lip_top_y": -3.5, "gap_top_y": -5,
                        "gap_bottom_y": -2, "lip_bottom_y": -3.5, "wing_x": 3, "wing_y": -3,
                        "nostril_x": 1.5, "nostril_y": -1.5, "lid_lower_y": -.7}],
    14: ["mouthDimple", {"mouth_x": 4, "mouth_y": -1, "lip_top_y": 1, "lip_bottom_y": -1.5}],
    15: ["mouthFrown", {"mouth_y": 6, "mouth_x": -.5}],
    16: ["mouthLowerDown"],
    17: ["mouthShrugLower", {"lip_bottom_y": -7, "gap_bottom_y": -5, "chin_y": -2, "mouth_y": 0}],
    18: ["mouthPucker", {"mouth_x": -8, "lip_top_y": -2, "lip_bottom_y": 2, "wing_x": -1}],
    20: ["mouthStretch", {"mouth_x": 8, "mouth_y": 3, "gap_bottom_y": 2, "lip_bottom_y": 1,
                          "lip_top_y": 1, "wing_x": 1}],
    22: ["mouthFunnel"],
    23: [{"mouth_x": -5, "lip_top_y": 2, "lip_bottom_y": -3.5},
         {"mouth_x": -2, "lip_top_y": 2.5, "lip_bottom_y": -4.5}],
    24: ["mouthPress", {"lip_top_y": 3, "lip_bottom_y": -5, "mouth_x": 1}],
    25: [{"lip_top_y": -1.5, "gap_top_y": -1.5, "gap_bottom_y": 7, "lip_bottom_y": 7, "mouth_y": 2,
          "chin_y": 2}],
    26: ["jawOpen", {"gap_bottom_y": 36, "lip_bottom_y": 36, "chin_y": 28, "mouth_y": 15,
                     "mouth_x": -4, "lip_top_y": -1, "gap_top_y": -2}],
    45: ["eyeBlink", {"lid_upper_y": 7, "lid_lower_y": -1}],
    63: ["eyeLookUp"],
    64: ["eyeLookDown"],
}
# What faces do: its share of the faces, and for each movement its chance and its strength. The
# emotions follow FACS's prototypes and their common variants.
DISPLAYS: dict[str, tuple[float, dict[int, tuple[float, float]]]] = {
    "anger": (7, {4: (.92, 1), 5: (.15, .6), 6: (.15, .6), 7: (.7, .9), 9: (.07, .3), 10: (.06, .4),
                  14: (.1, .5), 15: (.1, .4), 17: (.8, .7), 18: (.1, .4), 23: (.75, .9),
                  24: (.6, .7), 45: (.3, .25)}),
    "disgust": (7, {4: (.6, .7), 6: (.35, .7), 7: (.6, .9), 9: (.92, 1), 10: (.2, .7),
                    15: (.12, .5), 16: (.1, .5), 17: (.65, .6), 24: (.12, .4), 25: (.2, .7),
                    45: (.4, .3)}),
    "fear": (7, {1: (.88, 1), 2: (.4, .6), 4: (.8, .6), 5: (.65, .9), 6: (.1, .4), 7: (.22, .5),
                 10: (.1, .4), 12: (.1, .3), 16: (.4, .7), 17: (.1, .4), 20: (.92, 1), 25: (.9, .9),
                 26: (.3, .25)}),
    "happiness": (11, {1: (.08, .6), 2: (.08, .6), 6: (.8, .9), 7: (.2, .6), 10: (.15, .4),
                       12: (1, 1), 16: (.2, .6), 25: (.7, 1), 26: (.25, .3)}),
    "sadness": (7, {1: (.88, .9), 2: (.2, .4), 4: (.8, .6), 7: (.06, .5), 15: (.85, .9),
                    17: (.92, .8), 18: (.1, .3), 23: (.1, .5), 24: (.1, .4), 64: (.2, .4)}),
    "surprise": (7, {1: (.96, 1), 2: (.96, 1), 5: (.82, 1), 12: (.06, .4), 16: (.15, .5),
                     18: (.25, .5), 22: (.15, .4), 25: (.9, .5), 26: (.9, 1)}),
    "brow flash": (4, {1: (.95, 1), 2: (.95, 1), 5: (.25, .7), 12: (.2, .5), 25: (.3, .7)}),
    "open mouth": (3, {7: (.2, .6), 10: (.15, .5), 18: (.2, .5), 25: (.9, .5), 26: (1, 1)}),
    "frown": (3, {4: (1, 1), 7: (.4, .8), 25: (.2, .6)}),
    "speech": (9, {1: (.1, .4), 2: (.1, .4), 10: (.15, .25), 12: (.15, .2), 16: (.3, .5),
                   18: (.3, .6), 22: (.2, .4), 24: (.1, .5), 25: (.7, 1), 26: (.6, .3)}),
    "any": (20, dict.fromkeys(FORMS, (0.11, 1))),
    "rest": (22, {}),
}
# fmt: on
# What any face may do besides: blink, look up or down, and now and then anything.
ASIDES = dict.fromkeys(FORMS, (0.025, 0.8)) | {45: (0.07, 1.3), 63: (0.06, 0.7), 64: (0.12, 0.7)}
ASIDES |= {4: (0.08, 0.8), 26: (0.02, 0.3)}
# The share of neutral faces that show some expression after all, and at most how much of it.
IMPURE, IMPURITY = 0.3, 0.45
# The least and the most of each region's movement that reaches the points.
GAINS = {
    "brow": (0.55, 1.1),
    "lid": (0.6, 1.15),
    "no wing": (0.4, 1),
    "lip gap mouth chin": (0.7, 1.1),
}
# On FER+'s angry and sad faces the network all but misses these movements, and the brows' drawing
# together. It reports between this share of them and all; the filter sees more.
FAINT, LEAST_SEEN = (15, 17, 23), 0.2
# The share of the lids' closing by which the outer eye corners drop: 0.4 on FER+'s shut eyes.
CORNER_DROP = (0, 0.6)
# The filter's error, relative to the network's.
DRIFT = 1.0
# The movements that each half's looks may tell of.
SHOWN_IN = {"upper": (1, 2, 4, 5, 6, 7, 9), "lower": (6, 9, 10, 12, 15, 17, 20, 23, 24, 26)}
# The share of the strongest movement at each intensity. FACS's lower levels are the narrower.
LEVELS = (0, 0.12, 0.28, 0.5, 0.75, 1)
# AU25's intensity at some gaps between the lips.
GAPS, PARTED = (0.7, 2.5, 10, 25), (0, 1, 3, 5)
# The shares of faces with their own neutral face, visible eyes, a visible mouth, a mesh, and, of
# those with a mesh, the filter's moves and the looks.
SHARES = (0.78, 0.97, 0.97, 0.8, 0.6, 0.85)


class Sources(NamedTuple):
    """What the simulation draws on.

    Attributes:
        expressions: The ICT model's, as offsets (68, 3).
        people: (P, C) the `COORDINATES` of real neutral faces.
        looks: How real faces look.
    """

    expressions: dict[str, Array]
    people: Array
    looks: Looks


class Examples(NamedTuple):
    """The arguments of `intensities` for N faces, and the right answers (N, 16)."""

    change: Array
    own: NDArray[np.bool_]
    eyes: NDArray[np.bool_]
    mouth: NDArray[np.bool_]
    units: Array


def _among(prefixes: str) -> NDArray[np.bool_]:
    return np.array([name.startswith(tuple(prefixes.split())) for name in COORDINATES])


def _form(form: str | Moves, expressions: dict[str, Array]) -> Array:
    if isinstance(form, dict):
        assert set(form) <= set(COORDINATES)
        return np.array([form.get(name, 0) for name in COORDINATES])
    shapes = [shape for name, shape in expressions.items() if name.split("_")[0] in form.split()]
    return coordinates(lay_out(np.array(shapes)[..., :2])).sum(0)


def _table(units: dict[int, tuple[float, float]]) -> Array:
    """The chance and the strength (2, M) of each of `FORMS`."""
    return np.array([units.get(unit, (0, 0)) for unit in FORMS]).T


def draw_strengths(rng: np.random.Generator, count: int) -> Array:
    """Each of `FORMS` (count, M), from 0 to 1."""

    def draw(chance: Array, strength: Array) -> Array:
        shape = count, len(FORMS)
        return (rng.random(shape) < chance) * strength * rng.uniform(0.35, 1.1, shape)

    shares = np.array([share for share, _ in DISPLAYS.values()], float)
    tables = np.array([_table(units) for _, units in DISPLAYS.values()])
    shown = tables[rng.choice(len(tables), count, p=shares / shares.sum())]
    onset = rng.uniform(0.05, 1.6, (count, 1)).clip(max=1)
    return (onset * draw(*shown.swapaxes(0, 1)) + draw(*_table(ASIDES))).clip(max=1)


def _meet(rng: np.random.Generator, moves: Array, strengths: Array) -> None:
    """Keep lips and lids from passing through each other, and most lips shut unless parted."""
    parting = strengths[:, np.isin(list(FORMS), (16, 22, 25, 26))].any(1)
    sealed = rng.random(len(moves)) < np.where(parting, 0.02, 0.75)
    gap = moves[:, AT["gap_bottom_y"]] - moves[:, AT["gap_top_y"]]
    excess = np.where(sealed, gap, gap.clip(max=0))
    upper = np.where(excess < 0, rng.uniform(0.6, 1, len(gap)), rng.uniform(0, 0.3, len(gap)))
    for names, share in (("lip_top gap_top", upper), ("lip_bottom gap_bottom", upper - 1)):
        moves[:, _among(names)] += (excess * share)[:, None]
    closing = moves[:, AT["lid_upper_y"]] - moves[:, AT["lid_lower_y"]]
    moves[:, AT["lid_upper_y"]] -= (closing - rng.uniform(7, 10, len(gap))).clip(min=0)


def _like(rng: np.random.Generator, real: Array, count: int) -> Array:
    """Normal draws (count, D) with the covariance of `real` (P, D)."""
    return rng.multivariate_normal(np.zeros(real.shape[1]), np.cov(real.T), count, method="eigh")


def _errors(rng: np.random.Generator, people: Array, moves: Array, level: Array) -> Array:
    """What a tracker gets wrong, at some `level` (N, 1). Part of it looks like another person."""
    count, shape = len(moves), typical_head().shapes
    vertical = np.array([name.endswith("y") for name in COORDINATES])
    size = coordinates(shape[..., :2])[0]
    depth = coordinates(shape[..., [2, 2]])[0] * vertical
    # A wrong pitch, height, width and place of the eye corners; then each region as a whole.
    shared = [0.025 * depth, 0.008 * size * vertical, 0.008 * size * ~vertical, 0.5 * vertical]
    shared += [0.4 * _among(names) * vertical for names in ("brow", "lid", "lip gap mouth chin")]
    own = np.where(_among("lid eye"), 0.3, 0.45) * np.where(_among("chin"), 3, 1) * level
    # Now and then a point slips.
    own += (rng.random(own.shape) < 0.06) * np.where(_among("lip gap mouth"), 2, 0.6)
    # No face moves just as the forms do.
    for region in GAINS:
        own[:, _among(region)] += 0.1 * np.abs(moves[:, _among(region)]).mean(1, keepdims=True)
    together = rng.standard_normal((count, len(shared))) @ shared + 0.2 * _like(rng, people, count)
    return own * rng.standard_normal(own.shape) + level * together


def _move(
    rng: np.random.Generator, strengths: Array, expressions: dict[str, Array]
) -> tuple[Array, Array]:
    """The faces' true moves (N, C), and those that the network sees."""
    count = len(strengths)
    true, missed = np.zeros((2, count, len(COORDINATES)))
    for strength, (unit, forms) in zip(strengths.T, FORMS.items(), strict=True):
        shapes = np.array([_form(form, expressions) for form in forms])
        mixed = rng.dirichlet(np.ones(len(forms)), count) @ shapes
        own = strength[:, None] * mixed * rng.normal(1, 0.2, true.shape)
        true += own
        if unit in FAINT:
            missed += own * rng.uniform(0, 1 - LEAST_SEEN, (count, 1)) * _among("mouth")
    missed[:, AT["brow_inner_x"]] = true[:, AT["brow_inner_x"]] * rng.uniform(0.3, 1, count)
    _meet(rng, true, strengths)
    closing = true[:, AT["lid_upper_y"]] - true[:, AT["lid_lower_y"]]
    true[:, AT["eye_outer_y"]] += closing * rng.uniform(*CORNER_DROP, count)
    seen = true - missed
    for names, limits in GAINS.items():
        seen[:, _among(names)] *= rng.uniform(*limits, (count, 1))
    return true, seen


def _intensities(strengths: Array, true: Array) -> Array:
    named = [list(FORMS).index(int(name[2:])) for name in ACTION_UNITS]
    units = np.interp(strengths[:, named], LEVELS, range(6))
    gap = true[:, AT["gap_bottom_y"]] - true[:, AT["gap_top_y"]]
    units[:, ACTION_UNITS.index("AU25")] = np.interp(gap, GAPS, PARTED)
    return units


def _looks_of_movements(looks: Looks) -> Array:
    """(M, 12) the smallest looks of each movement that add up to each emotion's real ones."""
    typical = np.array([_table(DISPLAYS[name][1]).prod(0) for name in LIKENESSES]) * 0.6
    halves = []
    for units, means in zip(SHOWN_IN.values(), np.split(looks.means, 2, 1), strict=True):
        own = typical * np.isin(list(FORMS), units)
        halves.append(own.T @ np.linalg.solve(own @ own.T + 0.03 * np.eye(len(own)), means))
    return np.concatenate(halves, 1)


def draw_examples(rng: np.random.Generator, count: int, sources: Sources) -> Examples:
    """Faces against their neutral ones, as the tracker would report them."""
    own, eyes, mouth, meshed, filtered, pictured = rng.random((6, count)) < np.c_[list(SHARES)]
    strengths, resting = draw_strengths(rng, count), draw_strengths(rng, count)
    resting *= (own * (rng.random(count) < IMPURE) * rng.uniform(0, IMPURITY, count))[:, None]
    now, before = (_move(rng, each, sources.expressions) for each in (strengths, resting))
    true, seen = (one - other for one, other in zip(now, before, strict=True))
    units = _intensities(strengths - resting, true)

    turns = rng.standard_normal((count, 2)) * (25, 12) * rng.random((count, 1)) ** 2
    level = rng.uniform(0.25, 1.3, (count, 1)) + np.abs(turns) @ [[1 / 30], [1 / 20]]
    stranger = ~own[:, None]
    seen += _errors(rng, sources.people, seen, level)
    places = seen + stranger * 1.2 * _like(rng, sources.people, count)
    places[np.ix_(~meshed, np.isin(COORDINATES, MESHED))] = np.nan

    # The filter's moves are drawn toward the network's as time passes, and drift meanwhile.
    further = (true - seen) * rng.uniform(0, 0.9, (count, 1))
    drift = _errors(rng, sources.people, true, DRIFT * level)
    further += drift * np.where(_among("lip mouth"), 1.5, 1)
    further = further[:, : len(TRACKED)] * (meshed & filtered)[:, None]

    looks = (strengths - resting) @ _looks_of_movements(sources.looks)
    looks *= rng.uniform(0.3, 1.4, (count, 2)).repeat(len(LIKENESSES), 1)
    busy = np.abs(strengths - resting).sum(1, keepdims=True)
    spread = np.where(stranger, 1, 0.25 + 0.25 * level + 0.1 * busy)
    looks += spread * _like(rng, sources.looks.residuals, count)
    looks[~(meshed & pictured)] = np.nan
    change = np.column_stack([places, further, looks, turns])
    return Examples(change, own, eyes, mouth, units)
