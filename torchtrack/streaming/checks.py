"""Checking the device and the first points that a user gives."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.landmarks import INDEX, NUM_POINTS

_SMALLEST_EYE_DISTANCE = 8


def choose_device(name: str | torch.device) -> torch.device:
    """The device that `auto`, `cpu`, `cuda` or `cuda:N` stands for."""
    name = str(name)
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    kind, colon, number = name.partition(":")
    if not (name == "auto" or (kind == "cuda" and (number.isdecimal() or not colon))):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N; got {name!r}")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(number or 0) >= count:
        found = f"only {count} CUDA devices" if count else "no CUDA device"
        raise InputError(f"device {name} was asked for, but torch {torch.__version__} sees {found}")
    return torch.device("cuda", int(number) if number else torch.cuda.current_device())


def check_points(points: Any, size: tuple[int, int]) -> NDArray[np.float32]:
    """A first frame's points as an array, if they can be a face in a frame of (height, width)."""
    if isinstance(points, torch.Tensor):
        points = points.detach().cpu()
    try:
        points = np.asarray(points).astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be numbers of shape (18, 2): {error}") from error
    if points.shape != (NUM_POINTS, 2):
        raise InputError(f"points must have shape (18, 2); got {points.shape}")
    x, y = (points.sum(0) / NUM_POINTS).tolist()
    if not np.isfinite(x + y):
        raise InputError("points must be finite; got NaN or infinity")
    if not (0 <= x < size[1] and 0 <= y < size[0]):
        raise InputError(
            f"points must lie in the {size[1]}x{size[0]} frame; their centre is ({x:.0f}, {y:.0f})"
        )
    across = abs(complex(*(points[INDEX["eye_outer_right"]] - points[INDEX["eye_outer_left"]])))
    if across < _SMALLEST_EYE_DISTANCE:
        raise InputError(
            f"points must be in pixels, with the outer eye corners at least "
            f"{_SMALLEST_EYE_DISTANCE} apart; they are {across:.2g} apart"
        )
    return points
