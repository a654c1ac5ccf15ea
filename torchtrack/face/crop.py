"""Cutting an upright, low-pass filtered square out of a frame."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.io.picture import Picture
from torchtrack.io.reader import on_host
from torchtrack.ops.poses import MAX_STRIDE

Image = NDArray[np.uint8]

# From luma and the blue and red differences to RGB (ITU-R BT.601), less their offsets.
_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
# A network's crop is stretched until its grey levels span this many.
_CONTRAST = 160


def cut(
    frame: Any,
    pose: NDArray[np.floating],
    size: int,
    out: Image | None = None,
    *,
    colour: bool = False,
) -> Image:
    """The (size, size) crop of a grey or RGB frame: grey, unless `colour` keeps the channels.

    Outside the frame, its edge continues.

    `pose` (2, 3) maps the crop's pixels to the frame's. The frame is halved, by averaging, until
    the crop's pixels lie less than `MAX_STRIDE` of its pixels apart.
    """
    (a, b, x), (c, d, y) = pose.tolist()
    height, width = frame.shape[:2]
    stride, block = math.hypot(a, c), 1
    while stride >= MAX_STRIDE * block and 2 * block <= min(height, width):
        block *= 2
    half = size / 2
    reach = (abs(a) + abs(b)) * half
    left, right = _span(x + (a + b) * half, reach, block, width)
    top, bottom = _span(y + (c + d) * half, reach, block, height)
    frame = on_host(frame[top:bottom, left:right])
    if frame.ndim == 3 and not colour:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    elif block == 1:  # a copy pulls the face into the cache far faster than the warp would
        frame = frame.copy()
    for _ in range(block.bit_length() - 1):
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    x, y = x - left - (block - 1) / 2, y - top - (block - 1) / 2
    pose = np.array((a / block, b / block, x / block, c / block, d / block, y / block)).reshape(
        2, 3
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, pose, (size, size), out, flags, cv2.BORDER_REPLICATE)  # type: ignore[return-value]


def _span(middle: float, reach: float, block: int, limit: int) -> tuple[int, int]:
    """The whole blocks, one at least, within reach along one axis of the frame."""
    first, last = int((middle - reach) / block) - 1, int((middle + reach) / block) + 2
    if first < 0 or last * block > limit:
        first = min(max(first, 0), limit // block - 1)
        last = min(max(last, first + 1), limit // block)
    return first * block, last * block


class Region(NamedTuple):
    """A turned square in a frame. Points are complex: x + iy. `axis` is its top edge."""

    centre: complex
    axis: complex

    def pose(self, size: int) -> NDArray[np.float64]:
        """The matrix (2, 3) from the pixels of a `size` crop of this region to the frame's."""
        step = self.axis / size
        origin = self.centre - step * (1 + 1j) * (size - 1) / 2
        return np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])

    def cut(self, frame: Image, size: int) -> Image:
        """This region of the frame as a (size, size) image."""
        return cut(frame, self.pose(size), size)

    def moved(
        self, before: NDArray[np.complexfloating], after: NDArray[np.complexfloating]
    ) -> "Region":
        """This region under the shift, turn and zoom that best take points `before` to `after`."""
        old, new = complex(before.sum()) / len(before), complex(after.sum()) / len(after)
        centred = before - old
        factor = complex(np.vdot(centred, after - new) / np.vdot(centred, centred))
        return Region((self.centre - old) * factor + new, self.axis * factor)

    def overlaps(self, other: "Region") -> bool:
        """Whether two face regions are near enough to be the same face."""
        return abs(self.centre - other.centre) < 0.3 * max(abs(self.axis), abs(other.axis))


def cut_colour(picture: Picture, region: Region, size: int) -> Image:
    """A region as the networks take it: RGB (size, size, 3), and brightened if it is dim."""
    crop: Any = cut(picture.pixels, region.pose(size), size, colour=True)
    low, high = cv2.minMaxLoc(crop.reshape(size, -1))[:2]
    if picture.chroma is not None:
        blue, red, is_full = picture.chroma()
        shrink = np.divide(blue.shape, picture.size)[::-1, None]
        pose = (region.pose(size // 2) + np.array([0, 0, 0.5])) * shrink - np.array([0, 0, 0.5])
        halves = [cut(plane, pose, size // 2) for plane in (blue, red)]
        crop = cv2.merge([crop, *(cv2.resize(half, (size, size)) for half in halves)])
        linear = _TO_RGB * (1 if is_full else 255 / np.array([219, 224, 224]))
        black = np.array([0 if is_full else 16, 128, 128])
        crop = cv2.transform(crop, np.column_stack([linear, -linear @ black]))
        low, high = ((level - black[0]) * linear[0, 0] for level in (low, high))
    if (gain := _CONTRAST / max(high - low, 16)) > 1:
        darkest = low * (255 - _CONTRAST) / (255 - (high - low))
        crop = cv2.addWeighted(crop, gain, crop, 0, darkest - low * gain)
    return crop if crop.ndim == 3 else cv2.cvtColor(crop, cv2.COLOR_GRAY2RGB)
