"""Waiting for a GPU without spinning, which would take a core from the video decoders."""

import torch
from torch import Tensor


def await_stream() -> None:
    """Sleep until the current CUDA stream has done its work."""
    done = torch.cuda.Event(blocking=True)
    done.record()
    done.synchronize()


def to_host(tensor: Tensor) -> Tensor:
    """The tensor in host memory."""
    if tensor.is_cuda:
        tensor = tensor.to("cpu", non_blocking=True)
        await_stream()
    return tensor
