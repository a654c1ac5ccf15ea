"""A frame as video stores it, so that one can be drawn on and encoded without passing RGB."""

from typing import Any

import cv2
import numpy as np

from torchtrack.io.picture import Picture

BLACK, GREY = 16, 128
# From levels that span 0-255 to video's own.
_LUMA, _CHROMA = ((np.arange(256) * span / 255 + 16.5).astype(np.uint8) for span in (219, 224))


class Yuv:
    """A frame in 8-bit 4:2:0 with limited range. An odd side grows by one pixel.

    Attributes:
        buffer: (H * 3 / 2, W) all of it, as FFmpeg's `yuv420p`.
        planes: Views of its luma (H, W) and of its two colour planes (H / 2, W / 2).
    """

    def __init__(self, height: int, width: int) -> None:
        height, width = height + height % 2, width + width % 2
        self.buffer = np.empty((height * 3 // 2, width), np.uint8)
        self.planes = [self.buffer[:height], *self.buffer[height:].reshape(2, height // 2, -1)]

    @classmethod
    def of(cls, picture: Picture) -> "Yuv":
        """A copy of a picture: RGB as in BT.601, and a video's planes in their own matrix."""
        frame, pixels = cls(*picture.size), picture.pixels
        if picture.size != frame.planes[0].shape:
            below, right = np.remainder(picture.size, 2).tolist()
            pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)
        if pixels.ndim == 3:
            cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420, frame.buffer)
        elif picture.chroma is None:
            cv2.LUT(pixels, _LUMA, frame.planes[0])
            frame.buffer[len(pixels) :] = GREY
        else:
            blue, red, is_full = picture.chroma()
            for source, plane in zip((pixels, blue, red), frame.planes, strict=True):
                _resize(source, plane)
                if is_full:
                    cv2.LUT(plane, _LUMA if source is pixels else _CHROMA, plane)
        return frame

    def within(self, height: int, width: int) -> tuple["Yuv", Any, Any]:
        """This frame as large as fits in another size, between black bars.

        Returns that frame, and the scale (x, y) and the corner (x, y) of this one in it.
        """
        own, outer = np.array(self.planes[0].shape), Yuv(height, width)
        room = np.array(outer.planes[0].shape)
        size = np.maximum(np.rint(own * min(room / own) / 2).astype(int), 1) * 2
        corner = (room - size) // 4 * 2
        for source, plane, blank in zip(
            self.planes, outer.planes, (BLACK, GREY, GREY), strict=True
        ):
            (top, left), (bottom, right) = np.array([corner, corner + size]) * len(plane) // room[0]
            plane[:] = blank
            _resize(source, plane[top:bottom, left:right])
        return outer, (size / own)[::-1], corner[::-1]


def _resize(source: Any, target: Any) -> None:
    if source.shape == target.shape:
        target[:] = source
    else:
        cv2.resize(source, target.shape[::-1], target)
