"""Cutting a batch's crops out of its pictures: on the host, or on a GPU."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from torchtrack import kernels
from torchtrack.face.crop import cut
from torchtrack.io.picture import Picture
from torchtrack.ops.poses import MAX_STRIDE

# A window's side over its first crop's: the room that a face has to move within a segment.
_WINDOW = 3.0
# Windows begin at multiples of this, so that halving one gives the same as halving its frame.
_ALIGNMENT = 32


def cut_crops(pictures: Sequence[Picture], pose: Tensor, size: int) -> Tensor:
    """One crop (B, size, size) of each picture, on the device of `pose` (B, 2, 3)."""
    if kernels.run_on(pose.device) and all(torch.is_tensor(each.pixels) for each in pictures):
        cropper = DeviceCropper(size, len(pose), pose.device)
        cropper.load([[each] for each in pictures], pose)
        return cropper.cut(pose, torch.zeros_like(pose[:, 0, 0], dtype=torch.long))
    crops = np.empty((len(pose), size, size), np.uint8)
    for picture, matrix, crop in zip(pictures, pose.cpu().numpy(), crops, strict=True):
        cut(picture.pixels, matrix, size, crop)
    return torch.from_numpy(crops).to(pose.device, non_blocking=True)


def window(pose: Sequence[Sequence[float]], size: int, frame: tuple[int, int]) -> list[slice]:
    """The rows and the columns of a frame that a segment may need, from its first crop's pose."""
    spans = []
    for (across, down, origin), limit in zip(pose[::-1], frame, strict=True):
        middle = origin + (across + down) * size / 2
        reach = max(abs(complex(across, down)) * size * _WINDOW / 2, _ALIGNMENT)
        first = int(min(max(middle - reach, 0), max(limit - _ALIGNMENT, 0)))
        last = int(max(middle + reach, first + _ALIGNMENT))
        spans.append(slice(first - first % _ALIGNMENT, min(last, limit)))
    return spans


class DeviceCropper:
    """Cuts `count` segments' crops in one kernel, which finds their frames through a table.

    Frames on the device are read where they lie. Of the others, only a window is uploaded.
    """

    def __init__(self, size: int, count: int, device: torch.device) -> None:
        from torchtrack.kernels import crop

        self._kernel, self._size, self._device = crop, size, device
        # A CUDA graph keeps these tensors' addresses.
        self._table = torch.zeros(count, crop.LAYOUT_WIDTH, dtype=torch.long, device=device)
        self._origins = torch.zeros(count, 2, 3, device=device)
        self._frames: list[Tensor] = []

    def load(self, segments: Sequence[Sequence[Picture]], pose: Tensor) -> None:
        """Take each segment's pictures, which are of one size, and its first crop's pose."""
        table, origins = np.zeros(self._table.shape, np.int64), np.zeros(self._origins.shape, "f4")
        self._frames = []
        for row, (pictures, matrix) in enumerate(zip(segments, pose.tolist(), strict=False)):
            frames = [each.pixels for each in pictures]
            if torch.is_tensor(frames[0]):
                table[row] = self._resident(frames)
                continue
            rows, columns = window(matrix, self._size, pictures[0].size)
            origins[row, :, 2] = columns.start, rows.start
            table[row] = self._uploaded([frame[rows, columns] for frame in frames])
        self._table.copy_(torch.from_numpy(table), non_blocking=True)
        self._origins.copy_(torch.from_numpy(origins), non_blocking=True)

    def cut(self, pose: Tensor, steps: Tensor) -> Tensor:
        """The crops of the pictures at `steps` (B,). A segment that is over repeats its last."""
        return self._kernel.cut(self._table, pose - self._origins, steps, self._size, MAX_STRIDE)

    def _resident(self, frames: list[Tensor]) -> tuple[int, ...]:
        gaps = {after.data_ptr() - before.data_ptr() for before, after in pairwise(frames)}
        first = frames[0]
        # The kernel has 32 bits for offsets in a frame, and takes a channel stride of 0 for grey.
        is_plain = first.stride(-1) and max(first.stride()) <= first.numel() * 4
        if len(gaps) > 1 or not is_plain or first.device != self._device:
            return self._kept(torch.stack(frames).to(self._device))
        address, number, _, height, width, _, *strides = self._kernel.layout(first[None], 0)
        return address, number, len(frames), height, width, max(gaps, default=0), *strides

    def _uploaded(self, windows: list[np.ndarray]) -> tuple[int, ...]:
        shape, is_pinned = (len(windows), *windows[0].shape), self._device.type == "cuda"
        staged = torch.empty(shape, dtype=torch.uint8, pin_memory=is_pinned)
        np.stack(windows, out=staged.numpy())
        return self._kept(staged.to(self._device, non_blocking=True))

    def _kept(self, frames: Tensor) -> tuple[int, ...]:
        self._frames.append(frames)
        return self._kernel.layout(frames, 0)
