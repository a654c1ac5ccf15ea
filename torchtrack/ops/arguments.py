"""What the operations take in place of float tensors: plain numbers, lists, and any image."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Numbers = Tensor | float | Sequence | np.ndarray

# A floating-point image with no value above this runs from 0 to 1, with room for overshoot.
UNIT_WHITE = 2.0


def as_floats(*values: Numbers, device: torch.device | None = None) -> Sequence[Tensor]:
    """The values as floating-point tensors, on `device` or that of the first tensor among them.

    Those that are such tensors already are returned as they are, and the others as float32.
    """
    if device is None:
        device = next((value.device for value in values if isinstance(value, Tensor)), None)
    return [_as_float(value, device) for value in values]


def _as_float(value: Numbers, device: torch.device | None) -> Tensor:
    if isinstance(value, Tensor):
        return value if value.is_floating_point() else value.float()
    if isinstance(value, int | float):  # filled on the device, which is not waited for
        return torch.full((), value, dtype=torch.float32, device=device)
    return torch.from_numpy(np.array(value, np.float32)).to(device)


def grey_levels(images: Tensor) -> Tensor:
    """Images (..., H, W) as float32 from 0 to 255. Floats that run from 0 to 1 are scaled up.

    >>> grey_levels(torch.tensor([[[0.0, 1.0]], [[0.0, 200.0]]])).tolist()
    [[[0.0, 255.0]], [[0.0, 200.0]]]
    """
    if not images.is_floating_point():
        return images.float()
    images = images.float()
    return images * torch.where(images.amax((-2, -1), keepdim=True) > UNIT_WHITE, 1.0, 255.0)
