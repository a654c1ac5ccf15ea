"""What every source of frames offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from torchtrack.config import DEFAULT_FPS, MAX_FRAME_SIDE
from torchtrack.errors import InputError
from torchtrack.io.picture import Picture

MIN_FRAME_SIDE = 8
MAX_FRAME_PIXELS = 80_000_000  # 8K video has 35 million
BT601 = 6  # FFmpeg's number for the colour space that OpenCV converts to

Frame = NDArray[np.uint8]


def check_size(height: int, width: int, name: object) -> None:
    """Refuse a frame size outside the stated limits."""
    if height * width > MAX_FRAME_PIXELS:
        raise InputError(
            f"{name}: a frame may have at most {MAX_FRAME_PIXELS:,} pixels; got {width}x{height}"
        )
    if min(height, width) < MIN_FRAME_SIDE or max(height, width) > MAX_FRAME_SIDE:
        raise InputError(
            f"{name}: a frame's sides must be from {MIN_FRAME_SIDE} to {MAX_FRAME_SIDE:,} pixels; "
            f"got {width}x{height}"
        )


def on_host(frame: Any) -> Frame:
    """An array's or a tensor's pixels as an array."""
    return frame if isinstance(frame, np.ndarray) else frame.cpu().numpy()


class Reader(ABC):
    """One clip's upright frames, in order.

    Attributes:
        in_memory: Whether the frames are the caller's own array.
        size: (height, width) of the first frame. A video's may change on the way.
        length: Roughly how many frames there are, if the source says.
        fps: The usual number of frames a second.
        pixel_aspect: The pixels' width over their height, if the file states it.
        files: For images, the name of each frame that has been read so far; otherwise None.
        colour_space: FFmpeg's number for the matrix of the pictures' colour planes.
        damage: Why the frames end early or have gaps. Final once the clip is read to its end.
    """

    in_memory = False
    size: tuple[int, int]
    length: int | None = None
    fps: float = DEFAULT_FPS
    pixel_aspect: Fraction | None = None
    files: list[str] | None = None
    colour_space: int = BT601
    damage: str | None = None

    @abstractmethod
    def read(self, count: int) -> tuple[Any, NDArray[np.float64]]:
        """The next `count` frames, or those that are left, and their times in seconds.

        Frames are uint8, (H, W) or RGB (H, W, 3). They may be views of the decoder's or the
        caller's memory, so copy one before drawing on it.
        """

    def pictures(self, count: int) -> tuple[list[Picture], NDArray[np.float64]]:
        """Like `read`, for a tracker: in square pixels, and with whatever colour there is."""
        frames, times = self.read(count)
        return [Picture(frame) for frame in frames], times

    @abstractmethod
    def pick(self, times: Sequence[float]) -> list[Frame]:
        """The frames at `times`, as `read` gave them. Call it once, on a new reader."""

    def __iter__(self) -> Iterator[Frame]:
        """The remaining frames one by one, in host memory."""
        while len(frames := self.read(1)[0]):
            yield from map(on_host, frames)

    def close(self) -> None:  # noqa: B027
        """Release the file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
