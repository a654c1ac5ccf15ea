"""Fit a 3-D face to the 18 tracked points: its pose, and its shape with that pose removed."""

from functools import cache
from typing import NamedTuple

import numpy as np

from torchtrack.landmarks import NUM_POINTS, from_scheme
from torchtrack.measures.rotations import Array, align, rotation_angles, rotation_matrices
from torchtrack.measures.typical import mesh_to_68, typical_face

# (18, 68): a product picks the 18 points out of the 68.
PICK = from_scheme(np.eye(68), "ibug")
# A tracked point's error, in percent of the outer-eye distance.
_POINT_ERROR = 0.7
# Keeps the points of a face in profile from flying off along the line of sight.
_DAMPING = 0.05


class Heads(NamedTuple):
    """N heads.

    Attributes:
        angles: (N, 3) yaw, pitch and roll, in degrees.
        shapes: (N, 68, 3) iBUG's points with the pose removed, in the typical face's units.
    """

    angles: Array
    shapes: Array


class Trust(NamedTuple):
    """How good a first guess at some heads is.

    Attributes:
        turn: Its error in yaw and pitch, in degrees.
        stranger: Whether its shape is the typical face's and not this person's.
        steps: The Gauss-Newton steps that the fit takes from it.
    """

    turn: float
    stranger: bool
    steps: int


FROM_ANCHORS, FROM_NOTHING = Trust(6, False, 2), Trust(40, True, 4)


@cache
def typical_head() -> Heads:
    """The typical face, frontal, as one head."""
    return Heads(np.zeros((1, 3)), mesh_to_68(typical_face().mesh)[None])


def mesh_heads(meshes: Array) -> Heads:
    """The heads in the landmark network's meshes (N, 468, 3), by a rigid fit."""
    typical = typical_face()
    rotations, frontal = align(meshes.astype(float), typical.mesh, typical.rigidity)
    return Heads(rotation_angles(rotations), mesh_to_68(frontal))


@cache
def _precision(stranger: bool) -> Array:
    """The inverse covariance (36, 36) of points around a guess's, whatever their common shift."""
    typical = typical_face()
    covariance = typical.expression + stranger * typical.identity
    shifts = np.tile(np.eye(2), (NUM_POINTS, NUM_POINTS))
    return np.linalg.inv(covariance + _POINT_ERROR**2 * np.eye(2 * NUM_POINTS) + 1e6 * shifts)


@cache
def _steadiness() -> Array:
    """(18,) weights that sum to 1, highest for the points that expressions move least."""
    spread = typical_face().expression.diagonal().reshape(-1, 2).sum(1) + _POINT_ERROR**2
    return spread**-2 / (spread**-2).sum()


def _complex(points: Array) -> Array:
    return points[..., 0] + 1j * points[..., 1]


def _flat(points: Array) -> Array:
    """Complex points (..., P) as x, y, x, y (..., 2P)."""
    return points.view(float)


def _centred(points: Array) -> Array:
    return points - (points @ _steadiness())[:, None]


def _turned(shapes: Array, angles: Array) -> tuple[Array, Array]:
    """Shapes (N, P, 3) turned by yaw and pitch alone, and those rotations."""
    rotations = rotation_matrices(angles * (1, 1, 0))
    return shapes @ rotations.swapaxes(1, 2), rotations


def _similarity(model: Array, seen: Array) -> Array:
    """The factor (N, 1) that scales and rolls centred complex points onto others."""
    weighted = model.conj() * _steadiness()
    return (weighted * seen).sum(1, keepdims=True) / (weighted * model).real.sum(1, keepdims=True)


def fit_angles(guess: Heads, points: Array, trust: Trust) -> Array:
    """The most probable angles (N, 3) of heads that show these points (N, 18, 2).

    It is a generalised least-squares fit: a difference from the guess that an expression would
    explain counts for little.
    """
    seen, shapes = _centred(_complex(points)), PICK @ guess.shapes
    angles = guess.angles.copy()
    prior = np.array([1, 1, 0, 0]) / np.radians(trust.turn) ** 2
    factor = None
    for _ in range(trust.steps):
        turned, rotations = _turned(shapes, angles)
        model = _centred(_complex(turned))
        factor = _similarity(model, seen) if factor is None else factor
        x, y, z = turned.transpose(2, 0, 1)
        axis_x, axis_z = rotations[:, 0, :1], rotations[:, 2, :1]
        # How the points move with yaw, pitch, the log of the size, and roll.
        slopes = _flat(
            np.stack([-z, axis_z * y + 1j * (axis_x * z - axis_z * x), model, 1j * model], 1)
        )
        weighted = slopes @ _precision(trust.stranger)
        pull = weighted @ _flat(seen / factor - model)[..., None]
        pull[:, :2, 0] += prior[:2] * np.radians(guess.angles - angles)[:, :2]
        curvature = weighted @ slopes.swapaxes(1, 2) + np.diag(prior + 1e-6)
        step = np.linalg.solve(curvature, pull)[..., 0].clip(-0.6, 0.6)
        angles[:, :2] += np.degrees(step[:, :2])
        factor = factor * np.exp(_complex(step[:, None, 2:]))
    angles[:, 2] = np.angle(factor[:, 0], deg=True)
    return angles


def fit_shapes(guess: Heads, points: Array) -> tuple[Array, Array]:
    """Bend heads so that, at their yaw and pitch, they show these points (N, 18, 2).

    Returns:
        Their shapes (N, 68, 3), and the 68 points (N, 68, 2) in the coordinates of `points`.
    """
    turned, rotations = _turned(guess.shapes, guess.angles)
    model, seen = _complex(turned), _complex(points)
    own = model @ PICK.T
    own_centre, centre = (own @ _steadiness())[:, None], (seen @ _steadiness())[:, None]
    factor = _similarity(own - own_centre, seen - centre)
    misses = _flat((seen - centre) / factor + own_centre - own)
    moves = (misses[:, None] @ typical_face().follow).reshape(-1, 68, 2)
    shown = (model + _complex(moves) - own_centre) * factor + centre

    # Points are taken to move within the face's plane, which a turn foreshortens.
    plane = rotations[:, :2, :2]
    lift = np.linalg.solve(plane @ plane.swapaxes(1, 2) + _DAMPING * np.eye(2), plane)
    shapes = guess.shapes.copy()
    shapes[..., :2] += moves @ lift * (1 + _DAMPING)
    return shapes, _flat(shown).reshape(-1, 68, 2)


def anchor_heads(meshes: Array, points: Array) -> Heads:
    """The heads in meshes (N, 468, 3), bent to show the points (N, 18, 2) tracked there.

    So points that are marked by another convention than the network's turn no head.
    """
    heads = mesh_heads(meshes)
    return Heads(heads.angles, fit_shapes(heads, points)[0])
