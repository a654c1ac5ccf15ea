"""What a tracking method has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from numpy.typing import NDArray
from torch import Tensor

# At this confidence or less, the point methods report no success.
LOST_BELOW = 0.3

# What a method found in one frame, with a row for each face of the batch. Every report has
#   success (B,) bool, confidence (B,) and points (B, P, 2) in the frame.
# That of a method which runs between anchors also has
#   change (B, P): how far each point's patch is, in NCC, from its patch in the frame before;
#   patches (B, N, K): the standardised patches of `anchors.WATCHED_POINTS`.
# Whatever else it holds is passed on to the result.
Report = dict[str, Tensor]
# One face's reports, with a row for each frame.
Rows = dict[str, NDArray[Any]]


def first_report(templates: Tensor, points: Tensor) -> Report:
    """A first frame's, whose confidence is how much texture its templates (B, P, K) have."""
    texture = templates.square().sum(-1).mean(1).clamp_(max=1)
    return {"success": texture > LOST_BELOW, "confidence": texture, "points": points}


class State(Protocol):
    """A named tuple of tensors, or of such tuples, each with a row per face."""

    @property
    def pose(self) -> Tensor:
        """(B, 2, 3) float32: where to cut the next frame's crop."""


S = TypeVar("S", bound=State)


def map_state(function: Callable[..., Any], state: Any, *others: Any) -> Any:
    """Apply a function to each tensor of a state, along with its counterparts in `others`."""
    if isinstance(state, Tensor):
        return function(state, *others)
    return type(state)(*(map_state(function, *each) for each in zip(state, *others, strict=True)))


def updated(state: Any, **fields: Any) -> Any:
    """`state._replace(**fields)`, which torch 2.11 compiles wrongly."""
    return type(state)(*[fields.get(name, getattr(state, name)) for name in state._fields])


class Model(ABC, Generic[S]):
    """A tracking method, as pure functions of a batch of states and uint8 face crops (B, S, S).

    Points are (B, P, 2), in the frame's pixels: the 18, and then any of the user's own.

    Attributes:
        crop_size: The side of the crops.
        can_compile: Whether `torch.compile` is known to run the step.
    """

    crop_size: int
    can_compile = False

    @abstractmethod
    def place(self, points: Tensor) -> Tensor:
        """The pose of the crop to start, or to resume, from."""

    @abstractmethod
    def start(self, crops: Tensor, pose: Tensor, points: Tensor) -> tuple[S, Report]:
        """The state after a segment's first frame."""

    @abstractmethod
    def step(self, state: S, crops: Tensor, frame: Tensor) -> tuple[S, Report]:
        """The state after the next frame. The frames' numbers (B,) choose the noise.

        It may be captured as a CUDA graph: no host synchronisation, no data-dependent shapes.
        """

    def is_due(self, latest: dict[str, Any], waited: int) -> bool:
        """Without anchors: whether to look for the face, `waited` frames after the last look."""
        return False

    def resume(self, state: S, crops: Tensor, pose: Tensor, points: Tensor) -> tuple[S, Report]:
        """The state after a frame in which that look found the face."""
        return self.start(crops, pose, points)
