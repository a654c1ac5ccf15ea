"""A result in the columns of OpenFace 2."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from torchtrack.analysis.tracking import TIME_DECIMALS
from torchtrack.measures import ACTION_UNITS, ANGLES, AU_PRESENT, rotation_matrices

if TYPE_CHECKING:
    from torchtrack.analysis.results import Result

_POSE = ("pose_Rx", "pose_Ry", "pose_Rz")
_POINTS = tuple(f"{axis}_{number}" for axis in "xy" for number in range(68))
DECIMALS = {
    "timestamp": TIME_DECIMALS,
    **dict.fromkeys(_POINTS, 2),
    **{f"{unit}_{kind}": places for unit in ACTION_UNITS for kind, places in (("r", 3), ("c", 0))},
}


def openface_columns(result: "Result") -> dict[str, Any]:
    """Those of OpenFace's columns that are measured here, in its order. NaN where unknown."""
    tracks, movements = result.tracks, result.movements
    pose = openface_angles(np.stack([movements.pose[name] for name in ANGLES], 1))
    units = movements.action_units
    present = {unit: np.heaviside(units[unit] - AU_PRESENT[unit], 1) for unit in ACTION_UNITS}
    return {
        "frame": np.arange(len(tracks)) + result.first_frame + 1,
        "face_id": np.full(len(tracks), result.face or 0),
        "timestamp": tracks.timestamps.numpy(),
        "confidence": tracks.confidence.numpy(),
        "success": tracks.success.numpy().astype(np.int64),
        **dict(zip(_POSE, pose.T, strict=True)),
        **dict(zip(_POINTS, (each for axis in result.points68.T for each in axis), strict=True)),
        **{f"{unit}_r": units[unit] for unit in ACTION_UNITS},
        **{f"{unit}_c": present[unit] for unit in ACTION_UNITS},
    }


def openface_angles(degrees: NDArray[np.floating]) -> NDArray[np.floating]:
    """Yaw, pitch and roll (T, 3) as OpenFace's radians, of which the rotation is Rx Ry Rz."""
    turn = rotation_matrices(degrees)
    x = np.arctan2(-turn[:, 1, 2], turn[:, 2, 2])
    z = np.arctan2(-turn[:, 0, 1], turn[:, 0, 0])
    return np.stack([x, np.arcsin(turn[:, 0, 2].clip(-1, 1)), z], 1)
