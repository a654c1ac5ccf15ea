"""Holding a compiled step to the plain one."""

import warnings
from collections.abc import Callable
from typing import Any

from torch import Tensor

from torchtrack.streaming.model import Report, map_state

Step = Callable[[Any, Tensor, Tensor], tuple[Any, Report]]

_CHECKS = 4
# Added to the frames' numbers, it gives the step other noise, as another seed would.
_OTHER_NOISE = 1009
_ROUNDING = 1e-5


def _tensors(state: Any, report: Report) -> list[Tensor]:
    found = [report[name] for name in sorted(report)]
    map_state(found.append, state)
    return [values.double() for values in found]


class CheckedStep:
    """Runs both steps on the first frames of each batch size, and keeps the compiled one only if
    no tensor of its result is further from the plain one's than other noise takes it.

    Attributes:
        checks_left: How many more calls will wait for that comparison.
    """

    def __init__(self, plain: Step, compiled: Step) -> None:
        self._plain, self._chosen = plain, compiled
        self._sizes: set[int] = set()
        self.checks_left = 0

    def __call__(self, state: Any, crops: Tensor, frame: Tensor) -> tuple[Any, Report]:
        if len(frame) not in self._sizes and self._chosen is not self._plain:
            self._sizes.add(len(frame))
            self.checks_left = _CHECKS
        if not self.checks_left:
            return self._chosen(state, crops, frame)
        self.checks_left -= 1
        expected = self._plain(state, crops, frame)
        others = self._chosen(state, crops, frame), self._plain(state, crops, frame + _OTHER_NOISE)
        for plain, compiled, reseeded in zip(
            *(_tensors(*each) for each in (expected, *others)), strict=True
        ):
            allowed = (reseeded - plain).abs().sum() + _ROUNDING * plain.abs().sum()
            if not (compiled - plain).abs().sum() <= allowed:
                warnings.warn(
                    "compile=True changes the tracker's results with this torch and GPU, "
                    "so the plain step is used",
                    stacklevel=2,
                )
                self._chosen, self.checks_left = self._plain, 0
                break
        return expected
