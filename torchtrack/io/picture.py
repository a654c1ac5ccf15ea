"""A frame as the trackers take it: in square pixels, with its colour at hand."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class Chroma(NamedTuple):
    """A video frame's two colour planes, at any resolution, and whether its levels span 0-255."""

    blue: NDArray[np.uint8]
    red: NDArray[np.uint8]
    full_range: bool


class Picture(NamedTuple):
    """One upright frame.

    Attributes:
        pixels: uint8 grey (H, W) or RGB (H, W, 3); an array, or a tensor on a GPU.
        chroma: Gives the colour of a video frame, whose `pixels` are its luma.
        aspect: By how much the stored frame was widened to make its pixels square.
    """

    pixels: Any
    chroma: Callable[[], Chroma] | None = None
    aspect: float = 1.0

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    def squared(self, aspect: float) -> "Picture":
        """This picture, whose pixels are `aspect` times as wide as high, in square ones."""
        height, width = self.size
        wanted = max(round(width * aspect), 1)
        if wanted == width:
            return self
        return Picture(cv2.resize(self.pixels, (wanted, height)), self.chroma, wanted / width)
