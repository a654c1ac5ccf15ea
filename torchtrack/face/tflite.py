"""Running the face networks' TFLite files in torch, so that they batch on either device.

Only what those files use is here; `weights.read_network` has checked that it is them.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from flatbuffers import flexbuffers
from torch import Tensor

from torchtrack.face import attention, layers
from torchtrack.face.flatbuffer import Operator, read_graph
from torchtrack.face.layers import Layer


def _joined(twins: Sequence[Operator], place: int, axis: int, device: torch.device) -> Tensor:
    """One constant of each operator, padded to one length along `axis` and joined there."""
    parts = [torch.from_numpy(each.constants[place]).movedim(axis, 0) for each in twins]
    joined = torch.nn.utils.rnn.pad_sequence(parts, batch_first=True)
    return joined.flatten(0, 1).to(device)


def _has_relu(operator: Operator) -> bool:
    field = {"add": 0, "conv": 3, "depthwise": 4}[operator.name]
    return operator.node.has(4) and bool(operator.node.child(4).byte(field))


def _convolution(
    twins: Sequence[Operator], device: torch.device, *, padded: bool, last: Operator
) -> Layer:
    options, is_depthwise = twins[0].node.child(4), twins[0].name == "depthwise"
    weight = _joined(twins, 0, 3 if is_depthwise else 0, device)
    weight, stride = weight if is_depthwise else weight.permute(0, 3, 1, 2), options.integer(1)
    return layers.Convolution(
        weight,
        _joined(twins, 1, 0, device),
        stride=stride,
        border=max(weight.shape[-1] - stride, 0) if options.byte(0) == 0 else 2 * padded,
        groups=len(weight) if is_depthwise else len(twins),
        relu=_has_relu(last),
    )


def _layer(twins: Sequence[Operator], device: torch.device) -> Layer:
    """The layer for operators that differ only in their weights, each on its group of channels."""
    first = twins[0]
    options = [flexbuffers.Loads(bytes(each.node.data(5))) for each in twins if each.node.has(5)]
    match first.name:
        case "prelu":
            return partial(F.prelu, weight=_joined(twins, 0, 2, device).flatten())
        case "pad":
            extra = int(first.constants[0][3, 1])
            return partial(layers.pad_channels, extra=extra, groups=len(twins))
        case "add" if _has_relu(first):
            return lambda one, other: (one + other).relu_()
        case "multiply":  # by a number, or a matrix's first two rows less their depth
            [factor] = first.constants
            factor = np.delete(factor[0, :2], 2, 1) if factor.ndim == 3 else factor
            return partial(torch.mul, other=torch.from_numpy(factor).to(device))
        case "Landmarks2TransformMatrix":
            return attention.CropMatrices(options, device)
        case "TransformTensorBilinear":
            return partial(attention.sample_crops, side=options[0]["output_width"])
    plain: dict[str, Layer] = {
        "add": torch.add,
        "relu": torch.relu,
        "max_pool": layers.max_pool,
        "resize": partial(F.interpolate, scale_factor=2, mode="bilinear"),
        "reshape": lambda x: x.permute(0, 2, 3, 1).flatten(1) if x.ndim == 4 else x,
        "slice": lambda x: x.flatten(1),
        "concatenate": lambda *parts: torch.cat(parts, 1),
        "depth_to_space": layers.depth_to_space,
        "TransformLandmarks": attention.place_landmarks,
    }
    return plain[first.name]


class Network:
    """A function from RGB images (B, 3, H, W) to the outputs at the places `wanted`.

    A tuple of places names branches that differ only in their weights. They run side by side, as
    groups of channels, and give one output.

    Attributes:
        subsets: For each closer look of the refined mesh, the landmarks that it replaces.
    """

    def __init__(
        self, contents: bytes, device: torch.device, wanted: Sequence[int | tuple[int, ...]]
    ) -> None:
        operators, outputs = read_graph(contents)
        self._makers, self._device = {each.output: each for each in operators}, device
        self._steps: dict[int, tuple[Layer, list[int]]] = {}
        self._outputs = [self._add([outputs[each] for each in np.ravel(one)]) for one in wanted]
        self._last_use = {each: at for at, (_, inputs) in self._steps.items() for each in inputs}
        self._last_use |= dict.fromkeys(self._outputs, -1)
        self.subsets = [
            subset for layer, _ in self._steps.values() for subset in getattr(layer, "subsets", ())
        ]

    def _add(self, tensors: Sequence[int]) -> int:
        """Add the steps that give these tensors, and return the number that their value has."""
        number = tensors[0]
        if number == 0 or number in self._steps:
            return number
        twins = [self._makers[each] for each in dict.fromkeys(tensors)]
        last, inputs = twins[0], list(zip(*(each.inputs for each in twins), strict=True))
        if last.name == "add" and self._makers[inputs[1][0]].name == "conv":
            # The convolution that ends a residual block adds its result onto the shortcut itself.
            twins = [self._makers[each] for each in inputs[1]]
            inputs = [tuple(each.inputs[0] for each in twins), inputs[0]]
        if twins[0].name in ("conv", "depthwise"):
            # A border of one pixel is left to the convolution that follows it.
            before = self._makers.get(inputs[0][0])
            if padded := bool(before and before.name == "pad" and before.constants[0][1].any()):
                inputs[0] = tuple(self._makers[each].inputs[0] for each in inputs[0])
            layer = _convolution(twins, self._device, padded=padded, last=last)
        else:
            layer = _layer(twins, self._device)
        self._steps[number] = layer, [self._add(each) for each in inputs]
        return number

    def __call__(self, images: Tensor) -> list[Tensor]:
        values = {0: images}
        for number, (layer, inputs) in self._steps.items():
            arguments = [
                values.pop(each) if self._last_use[each] == number else values[each]
                for each in inputs
            ]
            if isinstance(layer, layers.Convolution) and len(inputs) == 2 and inputs[1] in values:
                arguments[1] = arguments[1].clone()  # a shortcut that a later step reads too
            values[number] = layer(*arguments)
        return [values[each] for each in self._outputs]
