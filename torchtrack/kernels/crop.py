"""`face.crop.cut` for a whole batch, reading frames of any size and layout where they lie."""

import torch
import triton
import triton.language as tl
from torch import Tensor

LAYOUT_WIDTH = 9
_TILE = 16


def layout(frames: Tensor, first: int) -> tuple[int, ...]:
    """The table's row for uint8 frames (T, H, W) or (T, H, W, 3) from number `first`."""
    strides = frames.stride() if frames.ndim == 4 else (*frames.stride(), 0)
    return (frames.data_ptr(), first, *frames.shape[:3], *strides)


@triton.jit
def _grey(at, channel, COLOUR: tl.constexpr):
    """In 256ths of a grey level if from colour."""
    value = tl.load(at).to(tl.int32)
    if COLOUR:
        value *= 77
        value += 150 * tl.load(at + channel).to(tl.int32)
        value += 29 * tl.load(at + 2 * channel).to(tl.int32)
    return value


@triton.jit
def _sample(frame, x, y, block, last_x, last_y, down, across, channel, COLOUR: tl.constexpr):
    """Interpolate between the means of four blocks of pixels."""
    left, top = x.to(tl.int32), y.to(tl.int32)
    upper_left = frame + (top * (block * down) + left * (block * across))
    right = tl.where(left < last_x, block * across, 0)
    lower_left = upper_left + tl.where(top < last_y, block * down, 0)
    a, b, c, d = left * 0, left * 0, left * 0, left * 0
    for j in range(block):
        for i in range(block):
            at = j * down + i * across
            a += _grey(upper_left + at, channel, COLOUR)
            b += _grey(upper_left + right + at, channel, COLOUR)
            c += _grey(lower_left + at, channel, COLOUR)
            d += _grey(lower_left + right + at, channel, COLOUR)
    upper, lower = a + (b - a) * (x - left), c + (d - c) * (x - left)
    return (upper + (lower - upper) * (y - top)) * (1 / (block * block * (256 if COLOUR else 1)))


@triton.jit
def _cut(
    table, poses, numbers, crops, MAX_STRIDE: tl.constexpr, SIZE: tl.constexpr, TILE: tl.constexpr
):
    tiles: tl.constexpr = (SIZE + TILE - 1) // TILE
    clip, tile = tl.program_id(0) // (tiles * tiles), tl.program_id(0) % (tiles * tiles)
    row, pose = table + clip * 9, poses + clip * 6
    within = tl.max_contiguous(tl.arange(0, TILE * TILE), 1)
    u, v = tile % tiles * TILE + within % TILE, tile // tiles * TILE + within // TILE
    grey = tl.zeros([TILE * TILE], tl.float32)
    length = tl.load(row + 2)
    if length > 0:
        height, width = tl.load(row + 3).to(tl.int32), tl.load(row + 4).to(tl.int32)
        number = tl.minimum(tl.maximum(tl.load(numbers + clip) - tl.load(row + 1), 0), length - 1)
        frame = (tl.load(row) + number * tl.load(row + 5)).to(tl.pointer_type(tl.uint8))
        down, across = tl.load(row + 6).to(tl.int32), tl.load(row + 7).to(tl.int32)
        channel = tl.load(row + 8)
        a, c = tl.load(pose), tl.load(pose + 3)
        stride, block = tl.sqrt(a * a + c * c), tl.full([], 1, tl.int32)
        while (stride >= MAX_STRIDE * block) & (2 * block <= tl.minimum(height, width)):
            block *= 2
        last_x, last_y = width // block - 1, height // block - 1
        x = (a * u + tl.load(pose + 1) * v + tl.load(pose + 2) + 0.5) * (1 / block) - 0.5
        y = (c * u + tl.load(pose + 4) * v + tl.load(pose + 5) + 0.5) * (1 / block) - 0.5
        x, y = tl.minimum(tl.maximum(x, 0.0), last_x), tl.minimum(tl.maximum(y, 0.0), last_y)
        if channel != 0:
            grey = _sample(frame, x, y, block, last_x, last_y, down, across, channel, True)
        elif (block == 2) & (across == 1):  # the usual cases, whose loops unroll
            grey = _sample(frame, x, y, 2, last_x, last_y, down, 1, 0, False)
        elif block == 1:
            grey = _sample(frame, x, y, 1, last_x, last_y, down, across, 0, False)
        else:
            grey = _sample(frame, x, y, block, last_x, last_y, down, across, 0, False)
    target = crops + clip.to(tl.int64) * SIZE * SIZE + v * SIZE + u
    tl.store(target, (grey + 0.5).to(tl.uint8), (u < SIZE) & (v < SIZE))


def cut(table: Tensor, pose: Tensor, numbers: Tensor, size: int, max_stride: float) -> Tensor:
    """The crops (B, size, size) of the frames numbered `numbers`; black for a row of zeros."""
    crops = torch.empty(len(pose), size, size, dtype=torch.uint8, device=pose.device)
    grid = (len(pose) * triton.cdiv(size, _TILE) ** 2,)
    _cut[grid](table, pose.contiguous(), numbers, crops, max_stride, size, _TILE, num_warps=2)
    return crops
