"""The appearance around each tracked point, for emotion models that use it."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.landmarks import NUM_POINTS
from torchtrack.ops.hog import hog
from torchtrack.ops.patches import cut_patches
from torchtrack.ops.poses import invert, transform
from torchtrack.streaming.model import POINTS, Model, Recut, updated

# In crop pixels: 0.4 eye distances, which takes in the wrinkles and teeth around a point.
_WINDOW = 26
_PATCH = _WINDOW + 3


class DescribedState(NamedTuple):
    """The point model's state, and its report followed by the 18 descriptors."""

    inner: Any
    report: Tensor

    @property
    def pose(self) -> Tensor:
        return self.inner.pose

    def unwrapped(self) -> Any:
        """The point model's state, with what the engine has written into the report."""
        return updated(self.inner, report=self.report[:, : POINTS.stop])


def _described(inner: Any, crops: Tensor, pose: Tensor) -> DescribedState:
    points = transform(invert(pose), inner.report[:, POINTS].reshape(-1, NUM_POINTS, 2))
    points = points.clamp_(0, crops.shape[-1] - 1)
    patches, corners = cut_patches(crops, (points - _PATCH / 2).floor_().add_(1), _PATCH)
    boxes = torch.cat([points - corners, torch.full_like(points, _WINDOW)], -1)
    descriptors = hog(patches, boxes[..., None]).flatten(1)
    return DescribedState(inner, torch.cat([inner.report, descriptors], 1))


class Described(Model[DescribedState]):
    """A point model whose report also holds the HOG around each point in the face crop."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.crop_size, self.is_supervised = model.crop_size, model.is_supervised

    def place(self, points: Tensor) -> Tensor:
        return self._model.place(points)

    def start(self, crops: Tensor, pose: Tensor, points: Tensor, seen: Tensor) -> DescribedState:
        return _described(self._model.start(crops, pose, points, seen), crops, pose)

    def step(self, state: DescribedState, crops: Tensor, frame: Tensor) -> DescribedState:
        return _described(self._model.step(state.unwrapped(), crops, frame), crops, state.pose)

    def is_due(self, report: NDArray[np.float32], waited: NDArray[np.int64]) -> NDArray[np.bool_]:
        return self._model.is_due(report, waited)

    def correct(self, state: DescribedState, seen: Tensor, recut: Recut) -> DescribedState:
        inner = self._model.correct(state.unwrapped(), seen, recut)
        return DescribedState(inner, torch.cat([inner.report, state.report[:, POINTS.stop :]], 1))

    def resume(
        self, state: DescribedState, crops: Tensor, pose: Tensor, seen: Tensor
    ) -> DescribedState:
        return _described(self._model.resume(state.unwrapped(), crops, pose, seen), crops, pose)
