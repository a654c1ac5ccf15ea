"""The face networks' layers, on feature maps (B, C, H, W) that are stored channels last.

On CUDA a convolution is `F.conv2d`. On a CPU that picks its algorithm by the batch size, which
changes the last bits of a result, and a call costs more than a small layer's arithmetic. So there
each layer takes the cheapest form whose sums do not depend on the batch.
"""

from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

Layer = Callable[..., Tensor]

# A matrix product with fewer output channels than this is slower than a convolution.
_FEWEST_MULTIPLIED = 16
# Up to this many cells, a depthwise layer is cheapest as a weight for each pair of cells.
_MOST_PAIRED = 9


class Convolution:
    """A convolution whose result may be added onto another map, and rectified.

    That map may be overwritten.

    Args:
        weight: (outputs, inputs / groups, K, K).
        border: How many zeros pad a side in all. An odd one goes to the bottom and the right.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor, *, stride: int, border: int, groups: int, relu: bool
    ) -> None:
        self._weight = torch.empty_like(weight, memory_format=torch.channels_last).copy_(weight)
        self._bias, self._stride, self._border = bias, stride, border
        self._groups, self._relu = groups, relu
        self._form = cache(self._choose)

    def __call__(self, x: Tensor, onto: Tensor | None = None) -> Tensor:
        y = self._form(x.shape[1:])(x, onto)
        return y.relu_() if self._relu else y

    def _choose(self, shape: torch.Size) -> Layer:
        _, height, width = shape
        outputs, inputs, size, _ = self._weight.shape
        if not (self._weight.is_cpu and torch.backends.mkldnn.is_available()):
            return self._plain
        if inputs == 1:
            return self._paired(height, width) if height * width <= _MOST_PAIRED else self._onednn()
        is_one_window = size == height == width and not self._border
        if is_one_window or (size == 1 and outputs >= _FEWEST_MULTIPLIED):
            return self._multiplied(height // size, width // size)
        return self._onednn()

    def _plain(self, x: Tensor, onto: Tensor | None = None) -> Tensor:
        x = F.pad(x, (0, 1, 0, 1)) if self._border % 2 else x
        y = F.conv2d(x, self._weight, self._bias, self._stride, self._border // 2, 1, self._groups)
        return y if onto is None else y.add_(onto)

    def _onednn(self) -> Layer:
        # For a depthwise layer, zeros at the kernel's top and left cost less than a padded map.
        odd = self._border % 2
        grown = odd * (self._groups > 1)
        weight = F.pad(self._weight, (grown, 0, grown, 0))
        settings = (self._border // 2 + grown,) * 2, (self._stride,) * 2, (1, 1), self._groups

        def convolve(x: Tensor, onto: Tensor | None) -> Tensor:
            x = F.pad(x, (0, 1, 0, 1)) if odd > grown else x
            y = torch.mkldnn_convolution(x, weight, self._bias, *settings)
            return y if onto is None else y.add_(onto)

        return convolve

    def _paired(self, height: int, width: int) -> Layer:
        """A depthwise layer on a tiny map, as each cell's effect on each cell of the result."""
        cells, channels = height * width, len(self._bias)
        impulses = self._bias.new_ones(cells).diag()
        impulses = impulses.view(cells, 1, height, width).expand(-1, channels, -1, -1)
        bias = self._bias[:, None, None]
        effects = (self._plain(impulses) - bias).permute(0, 2, 3, 1).contiguous()

        def convolve(x: Tensor, onto: Tensor | None) -> Tensor:
            y = (x.permute(0, 2, 3, 1).reshape(-1, cells, 1, 1, channels) * effects).sum(1)
            y = y.add_(self._bias).permute(0, 3, 1, 2)
            return y if onto is None else y.add_(onto)

        return convolve

    def _multiplied(self, height: int, width: int) -> Layer:
        """A layer whose windows do not overlap, as a matrix product for each image and group."""
        outputs, inputs, size, _ = self._weight.shape
        groups = self._groups
        # A single group has no dimension of its own, as `addmm_` is the cheaper call.
        stacked, multiply = ((groups,), Tensor.baddbmm_) if groups > 1 else ((), Tensor.addmm_)
        matrices = self._weight.permute(0, 2, 3, 1).reshape(*stacked, outputs // groups, -1)
        matrices = matrices.mT.contiguous().mT
        shape = (-1, *stacked, matrices.shape[-1], height * width)
        # A whole row of biases keeps the sum's inner loop long.
        bias = self._bias.repeat(1, 1, width, 1).permute(0, 3, 1, 2)

        def convolve(x: Tensor, onto: Tensor | None) -> Tensor:
            count = x.shape[0]
            if size > 1:
                x = x.view(count, groups, inputs, -1).mT.contiguous()
            if onto is None:
                y = bias.expand(count, -1, height, -1).clone(memory_format=torch.channels_last)
            else:
                y = onto.add_(bias)
            targets = y.view(count, *matrices.shape[:-1], -1).unbind()
            for source, target in zip(x.view(shape).unbind(), targets, strict=True):
                multiply(target, matrices, source)
            return y

        return convolve


def max_pool(x: Tensor) -> Tensor:
    """The largest of each 2x2 block. `F.max_pool2d` takes longer, as it also finds their places."""
    rows = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
    return torch.maximum(rows[..., ::2], rows[..., 1::2])


def pad_channels(x: Tensor, *, extra: int, groups: int) -> Tensor:
    """The map with `extra` channels of zeros after those of each group."""
    grouped = x.permute(0, 2, 3, 1).unflatten(3, (groups, -1))
    return F.pad(grouped, (0, extra)).flatten(3).permute(0, 3, 1, 2)


def depth_to_space(x: Tensor) -> Tensor:
    """Each cell's channels, dealt out to 2x2 cells in TensorFlow's order."""
    cells = x.permute(0, 2, 3, 1).unflatten(3, (2, 2, -1)).transpose(2, 3)
    return cells.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
