"""What the trackers return for a clip. Every tensor is on the CPU and has a row per frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtrack.config import DEFAULT_FPS
from torchtrack.errors import InputError
from torchtrack.landmarks import NUM_POINTS

PART_NAMES = (
    "upper_left",
    "upper_right",
    "lips",
    "eye_left",
    "eye_right",
    "brow_left",
    "brow_right",
)
PART_MODELS = ("three", "five")


@dataclass(frozen=True)
class ClipInfo:
    """What the tracker noticed about a clip as a whole.

    Attributes:
        faces: How many faces it saw where it chose one; 0 if it never searched or found none.
        damage: Why the frames end early or have gaps, if the file is cut off or damaged.
    """

    faces: int = 0
    damage: str | None = None


_NUMPY_TYPES = {torch.float32: np.float32, torch.float64: np.float64, torch.bool: np.bool_}


def _tensor(values: Any, dtype: torch.dtype) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().to("cpu", dtype)
    return torch.from_numpy(np.require(values, _NUMPY_TYPES[dtype], ["C", "W"]))


class Tracks:
    """The 18 points through one clip. `Tracks(points)` wraps any tool's points.

    Attributes:
        points: (T, 18, 2) float32, in source pixels; NaN where `success` is false.
        confidence: (T,) float32, from 0 to 1.
        success: (T,) bool. By default, true where the points are finite.
        timestamps: (T,) float64, in seconds. By default, `fps` frames a second from 0.
        descriptors: (T, 18, 36) float32, the HOG around each point, or None.
        info: What the tracker noticed about the clip.
    """

    def __init__(
        self,
        points: Any,
        *,
        confidence: Any = None,
        success: Any = None,
        timestamps: Any = None,
        descriptors: Any = None,
        fps: float = DEFAULT_FPS,
        info: ClipInfo | None = None,
    ) -> None:
        self.points = _tensor(points, torch.float32)
        if self.points.shape[1:] != (NUM_POINTS, 2):
            raise InputError(f"points must have shape (T, 18, 2); got {tuple(self.points.shape)}")
        if not fps > 0:
            raise InputError(f"fps must be positive; got {fps!r}")
        frames = len(self.points)
        if success is None:
            success = self.points.isfinite().flatten(1).all(1)
        if timestamps is None:
            timestamps = np.arange(frames) / fps
        self.success = _tensor(success, torch.bool)
        self.confidence = _tensor(success if confidence is None else confidence, torch.float32)
        self.timestamps = _tensor(timestamps, torch.float64)
        self.descriptors = None if descriptors is None else _tensor(descriptors, torch.float32)
        self.info = info or ClipInfo()
        for name, shape in (
            ("success", (frames,)),
            ("confidence", (frames,)),
            ("timestamps", (frames,)),
            ("descriptors", (frames, NUM_POINTS, 36)),
        ):
            values = getattr(self, name)
            if values is not None and values.shape != shape:
                raise InputError(f"{name} must have shape {shape}; got {tuple(values.shape)}")

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"Tracks({len(self)} frames, {int(self.success.sum())} with a face)"


@dataclass(frozen=True, eq=False)
class PartTracks:
    """The boxes of the face parts through one clip.

    Attributes:
        boxes: (T, 7, 4) float32: x and y of the top-left corner, width and height, in the order
            of `PART_NAMES`. NaN where `success` is false, and for parts not tracked apart.
        model: (T,) int64, the index in `PART_MODELS` of the model that won; -1 without success.
        score: (T,) float32, the winner's score from 0 to 1.
        success: (T,) bool.
        timestamps: (T,) float64, in seconds.
        restarts: How often a model lost track and was started again.
        info: What the tracker noticed about the clip.
    """

    boxes: Tensor
    model: Tensor
    score: Tensor
    success: Tensor
    timestamps: Tensor
    restarts: int
    info: ClipInfo

    def __len__(self) -> int:
        return len(self.boxes)
