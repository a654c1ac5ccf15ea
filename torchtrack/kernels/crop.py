"""`face.crop.cut` for a whole batch, reading frames of any size and layout where they lie."""

import torch
import triton
import triton.language as tl
from torch import Tensor

LAYOUT_WIDTH = 9
_PIXELS = 512


def layout(frames: Tensor, first: int) -> tuple[int, ...]:
    """A row of the kernel's table, for uint8 frames (T, H, W) or (T, H, W, 3) from number `first`."""
    strides = frames.stride() if frames.ndim == 4 else (*frames.stride(), 0)
    return (frames.data_ptr(), first, *frames.shape[:3], *strides)


@triton.jit
def _grey(at, channel):  # type: ignore[no-untyped-def]
    value = tl.load(at).to(tl.float32)
    if channel != 0:
        green, blue = tl.load(at + channel).to(tl.float32), tl.load(at + 2 * channel).to(tl.float32)
        value = 0.299 * value + 0.587 * green + 0.114 * blue
    return value


@triton.jit
def _cut(
    table, poses, numbers, crops, MAX_STRIDE: tl.constexpr, SIZE: tl.constexpr, PIXELS: tl.constexpr
):  # type: ignore[no-untyped-def]
    clip = tl.program_id(0)
    row, pose = table + clip * 9, poses + clip * 6
    length, height, width = (
        tl.load(row + 2),
        tl.load(row + 3).to(tl.int32),
        tl.load(row + 4).to(tl.int32),
    )
    pixel = tl.program_id(1) * PIXELS + tl.arange(0, PIXELS)
    total = tl.zeros([PIXELS], tl.float32)
    if length > 0:
        number = tl.minimum(tl.maximum(tl.load(numbers + clip) - tl.load(row + 1), 0), length - 1)
        frame = (tl.load(row) + number * tl.load(row + 5)).to(tl.pointer_type(tl.uint8))
        down, across, channel = tl.load(row + 6), tl.load(row + 7), tl.load(row + 8)
        a, c = tl.load(pose), tl.load(pose + 3)
        stride, block = tl.sqrt(a * a + c * c), tl.full([], 1, tl.int32)
        while (stride >= MAX_STRIDE * block) & (2 * block <= tl.minimum(height, width)):
            block *= 2
        u, v = (pixel % SIZE).to(tl.float32), (pixel // SIZE).to(tl.float32)
        x = (a * u + tl.load(pose + 1) * v + tl.load(pose + 2) + 0.5) / block - 0.5
        y = (c * u + tl.load(pose + 4) * v + tl.load(pose + 5) + 0.5) / block - 0.5
        last_x, last_y = width // block - 1, height // block - 1
        x, y = tl.minimum(tl.maximum(x, 0.0), last_x), tl.minimum(tl.maximum(y, 0.0), last_y)
        left, top = x.to(tl.int32), y.to(tl.int32)
        x, y = x - left, y - top
        corner = frame + top * block * down + left * block * across
        right = tl.where(left < last_x, block * across, 0)
        below = tl.where(top < last_y, block * down, 0)
        for j in range(block):
            for i in range(block):
                at = corner + j * down + i * across
                upper = _grey(at, channel) * (1 - x) + _grey(at + right, channel) * x
                lower = (
                    _grey(at + below, channel) * (1 - x) + _grey(at + below + right, channel) * x
                )
                total += upper * (1 - y) + lower * y
        total = total / (block * block) + 0.5
    tl.store(
        crops + clip.to(tl.int64) * SIZE * SIZE + pixel, total.to(tl.uint8), pixel < SIZE * SIZE
    )


def cut(table: Tensor, pose: Tensor, numbers: Tensor, size: int, max_stride: float) -> Tensor:
    """The crops (B, size, size) of the frames numbered `numbers`; black for a row of zeros."""
    crops = torch.empty(len(pose), size, size, dtype=torch.uint8, device=pose.device)
    grid = (len(pose), triton.cdiv(size * size, _PIXELS))
    _cut[grid](table, pose.contiguous(), numbers, crops, max_stride, size, _PIXELS)
    return crops
