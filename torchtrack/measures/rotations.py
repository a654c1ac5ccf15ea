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
    radians = np.radians(degrees).T
    (cy, cp, cr), (sy, sp, sr) = np.cos(radians), np.sin(radians)
    across, down = np.array([cy, 0 * cy, sy]), np.array([sy * sp, cp, -cy * sp])
    return np.array([cr * across + sr * down, cr * down - sr * across, [-sy * cp, sp, cy * cp]]).T


def rotation_angles(matrices: Array) -> Array:
    """The inverse of `rotation_matrices`."""
    yaw = np.arctan2(-matrices[..., 0, 2], matrices[..., 2, 2])
    pitch = np.arcsin(matrices[..., 1, 2].clip(-1, 1))
    roll = np.arctan2(matrices[..., 1, 0], matrices[..., 1, 1])
    return np.degrees(np.stack([yaw, pitch, roll], -1))


def align(shapes: Array, reference: Array, weights: Array) -> tuple[Array, Array]:
    """Fit `reference` (P, 3) rigidly to shapes (N, P, 3), by weights (P,) that sum to 1.

    Returns:
        The rotations (N, 3, 3) from the reference to the shapes, and the shapes turned, scaled and
        moved onto the reference.
    """
    centre = weights @ reference
    weighted = (reference - centre) * weights[:, None]
    centred = shapes - (weights @ shapes)[:, None]
    left, spread, right = np.linalg.svd(centred.swapaxes(1, 2) @ weighted)
    handedness = np.linalg.det(left @ right)
    left[:, :, 2] *= handedness[:, None]
    spread[:, 2] *= handedness
    rotations = left @ right
    scales = spread.sum(1) / (weighted * (reference - centre)).sum()
    return rotations, centred @ (rotations / scales[:, None, None]) + centre
