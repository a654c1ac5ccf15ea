"""Fit a 3-D face to the 18 tracked points: its pose, and its shape with that pose removed."""

from functools import cache
from typing import NamedTuple

import numpy as np

from torchtrack.landmarks import INDEX, NUM_POINTS
from torchtrack.measures.rotations import Array, align, rotation_angles, turn_matrices
from torchtrack.measures.typical import MEASURED, lay_out, mesh_to_68, typical_face

_LEFT_EYE, _RIGHT_EYE = INDEX["eye_outer_left"], INDEX["eye_outer_right"]
# A tracked point's error, in percent of the outer-eye distance.
_POINT_ERROR = 0.7
# Keeps the points of a face in profile from flying off along the line of sight.
_DAMPING = 0.05


class Heads(NamedTuple):
    """N heads.

    Attributes:
        turns: (N, 2) yaw and pitch in degrees, in a picture that is turned to make the head level.
        shapes: (N, P, 3) with the pose removed, in the typical face's units: see `lay_out`.
    """

    turns: Array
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


FROM_ANCHORS, FROM_NOTHING = Trust(6, False, 1), Trust(40, True, 4)


def from_eyes(shapes: Array) -> Array:
    """Shapes (N, P, D), measured from midway between their outer eye corners."""
    return shapes - (shapes[:, _LEFT_EYE, None] + shapes[:, _RIGHT_EYE, None]) / 2


@cache
def typical_head(count: int = MEASURED) -> Heads:
    """The typical face, frontal, as one head."""
    return Heads(np.zeros((1, 2)), lay_out(mesh_to_68(typical_face().mesh), count)[None])


def mesh_heads(meshes: Array, count: int = MEASURED) -> Heads:
    """The heads in the landmark network's meshes (N, 468, 3), by a rigid fit."""
    typical = typical_face()
    rotations, scales = align(meshes, typical.mesh, typical.rigidity)
    # The last row is the same however the picture is turned.
    x, y, z = rotations[:, 2].T
    turns = np.column_stack([np.arcsin(x.clip(-1, 1)), np.arctan2(-y, z)])
    shapes = from_eyes(lay_out(mesh_to_68(meshes), count)) @ (rotations / scales[:, None, None])
    return Heads(np.degrees(turns), shapes)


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


def _middle(points: Array) -> Array:
    return points @ _steadiness()[:, None]


def _project(shapes: Array, rotations: Array) -> Array:
    """Turned shapes (N, P, 3) as complex points (N, P)."""
    return (shapes @ rotations[:, :2].swapaxes(1, 2)).view(complex)[..., 0]


def _similarity(model: Array, seen: Array) -> Array:
    """The factor (N, 1) that scales and rolls centred complex points onto others."""
    conjugate = model.conj()
    return _middle(conjugate * seen) / _middle(conjugate * model).real


def fit_turns(guess: Heads, points: Array, trust: Trust) -> Array:
    """The most probable turns (N, 2) of heads that show these points (N, 18, 2).

    It is a generalised least-squares fit: a difference from the guess that an expression would
    explain counts for little.
    """
    seen, shapes = _complex(points), guess.shapes[:, :NUM_POINTS]
    seen, shapes = seen - _middle(seen), shapes - _steadiness()[None] @ shapes
    turns, prior, precision = guess.turns, np.radians(trust.turn) ** -2, _precision(trust.stranger)
    for _ in range(trust.steps):
        rotations = turn_matrices(turns)
        x, y, z = (rotations @ shapes.swapaxes(1, 2)).swapaxes(0, 1)
        model, axis_x, axis_z = x + 1j * y, rotations[:, 0, :1], rotations[:, 2, :1]
        # How the points move with yaw, pitch, the log of the size, and roll.
        nodding = axis_z * y + 1j * (axis_x * z - axis_z * x)
        slopes = _flat(np.stack([-z, nodding, model, 1j * model], 1))
        weighted = (slopes.reshape(-1, len(precision)) @ precision).reshape(slopes.shape)
        pull = weighted @ _flat(seen / _similarity(model, seen) - model)[..., None]
        pull[:, :2, 0] += prior * np.radians(guess.turns - turns)
        curvature = weighted @ slopes.swapaxes(1, 2) + np.diag([prior, prior, 1, 1])
        turns = turns + np.degrees(np.linalg.solve(curvature, pull)[:, :2, 0].clip(-0.6, 0.6))
    return turns


class Placed(NamedTuple):
    """N heads laid over their tracked points.

    Attributes:
        rotations: (N, 3, 3) by their turns alone.
        factor: (N, 1) complex: it scales and rolls a turned head into the frame,
        shift: (N, 1) complex: and this moves it there.
        misses: (N, 36) how far the tracked points lie from a turned head's own.
    """

    rotations: Array
    factor: Array
    shift: Array
    misses: Array

    def angles(self) -> Array:
        """Yaw, pitch and roll (N, 3)."""
        roll = self.factor / abs(self.factor)
        rolled = (self.rotations[:, 0] + 1j * self.rotations[:, 1]) * roll
        return rotation_angles(np.stack([rolled.real, rolled.imag, self.rotations[:, 2]], 1))

    def _lift(self, moves: Array) -> Array:
        """Undo the foreshortening of moves (N, 36), taking them to lie in the face's plane."""
        (a, b), (c, d) = self.rotations[:, :2, :2].transpose(1, 2, 0)
        determinant = a * d - b * c
        gain = determinant * (1 + _DAMPING) / (determinant**2 + _DAMPING)
        inverse = (np.array([[d, -b], [-c, a]]) * gain).T
        return (moves.reshape(-1, NUM_POINTS, 2) @ inverse).reshape(moves.shape)

    def bend(self, count: int, moves: Array | None = None) -> Array:
        """How the frontal shapes (N, count, 2) move to make up for the misses.

        Or, given `moves` (N, 18, 2) of the points in the frame, to show those.
        """
        turned = self.misses if moves is None else _flat(_complex(moves) / self.factor)
        return _follow(self._lift(turned), count)

    def show(self, shapes: Array) -> Array:
        """The heads' shapes in the frame (N, P, 2), bent to pass through the tracked points."""
        turned = _project(shapes, self.rotations) + _complex(_follow(self.misses, shapes.shape[1]))
        return _flat(turned * self.factor + self.shift).reshape(len(shapes), -1, 2)


def _follow(moves: Array, count: int) -> Array:
    return (moves @ typical_face().follow[:, : 2 * count]).reshape(-1, count, 2)


def place(heads: Heads, points: Array) -> Placed:
    """Lay heads over their points (N, 18, 2)."""
    rotations = turn_matrices(heads.turns)
    model, seen = _project(heads.shapes[:, :NUM_POINTS], rotations), _complex(points)
    model_middle, seen_middle = _middle(model), _middle(seen)
    factor = _similarity(model - model_middle, seen - seen_middle)
    shift = seen_middle - factor * model_middle
    return Placed(rotations, factor, shift, _flat((seen - shift) / factor - model))


def anchor_heads(meshes: Array, points: Array, count: int = MEASURED) -> Heads:
    """The heads in meshes (N, 468, 3), bent to show the points (N, 18, 2) tracked there.

    So points that are marked by another convention than the network's turn no head.
    """
    heads = mesh_heads(meshes, count)
    heads.shapes[..., :2] += place(heads, points).bend(count)
    return heads
