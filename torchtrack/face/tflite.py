"""Running the face networks' TFLite files in torch, so that they batch on either device.

Only what those files use is here; `weights.read_network` has checked that it is them.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from flatbuffers import flexbuffers
from torch import Tensor

from torchtrack.face.attention import CropMatrix, place_landmarks, sample_crop
from torchtrack.face.flatbuffer import Operator, read_graph

Layer = Callable[..., Tensor]


def _convolution(operator: Operator, weight: Tensor, bias: Tensor, *, padded: bool) -> Layer:
    options, is_depthwise = operator.node.child(4), operator.name == "depthwise"
    weight = weight.permute(3, 0, 1, 2) if is_depthwise else weight.permute(0, 3, 1, 2)
    weight = torch.empty_like(weight, memory_format=torch.channels_last).copy_(weight)
    stride, groups = (options.integer(1),) * 2, len(weight) if is_depthwise else 1
    total = max(weight.shape[-1] - stride[0], 0) if options.byte(0) == 0 else 2 * padded
    uneven, padding = total % 2, (total // 2,) * 2
    has_relu = options.byte(3 + is_depthwise)
    # `conv2d` picks its CPU algorithm by the batch size, which changes the last bits of a result.
    onednn = weight.is_cpu and torch.backends.mkldnn.is_available()

    def convolve(x: Tensor) -> Tensor:
        if uneven:
            x = F.pad(x, (0, 1, 0, 1))
        if onednn:
            x = torch.mkldnn_convolution(x, weight, bias, padding, stride, (1, 1), groups)
        else:
            x = F.conv2d(x, weight, bias, stride, padding, groups=groups)
        return x.relu_() if has_relu else x

    return convolve


def _depth_to_space(x: Tensor) -> Tensor:
    cells = x.permute(0, 2, 3, 1).unflatten(3, (2, 2, -1)).transpose(2, 3)
    return cells.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)


def _layer(operator: Operator, device: torch.device, *, padded: bool) -> Layer:
    constants = [torch.from_numpy(each).to(device) for each in operator.constants]
    match operator.name:
        case "conv" | "depthwise":
            return _convolution(operator, *constants, padded=padded)
        case "prelu":
            return partial(F.prelu, weight=constants[0].flatten())
        case "pad":
            return partial(F.pad, pad=(0, 0, 0, 0, 0, int(operator.constants[0][3, 1])))
        case "add" if operator.node.has(4) and operator.node.child(4).byte(0):
            return lambda first, second: (first + second).relu_()
        case "multiply":  # by a number, or a matrix's first two rows less their depth
            factor = constants[0][0, :2, [0, 1, 3]] if constants[0].ndim == 3 else constants[0]
            return partial(torch.mul, other=factor)
        case "resize":
            return partial(F.interpolate, scale_factor=2, mode="bilinear")
        case "Landmarks2TransformMatrix":
            return CropMatrix(flexbuffers.Loads(bytes(operator.node.data(5))), device)
        case "TransformTensorBilinear":
            options = flexbuffers.Loads(bytes(operator.node.data(5)))
            return partial(sample_crop, side=options["output_width"])
    plain: dict[str, Layer] = {
        "add": torch.add,
        "relu": torch.relu,
        "max_pool": partial(F.max_pool2d, kernel_size=2),
        "reshape": lambda x: x.permute(0, 2, 3, 1).flatten(1) if x.ndim == 4 else x,
        "slice": lambda x: x.flatten(1),
        "concatenate": lambda *parts: torch.cat(parts, 1),
        "depth_to_space": _depth_to_space,
        "TransformLandmarks": place_landmarks,
    }
    return plain[operator.name]


class Network:
    """A function from RGB images (B, 3, H, W) to the outputs at the places `wanted`.

    Attributes:
        subsets: For each closer look of the refined mesh, the landmarks that it replaces.
    """

    def __init__(self, contents: bytes, device: torch.device, wanted: Sequence[int]) -> None:
        operators, outputs = read_graph(contents)
        self._outputs = [outputs[place] for place in wanted]
        # A border of one pixel is left to the convolution that follows it.
        borders = {
            each.output: each.inputs[0]
            for each in operators
            if each.name == "pad" and each.constants[0][1].any()
        }
        needed = set(self._outputs)
        self._layers: list[tuple[Layer, list[int], int, set[int]]] = []
        for operator in reversed(operators):
            if operator.output in needed:
                inputs = [borders.get(each, each) for each in operator.inputs]
                layer = _layer(operator, device, padded=inputs != operator.inputs)
                self._layers.insert(0, (layer, inputs, operator.output, set(inputs) - needed))
                needed.update(inputs)
        self.subsets = [each.subset for each, *_ in self._layers if isinstance(each, CropMatrix)]

    def __call__(self, images: Tensor) -> list[Tensor]:
        values = {0: images}
        for layer, inputs, output, spent in self._layers:
            values[output] = layer(*[values[each] for each in inputs])
            for each in spent:
                del values[each]
        return [values[each] for each in self._outputs]
