"""NumPy's cheaper calls for the tensor operations that any library does to the same bit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

Steps = list[Callable[[], Any]]

# IEEE 754 defines these exactly.
_UFUNCS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "rsub": lambda first, second, out: np.subtract(second, first, out=out),
    "mul": np.multiply,
    "div": np.divide,
    "square": np.square,
    "abs": np.abs,
    "neg": np.negative,
    "sign": np.sign,
    "round": np.rint,
    "floor": np.floor,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "gt": np.greater,
    "remainder": np.remainder,
}
_COPIES = {"float", "double", "long", "byte", "contiguous", "clone", "reshape", "flatten"}


def _copy(target: np.ndarray, source: Tensor) -> Callable[[], None]:
    return partial(np.copyto, target, source.numpy(), "unsafe")


def _joined(result: Tensor, parts: list[Tensor], axis: int) -> Steps:
    places = result.split([part.shape[axis] for part in parts], axis)
    return [_copy(place.numpy(), part) for place, part in zip(places, parts, strict=True)]


def _elementwise(name: str, operands: list[Any], sides: list[str], result: Tensor) -> Steps:
    kinds = {each.dtype for each in operands if isinstance(each, Tensor)}
    if len(kinds) > 1 or (name != "gt" and kinds != {result.dtype}):
        return []
    out, kind = result.numpy(), operands[0].numpy().dtype
    first, *rest = (x.numpy() if isinstance(x, Tensor) else np.array(x, kind) for x in operands)
    if name != "clamp":
        return [] if sides else [partial(_UFUNCS[name], first, *rest, out=out)]
    steps: Steps = []
    for side, bound in zip(sides or ("min", "max"), rest, strict=True):
        steps.append(partial(np.maximum if side == "min" else np.minimum, first, bound, out=out))
        first = out
    return steps


def through_numpy(name: str, arguments: Any, keywords: dict[str, Any], result: Any) -> Steps:
    """Steps that repeat a call on the same memory; none, if it has no exact counterpart."""
    name = name.strip("_")
    if name in _UFUNCS or name == "clamp":
        return _elementwise(name, [*arguments, *keywords.values()], list(keywords), result)
    if name in ("new_zeros", "zeros_like"):
        return [partial(result.numpy().fill, 0)]
    if keywords:
        return []
    if name in _COPIES:
        return [_copy(result.view(arguments[0].shape).numpy(), arguments[0])]
    if name == "copy":
        return [_copy(result.numpy(), arguments[1])]
    if name in ("cat", "stack") and len(arguments) == 2:
        parts, axis = arguments
        return _joined(result, [p.unsqueeze(axis) if name == "stack" else p for p in parts], axis)
    if name == "index_select" and arguments[0].is_contiguous():
        source, axis, index = arguments
        return [partial(source.numpy().take, index.numpy(), axis, result.numpy(), "clip")]
    return []
