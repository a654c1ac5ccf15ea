"""What a tracking method has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.landmarks import NUM_POINTS

# The columns that begin every method's report of a frame.
SUCCESS, CONFIDENCE = 0, 1
POINTS = slice(2, 2 + 2 * NUM_POINTS)
# At this confidence or less, the point methods report no success.
LOST_BELOW = 0.3

# Cuts the current frames anew around some points, and gives the crops and their pose.
Recut = Callable[[Tensor], tuple[Tensor, Tensor]]


def make_report(success: Tensor, confidence: Tensor, points: Tensor) -> Tensor:
    """Those columns, from success and confidence (B, 1) and points (B, 18, 2)."""
    return torch.cat([success.float(), confidence, points.flatten(1)], 1)


def first_report(templates: Tensor, points: Tensor) -> Tensor:
    """A first frame's, whose confidence is how much texture its templates (B, 18, K) have."""
    texture = templates.square().sum(-1).mean(1, keepdim=True).clamp_(max=1)
    return make_report(texture > LOST_BELOW, texture, points)


class State(Protocol):
    """A named tuple of tensors, or of such tuples, each with a row per clip."""

    @property
    def pose(self) -> Tensor:
        """(B, 2, 3) float32: where to cut the next frame's crop."""

    @property
    def report(self) -> Tensor:
        """(B, W) float32: the result for the latest frame."""


S = TypeVar("S", bound=State)


def map_state(function: Callable[..., Any], state: Any, *others: Any) -> Any:
    """Apply a function to each tensor of a state, along with its counterparts in `others`."""
    if isinstance(state, Tensor):
        return function(state, *others)
    return type(state)(*(map_state(function, *each) for each in zip(state, *others, strict=True)))


def state_bytes(state: Any) -> int:
    """The size of a state's tensors."""
    return state.nbytes if isinstance(state, Tensor) else sum(map(state_bytes, state))


def updated(state: Any, **fields: Any) -> Any:
    """`state._replace(**fields)`, which torch 2.11 compiles wrongly."""
    return type(state)(*[fields.get(name, getattr(state, name)) for name in state._fields])


class Model(ABC, Generic[S]):
    """A tracking method, as pure functions of a batch of states and uint8 face crops (B, S, S).

    Points are (B, 18, 2), in the frame's pixels.

    Attributes:
        crop_size: The side of the crops.
        is_supervised: Whether the lookout checks the tracked points, which must then be in the
            report, and has the last word on success. If not, it is only asked to find the face.
        can_compile: Whether `torch.compile` is known to run the step.
    """

    crop_size: int
    is_supervised = False
    can_compile = False

    @abstractmethod
    def place(self, points: Tensor) -> Tensor:
        """The pose of the crop to start, or to resume, from."""

    @abstractmethod
    def start(self, crops: Tensor, pose: Tensor, points: Tensor, seen: Tensor) -> S:
        """The state after a clip's first frame with a face.

        `seen` is where the lookout puts the points, which differs if the user gave them.
        """

    @abstractmethod
    def step(self, state: S, crops: Tensor, frame: Tensor) -> S:
        """The state after the next frame, whose numbers within their clips are `frame` (B,).

        It may be captured as a CUDA graph: no host synchronisation, no data-dependent shapes.
        """

    def is_due(self, report: NDArray[np.float32], waited: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which clips need the lookout now, given how many frames ago they last had it."""
        return np.zeros(len(report), bool)

    def correct(self, state: S, seen: Tensor, recut: Recut) -> S:
        """Take in that the lookout saw the face about where it is being tracked."""
        raise NotImplementedError

    def resume(self, state: S, crops: Tensor, pose: Tensor, seen: Tensor) -> S:
        """The state after a frame in which the lookout found the face anew."""
        raise NotImplementedError
