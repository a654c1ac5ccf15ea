"""The three window sums of `ops.ncc`, in one pass and without TF32."""

import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _pixel(line, x, column: tl.constexpr, SIDE: tl.constexpr, SIZE: tl.constexpr):
    if column < SIZE:  # inside the lane's first window
        return tl.load(line + column).to(tl.int32) - 128
    else:
        return tl.load(line + column, x + column < SIDE, 128).to(tl.int32) - 128


@triton.jit
def _store(target, plane, wanted, products, sums, squares):
    tl.store(target, products.to(tl.float32), wanted)
    tl.store(target + plane, sums.to(tl.float32), wanted)
    tl.store(target + 2 * plane, squares.to(tl.float32), wanted)


@triton.jit
def _moments(patches, kernels, out, count, SIDE: tl.constexpr, SIZE: tl.constexpr):
    """A lane sums four neighbouring windows, so that each pixel that it loads serves four."""
    cells: tl.constexpr = SIDE - SIZE + 1
    strips: tl.constexpr = (cells + 3) // 4
    patch = tl.program_id(0).to(tl.int64)
    lane = tl.program_id(1) * 64 + tl.arange(0, 64)
    x, y = lane % strips * 4, lane // strips
    line = patches + patch * SIDE * SIDE + tl.minimum(y, cells - 1) * SIDE + x
    kernel = kernels + patch * SIZE * SIZE
    zero = tl.zeros([64], tl.int32)
    dot0, dot1, dot2, dot3 = zero, zero, zero, zero
    # The first window's sums, and what each later one adds to the one before.
    sum0, sum1, sum2, sum3 = zero, zero, zero, zero
    square0, square1, square2, square3 = zero, zero, zero, zero
    for _ in range(SIZE):
        a, b = _pixel(line, x, 0, SIDE, SIZE), _pixel(line, x, 1, SIDE, SIZE)
        c = _pixel(line, x, 2, SIDE, SIZE)
        sum1, sum2, sum3 = sum1 - a, sum2 - b, sum3 - c
        square1, square2, square3 = square1 - a * a, square2 - b * b, square3 - c * c
        for column in tl.static_range(SIZE):
            d, weight = _pixel(line, x, column + 3, SIDE, SIZE), tl.load(kernel + column)
            dot0, dot1 = dot0 + a * weight, dot1 + b * weight
            dot2, dot3 = dot2 + c * weight, dot3 + d * weight
            sum0, square0 = sum0 + a, square0 + a * a
            a, b, c = b, c, d
        sum1, sum2, sum3 = sum1 + a, sum2 + b, sum3 + c
        square1, square2, square3 = square1 + a * a, square2 + b * b, square3 + c * c
        line += SIDE
        kernel += SIZE
    sum1, square1 = sum1 + sum0, square1 + square0
    sum2, square2 = sum2 + sum1, square2 + square1
    target, plane = out + patch * cells * cells + y * cells + x, count * cells * cells
    _store(target, plane, y < cells, dot0, sum0, square0)
    _store(target + 1, plane, (y < cells) & (x + 1 < cells), dot1, sum1, square1)
    _store(target + 2, plane, (y < cells) & (x + 2 < cells), dot2, sum2, square2)
    _store(target + 3, plane, (y < cells) & (x + 3 < cells), dot3, sum3 + sum2, square3 + square2)


def moments(patches: Tensor, kernels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """See `ops.ncc._moments`."""
    count, side, size = len(patches), patches.shape[-1], kernels.shape[-1]
    cells = side - size + 1
    out = kernels.new_empty(3, count, cells, cells)
    grid = (count, triton.cdiv(cells * triton.cdiv(cells, 4), 64))
    _moments[grid](patches.contiguous(), kernels.int(), out, count, side, size, num_warps=1)
    return out[0], out[1], out[2]
