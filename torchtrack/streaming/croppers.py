"""Holding each clip's current block of frames, and cutting the batch's crops out of them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtrack.face.crop import Image, cut
from torchtrack.io.reader import on_host
from torchtrack.ops.poses import MAX_STRIDE


class HostCropper:
    """Cuts crops with OpenCV, from frames in host memory."""

    def __init__(self, size: int, device: torch.device) -> None:
        self.size, self.device = size, device
        self._blocks: list[Any] = []
        self._firsts: list[int] = []

    def arrange(self, sources: list[int]) -> None:
        """Make each slot a copy of the old slot that `sources` names; -1 is an empty one."""
        self._blocks = [self._blocks[old] if old >= 0 else None for old in sources]
        self._firsts = [self._firsts[old] if old >= 0 else 0 for old in sources]

    def load(self, slot: int, frames: Any, first: int) -> None:
        """Give a slot the frames from number `first` on, or None to let go of them."""
        is_tensor = isinstance(frames, Tensor) and frames.is_cpu
        self._blocks[slot], self._firsts[slot] = frames.numpy() if is_tensor else frames, first

    def frame(self, slot: int, number: int) -> Image:
        """A slot's frame in host memory."""
        return on_host(self._blocks[slot][number - self._firsts[slot]])

    def cut(self, pose: Tensor, numbers: Tensor, slots: list[int] | None = None) -> Tensor:
        """The crops of these frame numbers, for some slots or for all."""
        crops = np.empty((len(pose), self.size, self.size), np.uint8)
        chosen = range(len(pose)) if slots is None else slots
        for slot, number, matrix, crop in zip(
            chosen, numbers.tolist(), pose.cpu().numpy(), crops, strict=True
        ):
            if self._blocks[slot] is not None:
                cut(self.frame(slot, number), matrix, self.size, crop)
        return torch.from_numpy(crops).to(self.device)

    def synchronise(self) -> None:
        """Make the latest `load`s visible to `cut`."""


class DeviceCropper(HostCropper):
    """Cuts all crops in one kernel, which finds the frames through a table of their addresses."""

    def __init__(self, size: int, device: torch.device) -> None:
        from torchtrack.kernels import crop

        super().__init__(size, device)
        self._kernel = crop
        self._layouts = np.zeros((0, crop.LAYOUT_WIDTH), np.int64)
        self._tables: dict[int, Tensor] = {}
        self._is_stale = False

    def arrange(self, sources: list[int]) -> None:
        super().arrange(sources)
        empty = np.zeros((1, self._layouts.shape[1]), np.int64)
        self._layouts = np.concatenate([self._layouts, empty])[sources]
        self._is_stale = True

    def load(self, slot: int, frames: Any, first: int) -> None:
        if frames is not None:
            frames = upload(frames, self.device)
        super().load(slot, frames, first)
        self._layouts[slot] = 0 if frames is None else self._kernel.layout(frames, first)
        self._is_stale = True

    def synchronise(self) -> None:
        # One table for each batch size, as a CUDA graph keeps its address.
        if self._is_stale:
            layouts = torch.from_numpy(self._layouts)
            if len(layouts) not in self._tables:
                self._tables[len(layouts)] = torch.empty_like(layouts, device=self.device)
            self._tables[len(layouts)].copy_(layouts, non_blocking=True)
            self._is_stale = False

    def cut(self, pose: Tensor, numbers: Tensor, slots: list[int] | None = None) -> Tensor:
        table = self._tables[len(self._layouts)]
        rows = table if slots is None else table[slots]
        return self._kernel.cut(rows, pose, numbers, self.size, MAX_STRIDE)


def upload(frames: Any, device: torch.device) -> Tensor:
    """A block of frames as one tensor on the device, copied through pinned memory."""
    if isinstance(frames, Tensor) and (frames.is_cuda or frames.is_pinned()):
        frames = frames.to(device, non_blocking=True)
        # The kernel has 32 bits for offsets in a frame, and takes a channel stride of 0 for grey.
        is_plain = frames.stride(-1) and frames.stride(0) >= max(frames.stride()[1:])
        return frames if is_plain else frames.contiguous()
    pinned = torch.empty((len(frames), *frames[0].shape), dtype=torch.uint8, pin_memory=True)
    if isinstance(frames, list):
        np.stack(frames, out=pinned.numpy())
    else:
        np.copyto(pinned.numpy(), on_host(frames))
    return pinned.to(device, non_blocking=True)
