"""`ops.solve.solve_positive` by Gauss-Jordan elimination, one system to a thread block."""

import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _solve(shared, blocks, right, out, SIZE: tl.constexpr, PADDED: tl.constexpr):
    clip = tl.program_id(0)
    index = tl.arange(0, PADDED)
    rows, columns = index[:, None], index[None, :]
    inside = (rows < SIZE) & (columns < SIZE)
    system = tl.load(shared + rows * SIZE + columns, inside, 0.0).to(tl.float32)
    own = blocks + clip * 2 * SIZE + rows * 2 + columns % 2
    system += tl.load(own, inside & (rows // 2 == columns // 2), 0.0)
    values = tl.load(right + clip * SIZE + index, index < SIZE, 0.0).to(tl.float32)
    for pivot in range(SIZE):
        column = tl.sum(tl.where(columns == pivot, system, 0.0), 1)
        line = tl.sum(tl.where(rows == pivot, system, 0.0), 0)
        scale = 1 / tl.sum(tl.where(index == pivot, column, 0.0))
        factors = tl.where(index == pivot, 1 - scale, column * scale)
        system -= factors[:, None] * line[None, :]
        values -= factors * tl.sum(tl.where(index == pivot, values, 0.0))
    tl.store(out + clip * SIZE + index, values, index < SIZE)


def solve_positive(shared: Tensor, blocks: Tensor, right: Tensor) -> Tensor:
    """See `ops.solve.solve_positive`."""
    out = blocks.new_empty(right.shape)
    size = right.shape[1]
    _solve[(len(right),)](
        shared.contiguous(),
        blocks.contiguous(),
        right.contiguous(),
        out,
        size,
        triton.next_power_of_2(size),
        num_warps=2,
    )
    return out
