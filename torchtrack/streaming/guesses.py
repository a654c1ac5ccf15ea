"""Guessing where a face is in frames far apart, so that the network sees them all in one batch."""

from collections.abc import Iterable, Iterator, Sequence

import cv2

from torchtrack.face.crop import Region
from torchtrack.streaming.scene import Frame

# A view is this much larger than the face's region. Its side and the template's, in pixels.
_VIEW, _SIDE, _TEMPLATE = 1.5, 60, 24
_MARGIN = (_SIDE - _TEMPLATE) // 2
_LEAST_MATCH = 0.4


def guess_regions(
    start: Frame, region: Region, frames: Iterable[Frame]
) -> Iterator[tuple[Frame, Region]]:
    """The region in each of the next frames, for as long as a coarse picture of it matches."""
    view = Region(region.centre, region.axis * _VIEW)
    image = view.cut(start.picture.pixels, _SIDE)
    corner: Sequence[int] = (_MARGIN, _MARGIN)
    for frame in frames:
        template = image[corner[1] :, corner[0] :][:_TEMPLATE, :_TEMPLATE]
        view = Region(region.centre, view.axis)
        image = view.cut(frame.picture.pixels, _SIDE)
        _, best, _, corner = cv2.minMaxLoc(cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED))
        if best < _LEAST_MATCH:
            return
        shift = complex(corner[0] - _MARGIN, corner[1] - _MARGIN) * view.axis / _SIDE
        region = Region(region.centre + shift, region.axis)
        yield frame, region
