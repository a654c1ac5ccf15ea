"""The three window sums of `ops.ncc`, in one pass and without TF32."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _moments(
    patches, kernels, out, count, SIDE: tl.constexpr, SIZE: tl.constexpr, LANES: tl.constexpr
):
    cells: tl.constexpr = SIDE - SIZE + 1
    patch = tl.program_id(0).to(tl.int64)
    cell = tl.program_id(1) * LANES + tl.arange(0, LANES)
    inside = tl.minimum(cell, cells * cells - 1)
    window = patches + patch * SIDE * SIDE + inside // cells * SIDE + inside % cells
    kernel = kernels + patch * SIZE * SIZE
    products = tl.zeros([LANES], tl.int32)
    sums = tl.zeros([LANES], tl.int32)
    squares = tl.zeros([LANES], tl.int32)
    for row in range(SIZE):
        for column in tl.static_range(SIZE):
            pixel = tl.load(window + row * SIDE + column).to(tl.int32)
            products += pixel * tl.load(kernel + row * SIZE + column)
            sums += pixel
            squares += pixel * pixel
    # As if 128 had been taken from every pixel, but for the products: see `moments`.
    squares += 128 * 128 * SIZE * SIZE - 256 * sums
    sums -= 128 * SIZE * SIZE
    target, wanted = out + patch * cells * cells + cell, cell < cells * cells
    tl.store(target, products.to(tl.float32), wanted)
    tl.store(target + count * cells * cells, sums.to(tl.float32), wanted)
    tl.store(target + 2 * count * cells * cells, squares.to(tl.float32), wanted)


def moments(patches: Tensor, kernels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """See `ops.ncc._moments`."""
    count, side, size = len(patches), patches.shape[-1], kernels.shape[-1]
    cells = side - size + 1
    out = kernels.new_empty(3, count, cells, cells)
    grid = (count, triton.cdiv(cells * cells, 64))
    _moments[grid](
        patches.contiguous(), kernels.to(torch.int32), out, count, side, size, 64, num_warps=1
    )
    return out[0] - 128 * kernels.sum((1, 2), keepdim=True), out[1], out[2]
