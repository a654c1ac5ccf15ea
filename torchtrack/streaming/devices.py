"""Choosing the device."""

import torch

from torchtrack.errors import InputError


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
