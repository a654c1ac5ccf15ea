"""The least kernel. To launch it takes all that Triton needs, such as a C compiler."""

import torch
import triton
import triton.language as tl


@triton.jit
def _mark(flag):
    tl.store(flag, 1)


def launch(device: torch.device) -> int:
    """Run the kernel, and return the 1 that it writes."""
    flag = torch.zeros(1, dtype=torch.int32, device=device)
    _mark[(1,)](flag)
    return int(flag)
