"""The CPU's counterpart of a CUDA graph: a step's tensor calls, recorded once and then replayed.

With a few clips, a step's time goes into calling torch some 500 times, not into arithmetic. A
recording keeps every intermediate tensor, so a replay makes no views, constants or allocations,
and the simplest calls go through NumPy, whose overhead is lower. The results are the same, bit for
bit. As for a CUDA graph, the step must not look at its tensors' values.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from torchtrack.streaming.shortcuts import through_numpy

_IN_PLACE_OPERATORS = {f"__{name}__" for name in "setitem iadd isub imul idiv iand ior".split()}  # noqa: SIM905
_TAKES_OUT = {
    *("sum", "mean", "amax", "amin", "cumsum", "bmm", "matmul", "lerp", "gather"),
    *("index_select", "searchsorted", "erf", "add", "sub", "mul", "div", "clamp", "nan_to_num"),
    *("argmax", "softmax", "linear", "avg_pool2d", "linalg_vector_norm"),
    *("linalg_cholesky_ex", "linalg_solve_triangular"),
}


class _Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    result: Any

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def is_in_place(self) -> bool:
        return self.name in _IN_PLACE_OPERATORS or (self.name[-1] == "_" != self.name[-2])

    def memory(self) -> tuple[set[int], set[int]]:
        """The storages that it reads, and those that it writes: none, if it makes a view."""
        reads = _storages((self.arguments, list(self.keywords.values())))
        writes = (
            _storages(self.arguments[0]) if self.is_in_place else _storages(self.result) - reads
        )
        only_needs_a_shape = self.name.startswith("new_") or self.name.endswith("_like")
        return (set() if only_needs_a_shape else reads), writes


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _tensors(item)


def _storages(value: Any) -> set[int]:
    return {tensor.untyped_storage().data_ptr() for tensor in _tensors(value)}


class _Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls.append(_Call(func, args, kwargs or {}, func(*args, **(kwargs or {}))))
        return self.calls[-1].result


def _through_torch(call: _Call) -> Callable[[], Any]:
    function, arguments, keywords, result = call
    if call.is_in_place:
        return partial(function, *arguments, **keywords)
    if call.name in _TAKES_OUT:
        return partial(getattr(torch, call.name, function), *arguments, **keywords, out=result)
    targets = list(_tensors(result))

    def again() -> None:
        for target, fresh in zip(targets, _tensors(function(*arguments, **keywords)), strict=True):
            target.copy_(fresh)

    return again


class Recording:
    """Runs `work` once. Each `replay` repeats it, on what `inputs` hold by then.

    Attributes:
        size: The bytes of the intermediate tensors.
    """

    def __init__(self, work: Callable[[], object], inputs: Sequence[Any]) -> None:
        with _Recorder() as recorder:
            work()
        calls = [(call, *call.memory()) for call in recorder.calls]
        # Whatever the inputs reach changes between replays, and is computed anew from its start.
        changing, known = _storages(inputs), 0
        while len(changing) > known:
            known = len(changing)
            for _, reads, writes in calls:
                if not changing.isdisjoint(reads):
                    changing |= writes
        self._calls = [call for call, _, writes in calls if not changing.isdisjoint(writes)]
        self._steps = [
            s for c in self._calls for s in through_numpy(c.name, *c[1:]) or [_through_torch(c)]
        ]
        fresh = [call.result for call in self._calls if not call.is_in_place]
        self.size = sum(tensor.nbytes for tensor in _tensors(fresh))

    def replay(self) -> None:
        """Do the work again."""
        with np.errstate(all="ignore"):
            for step in self._steps:
                step()
