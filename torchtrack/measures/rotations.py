"""Yaw, pitch and roll, and the rotations that they stand for.

The axes are the image's: x to the right, y down, z away from the camera.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.floating]

ANGLES = ("yaw", "pitch", "roll")


def rotation_matrices(degrees: ArrayLike) -> Array:
    """The matrices (..., 3, 3) that turn a frontal head by yaw, pitch and roll (..., 3).

    Yaw and pitch say where the nose points: positive is toward the image's right, and up. Roll is
    about that direction, and positive is clockwise. The matrix is Ry(-yaw) Rx(-pitch) Rz(roll).

    >>> nose = [0, 0, -1]
    >>> (rotation_matrices([90, 0, 0]) @ nose).round().astype(int).tolist()
    [1, 0, 0]
    """
    angles = np.asarray(degrees, float)
    matrices = turn_matrices(angles[..., :2])
    cos, sin = np.cos(np.radians(angles[..., 2:])), np.sin(np.radians(angles[..., 2:]))
    across, down, away = np.moveaxis(matrices, -1, 0)
    return np.stack([cos * across + sin * down, cos * down - sin * across, away], -1)


def turn_matrices(degrees: Array) -> Array:
    """`rotation_matrices` for yaw and pitch (..., 2), with no roll."""
    radians = np.radians(degrees).T
    (cy, cp), (sy, sp) = np.cos(radians), np.sin(radians)
    rows = [[cy, sy * sp, -sy * cp], [0 * cy, cp, sp], [sy, -cy * sp, cy * cp]]
    return np.ascontiguousarray(np.array(rows).T.swapaxes(-1, -2))


def rotation_angles(matrices: Array) -> Array:
    """The inverse of `rotation_matrices`."""
    yaw = np.arctan2(-matrices[..., 0, 2], matrices[..., 2, 2])
    pitch = np.arcsin(matrices[..., 1, 2].clip(-1, 1))
    roll = np.arctan2(matrices[..., 1, 0], matrices[..., 1, 1])
    return np.degrees(np.stack([yaw, pitch, roll], -1))


def align(shapes: Array, reference: Array, weights: Array) -> tuple[Array, Array]:
    """The rotations (N, 3, 3) and scales (N,) that best lay `reference` (P, 3) on shapes (N, P, 3).

    `weights` (2, P) are the points' say in the rotation, and in the scale. Each row sums to 1.
    """
    centred = reference - (weights @ reference)[:, None]
    weighted = centred * weights[..., None]
    products = (np.concatenate(weighted, 1).T @ shapes).swapaxes(1, 2)
    left, _, right = np.linalg.svd(products[..., :3])
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    rotations = left @ right
    return rotations, (rotations * products[..., 3:]).sum((1, 2)) / (weighted[1] * centred[1]).sum()
