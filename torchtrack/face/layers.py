"""Running a graph as torch's layers, so that a GPU takes a batch at once.

Only what the three face networks use is here. Maps are (B, H, W, C), as in the graph.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from ai_edge_litert.schema_py_generated import BuiltinOperator, ModelT, Padding, TensorType
from torch import Tensor

Layer = Callable[..., Tensor]

_DTYPES = {
    TensorType.FLOAT32: np.float32,
    TensorType.FLOAT16: np.float16,
    TensorType.INT32: np.int32,
}


def _constant(tensor: Any, data: np.ndarray) -> Tensor:
    """A stored tensor, whose last dimension may be kept as compressed sparse rows."""
    values = data.view(_DTYPES[tensor.type])
    if tensor.sparsity:
        last = tensor.sparsity.dimMetadata[-1]
        lengths = np.diff(last.arraySegments.values)
        dense = np.zeros((len(lengths), tensor.shape[-1]), values.dtype)
        dense[np.repeat(np.arange(len(dense)), lengths), last.arrayIndices.values] = values
        values = dense
    return torch.from_numpy(values.reshape(tensor.shape).astype(np.float32))


def _on_channels(layer: Layer) -> Layer:
    """For a layer that takes its channels first. They stay last in memory."""
    return lambda x: layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _convolution(weight: Tensor, bias: Tensor, options: Any, groups: int) -> Layer:
    weight = torch.empty_like(weight, memory_format=torch.channels_last).copy_(weight)
    stride = options.strideW
    border = max(weight.shape[-1] - stride, 0) if options.padding == Padding.SAME else 0

    def convolve(x: Tensor) -> Tensor:
        x = F.pad(x, (0, 1, 0, 1)) if border % 2 else x  # an odd pixel goes to the bottom and right
        return F.conv2d(x, weight, bias, stride, border // 2, 1, groups)

    return _on_channels(convolve)


def _depth_to_space(x: Tensor) -> Tensor:
    """Each cell's channels, dealt out to 2x2 cells in TensorFlow's order."""
    return x.unflatten(3, (2, 2, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def _layer(kind: int, options: Any, constants: list[Tensor], device: torch.device) -> Layer:
    if kind == BuiltinOperator.PAD:
        return partial(F.pad, pad=constants[0].flip(0).flatten().int().tolist())
    weights = [each.to(device) for each in constants]
    match kind:
        case BuiltinOperator.CONV_2D:
            return _convolution(weights[0].permute(0, 3, 1, 2), weights[1], options, 1)
        case BuiltinOperator.DEPTHWISE_CONV_2D:
            weight = weights[0].permute(3, 0, 1, 2)
            return _convolution(weight, weights[1], options, len(weight))
        case BuiltinOperator.PRELU:
            return _on_channels(partial(F.prelu, weight=weights[0].flatten()))
    plain: dict[int, Layer] = {
        BuiltinOperator.ADD: torch.add,
        BuiltinOperator.RELU: torch.relu,
        BuiltinOperator.MAX_POOL_2D: _on_channels(partial(F.max_pool2d, kernel_size=2)),
        BuiltinOperator.RESIZE_BILINEAR: _on_channels(
            partial(F.interpolate, scale_factor=2, mode="bilinear")
        ),
        BuiltinOperator.DEPTH_TO_SPACE: _depth_to_space,
        # The detectors' boxes, which stay flat.
        BuiltinOperator.RESHAPE: partial(torch.flatten, start_dim=1),
        BuiltinOperator.CONCATENATION: lambda *parts: torch.cat(parts, 1),
    }
    return plain[kind]


class TorchNetwork:
    """A function from a batch of a graph's inputs to its outputs."""

    def __init__(self, contents: bytes, device: torch.device) -> None:
        model = ModelT.InitFromPackedBuf(contents)
        graph = model.subgraphs[0]
        self._inputs, self._outputs = list(graph.inputs), list(graph.outputs)
        constants = {
            number: _constant(tensor, data)
            for number, tensor in enumerate(graph.tensors)
            if (data := model.buffers[tensor.buffer].data) is not None and len(data)
        }
        self._steps: list[tuple[Layer, list[int], int]] = []
        for operator in graph.operators:
            kind = model.operatorCodes[operator.opcodeIndex].deprecatedBuiltinCode
            inputs, [output] = operator.inputs.tolist(), operator.outputs.tolist()
            if kind in (BuiltinOperator.DEQUANTIZE, BuiltinOperator.DENSIFY):
                constants[output] = constants[inputs[0]]
                continue
            options = operator.builtinOptions
            own = [constants[each] for each in inputs if each in constants]
            variables = [each for each in inputs if each not in constants]
            self._steps.append((_layer(kind, options, own, device), variables, output))
            if getattr(options, "fusedActivationFunction", 0):
                self._steps.append((torch.relu_, [output], output))
        self._last_use = {each: at for at, step in enumerate(self._steps) for each in step[1]}
        self._last_use |= dict.fromkeys(self._outputs, -1)

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        values = dict(zip(self._inputs, inputs, strict=True))
        for at, (layer, sources, output) in enumerate(self._steps):
            arguments = [values[each] for each in sources]
            values = {each: own for each, own in values.items() if self._last_use[each] != at}
            values[output] = layer(*arguments)
        return [values[each] for each in self._outputs]
