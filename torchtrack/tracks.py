"""What the trackers return for a clip. Every tensor is on the CPU and has a row per frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.config import DEFAULT_FPS
from torchtrack.errors import InputError
from torchtrack.landmarks import widen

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
        faces: How many faces the clip has; 0 if it never searched or found none.
        damage: Why the frames end early or have gaps, if the file is cut off or damaged.
        note: What else the user should know about the tracking.
        files: The name of each frame's image, for a frame folder.
        miss: How far the filter's points typically were from an anchor on reaching it, in percent
            of the outer-eye distance: an error that needs no marks. None without anchors.
    """

    faces: int = 0
    damage: str | None = None
    note: str | None = None
    files: Sequence[str] | None = None
    miss: float | None = None


class Samples(NamedTuple):
    """Values (A, ...) float32 that exist only in some `frames` (A,) int64, in rising order."""

    frames: Tensor
    values: Tensor

    def among(self, frames: Tensor) -> "Samples":
        """Those that lie in `frames` (N,), numbered by their place there."""
        kept = torch.isin(frames, self.frames).nonzero()[:, 0]
        return Samples(kept, self.values[torch.searchsorted(self.frames, frames[kept])])


_NUMPY_TYPES = {
    torch.float32: np.float32,
    torch.float64: np.float64,
    torch.int64: np.int64,
    torch.bool: np.bool_,
}


def _tensor(values: Any, dtype: torch.dtype) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().to("cpu", dtype)
    return torch.from_numpy(np.require(values, _NUMPY_TYPES[dtype], ["C", "W"]))


def _samples(pair: Any) -> Samples | None:
    return pair and Samples(_tensor(pair[0], torch.int64), _tensor(pair[1], torch.float32))


class Tracks:
    """One face's 18 points through one clip. `Tracks(points)` wraps any tool's points.

    `tracks[30:60]` and `tracks.between(1.0, 2.0)` give the tracks of some frames.

    Attributes:
        points: (T, 18, 2) float32, in the stored frame's pixels; NaN where `success` is false.
        confidence: (T,) float32, from 0 to 1.
        success: (T,) bool. By default, true where the points are finite.
        timestamps: (T,) float64, in seconds. By default, `fps` frames a second from 0.
        shot: (T,) int64, from 0. It rises wherever the person may have changed.
        eyes_visible: (T,) bool: false where the eyes are covered or outside the frame, or there
            is no face.
        mouth_visible: (T,) bool, likewise.
        pixel_aspect: (T,) float32, the stored pixels' width over their height.
        motion: (T, 18, 2) float32, the points by the filter's own moves, which show small and slow
            movements that the network misses; or None. In square pixels.
        descriptors: (T, 18, 36) float32, the HOG around each point, or None.
        meshes: The landmark network's mesh (468, 3) at each anchor, or None. In square pixels,
            with the depth rising away from the camera.
        appearance: The face's appearance features, every few frames, or None.
        info: What the tracker noticed about the clip.

    >>> Tracks(np.zeros((90, 18, 2)), fps=30).between(1, 2.5)
    Tracks(45 frames, 45 with a face)
    """

    # The attributes that have a row for each frame, and those that are `Samples`.
    PER_FRAME = (
        *("points", "confidence", "success", "timestamps", "shot", "eyes_visible"),
        *("mouth_visible", "pixel_aspect", "motion", "descriptors"),
    )
    SAMPLED = ("meshes", "appearance")

    def __init__(
        self,
        points: Any,
        *,
        confidence: Any = None,
        success: Any = None,
        timestamps: Any = None,
        shot: Any = None,
        eyes_visible: Any = None,
        mouth_visible: Any = None,
        pixel_aspect: Any = None,
        motion: Any = None,
        descriptors: Any = None,
        meshes: Any = None,
        appearance: Any = None,
        fps: float = DEFAULT_FPS,
        info: ClipInfo | None = None,
    ) -> None:
        self.points = _tensor(points, torch.float32)
        if self.points.ndim != 3 or self.points.shape[2] != 2:
            raise InputError(f"points must have shape (T, 18, 2); got {tuple(self.points.shape)}")
        if not fps > 0:
            raise InputError(f"fps must be positive; got {fps!r}")
        frames, count = self.points.shape[:2]

        def rows(name: str, values: Any, default: Any, dtype: torch.dtype, *shape: int) -> Any:
            values = default if values is None else values
            if values is not None and (values := _tensor(values, dtype)).shape != (frames, *shape):
                raise InputError(
                    f"{name} must have shape {(frames, *shape)}; got {tuple(values.shape)}"
                )
            return values

        found = self.points.isfinite().flatten(1).all(1) if success is None else success
        self.success: Tensor = rows("success", found, None, torch.bool)
        self.confidence: Tensor = rows("confidence", confidence, found, torch.float32)
        clock = np.arange(frames) / fps
        self.timestamps: Tensor = rows("timestamps", timestamps, clock, torch.float64)
        self.shot: Tensor = rows("shot", shot, np.zeros(frames), torch.int64)
        self.eyes_visible: Tensor = rows("eyes_visible", eyes_visible, found, torch.bool)
        self.mouth_visible: Tensor = rows("mouth_visible", mouth_visible, found, torch.bool)
        square = np.ones(frames)
        self.pixel_aspect: Tensor = rows("pixel_aspect", pixel_aspect, square, torch.float32)
        self.motion: Tensor | None = rows("motion", motion, None, torch.float32, count, 2)
        self.descriptors: Tensor | None = rows(
            "descriptors", descriptors, None, torch.float32, count, 36
        )
        self.meshes, self.appearance = _samples(meshes), _samples(appearance)
        self.info = info or ClipInfo()

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"Tracks({len(self)} frames, {int(self.success.sum())} with a face)"

    def __getitem__(self, frames: Any) -> "Tracks":
        """The tracks of a frame, a slice, a list of frames or a mask. Timestamps are kept."""
        chosen = torch.from_numpy(np.atleast_1d(np.arange(len(self))[frames]).copy())
        own = {name: getattr(self, name) for name in (*self.PER_FRAME, *self.SAMPLED)}
        parts = {
            name: values.among(chosen) if name in self.SAMPLED else values[chosen]
            for name, values in own.items()
            if values is not None
        }
        files = self.info.files and [self.info.files[at] for at in chosen.tolist()]
        return Tracks(**parts, info=replace(self.info, files=files))

    def between(self, start: float | None = None, end: float | None = None) -> "Tracks":
        """The frames with start <= timestamp < end, in seconds."""
        times = self.timestamps.numpy()
        return self[
            (times >= (-np.inf if start is None else start))
            & (times < (np.inf if end is None else end))
        ]

    def square_points(self) -> NDArray[np.floating]:
        """The points in square pixels, where the face has its true shape."""
        return widen(self.points.numpy(), self.pixel_aspect.numpy())


class NeutralFace(NamedTuple):
    """The frames (N,) of some tracks, a clip's own or its baseline's, that show a face at rest."""

    tracks: Tracks
    frames: NDArray[np.integer]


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
        shot: (T,) int64, as in `Tracks`.
        restarts: How often a model lost track and was started again.
        info: What the tracker noticed about the clip.
    """

    boxes: Tensor
    model: Tensor
    score: Tensor
    success: Tensor
    timestamps: Tensor
    shot: Tensor
    restarts: int
    info: ClipInfo

    def __len__(self) -> int:
        return len(self.boxes)
