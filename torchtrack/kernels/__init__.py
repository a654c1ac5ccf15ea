"""Triton kernels for the places where torch's own CUDA operations are the limit.

Each stands in for a plain function elsewhere, and tests/test_kernels.py holds it to that one.
"""

from importlib.util import find_spec

import torch

# Triton comes with torch's CUDA builds, except on Windows.
AVAILABLE = find_spec("triton") is not None


def run_on(device: torch.device) -> bool:
    """Whether the kernels can run on this device."""
    return AVAILABLE and device.type == "cuda"
