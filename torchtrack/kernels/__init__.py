"""Triton kernels for the places where torch's own CUDA operations are the limit.

Each stands in for a plain function elsewhere, and tests/test_kernels.py holds it to that one.
"""

import warnings

import torch

_LEAST_CAPABILITY = (7, 0)
# Whether the kernels run, for each GPU that has been tried. torch.compile can read a dict.
USABLE: dict[int, bool] = {}


def run_on(device: torch.device) -> bool:
    """Whether the kernels can run on this device. On a GPU where they cannot, warn once.

    The first call for a GPU tries a kernel there, so it must come before a CUDA graph's capture.
    """
    if device.type != "cuda":
        return False
    index = torch.cuda.current_device() if device.index is None else device.index
    if index not in USABLE:
        obstacle = _obstacle(index)
        USABLE[index] = obstacle is None
        if obstacle:
            warnings.warn(
                f"Triton cannot run on cuda:{index} ({obstacle}), so torch's plain operations "
                "are used there, which are slower",
                stacklevel=2,
            )
    return USABLE[index]


def _obstacle(index: int) -> str | None:
    """Why Triton cannot run on that GPU, if it cannot."""
    major, minor = torch.cuda.get_device_capability(index)
    if (major, minor) < _LEAST_CAPABILITY:
        return f"it needs compute capability 7, and this GPU has {major}.{minor}"
    try:
        from torchtrack.kernels.probe import launch

        with torch.cuda.device(index):
            launch(torch.device("cuda", index))
    except Exception as error:  # a missing Triton, C compiler or header each has its own kind
        return f"{type(error).__name__}: {error}".strip().splitlines()[0]
    return None
