"""Running the two face networks' TFLite files in torch, so that they batch on either device.

The numbers below are field positions and operator codes of the TFLite schema. Only what those two
files use is here; `weights.read_network` has checked that it is them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from flatbuffers import number_types
from flatbuffers.table import Table
from torch import Tensor

_ADD, _CONCATENATE, _CONV, _DEPTHWISE, _DEQUANTIZE = 0, 2, 3, 4, 6
_MAX_POOL, _RELU, _RESHAPE, _PAD, _PRELU = 17, 19, 22, 34, 54
_DTYPES = {0: np.float32, 1: np.float16, 2: np.int32}


class _Node:
    """A FlatBuffers table, read by field position."""

    def __init__(self, contents: bytes, position: int) -> None:
        self._table = Table(contents, position)

    def _offset(self, field: int) -> int:
        return self._table.Offset(4 + 2 * field)

    def _at(self, position: int) -> "_Node":
        return _Node(self._table.Bytes, self._table.Indirect(position))

    def number(self, field: int, kind: Any = number_types.Int8Flags) -> int:
        return self._table.GetSlot(4 + 2 * field, 0, kind)

    def integer(self, field: int) -> int:
        return self.number(field, number_types.Int32Flags)

    def array(self, field: int, kind: Any = number_types.Int32Flags) -> np.ndarray:
        offset = self._offset(field)
        return self._table.GetVectorAsNumpy(kind, offset) if offset else np.empty(0, np.uint8)

    def child(self, field: int) -> "_Node":
        return self._at(self._table.Pos + self._offset(field))

    def children(self, field: int) -> list["_Node"]:
        offset = self._offset(field)
        start = self._table.Vector(offset)
        return [self._at(start + 4 * item) for item in range(self._table.VectorLen(offset))]


def _convolution(
    options: _Node, weight: Tensor, bias: Tensor, *, depthwise: bool
) -> Callable[[Tensor], Tensor]:
    if weight.shape[-1] == 3:  # a colour layer, which is given grey
        weight = weight.sum(-1, keepdim=True)
    weight = weight.permute(3, 0, 1, 2) if depthwise else weight.permute(0, 3, 1, 2)
    weight = torch.empty_like(weight, memory_format=torch.channels_last).copy_(weight)
    stride, groups = (options.integer(1),) * 2, len(weight) if depthwise else 1
    same = options.number(0) == 0
    total = max(weight.shape[-1] - stride[0], 0) if same else 0
    uneven, padding = total % 2, (total // 2,) * 2
    # `conv2d` picks its CPU algorithm by the batch size, which changes the last bits of a result.
    onednn = weight.is_cpu and torch.backends.mkldnn.is_available()

    def convolve(x: Tensor) -> Tensor:
        if uneven:
            x = F.pad(x, (0, 1, 0, 1))
        if onednn:
            return torch.mkldnn_convolution(x, weight, bias, padding, stride, (1, 1), groups)
        return F.conv2d(x, weight, bias, stride, padding, groups=groups)

    return convolve


def _layer(code: int, operator: _Node, constants: list[Tensor]) -> Callable[..., Tensor]:
    if code in (_CONV, _DEPTHWISE):
        return _convolution(operator.child(4), *constants, depthwise=code == _DEPTHWISE)
    if code == _PRELU:
        return partial(F.prelu, weight=constants[0].flatten())
    if code == _PAD:
        return partial(F.pad, pad=(0, 0, 0, 0, 0, int(constants[0][3, 1])))
    plain: dict[int, Callable[..., Tensor]] = {
        _ADD: torch.add,
        _RELU: torch.relu,
        _MAX_POOL: partial(F.max_pool2d, kernel_size=2),
        _RESHAPE: lambda x: x.permute(0, 2, 3, 1).flatten(1),
        _CONCATENATE: lambda *parts: torch.cat(parts, 1),
    }
    return plain[code]


class Network:
    """A function from grey images (B, 1, H, W) to its outputs, flattened and joined."""

    def __init__(self, contents: bytes, device: torch.device) -> None:
        model = _Node(contents, int.from_bytes(contents[:4], "little"))
        codes = [code.number(0) for code in model.children(1)]
        graph, buffers = model.children(2)[0], model.children(4)
        constants = {}
        for index, tensor in enumerate(graph.children(0)):
            data = buffers[tensor.integer(2)].array(0, number_types.Uint8Flags)
            if data.size:
                values = data.view(_DTYPES[tensor.number(1)]).reshape(tensor.array(0))
                constants[index] = torch.from_numpy(values.astype(np.float32)).to(device)

        self._input, self._outputs = int(graph.array(1)[0]), graph.array(2).tolist()
        self._layers: list[tuple[Callable[..., Tensor], list[int], int]] = []
        for operator in graph.children(3):
            code = codes[operator.integer(0)]
            inputs, (output,) = operator.array(1).tolist(), operator.array(2).tolist()
            if code == _DEQUANTIZE:
                constants[output] = constants[inputs[0]]
                continue
            layer = _layer(code, operator, [constants[i] for i in inputs if i in constants])
            self._layers.append((layer, [i for i in inputs if i not in constants], output))
        self._last_use = {i: step for step, layer in enumerate(self._layers) for i in layer[1]}

    def __call__(self, images: Tensor) -> Tensor:
        values = {self._input: images}
        for step, (layer, inputs, output) in enumerate(self._layers):
            arguments = [values.pop(i) if self._last_use[i] == step else values[i] for i in inputs]
            values[output] = layer(*arguments)
        return torch.cat([values[i].flatten(1) for i in self._outputs], 1)
