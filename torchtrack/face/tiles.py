"""Where to run the detector, which misses faces under about 8% of the width that it is shown."""

import math

import numpy as np

from torchtrack.face.crop import Image, Region

# Each level's tile, as a share of the frame's longer side. Neighbours overlap by a quarter or more.
_LEVELS = (0.45, 0.2)
_SMALLEST_TILE = 96
_THUMBNAIL = 96


def whole(frame: Image) -> Region:
    """The square around the frame."""
    height, width = frame.shape[:2]
    return Region(complex(width - 1, height - 1) / 2, max(height, width))


def tile_levels(frame: Image) -> list[list[Region]]:
    """Grids of ever smaller tiles that cover the frame."""
    height, width = frame.shape[:2]
    sides = [share * max(height, width) for share in _LEVELS]
    return [
        [Region(complex(x, y), side) for y in _centres(height, side) for x in _centres(width, side)]
        for side in sides
        if side >= _SMALLEST_TILE
    ]


def _centres(length: int, side: float) -> list[float]:
    if side >= length:
        return [length / 2]
    count = math.ceil((length - side) / (0.75 * side)) + 1
    return np.linspace(side / 2, length - side / 2, count).tolist()


class TileRota:
    """Picks a tile a frame: the one that changed most, or waited longest, since its last turn."""

    def __init__(self, frame: Image) -> None:
        self._tiles = [tile for level in tile_levels(frame) for tile in level]
        rows, columns = np.indices((_THUMBNAIL, _THUMBNAIL))
        pose = whole(frame).pose(_THUMBNAIL)
        x, y = pose @ np.stack([columns.ravel(), rows.ravel(), np.ones(rows.size)])
        self._cells = [
            np.flatnonzero(
                np.maximum(abs(x - tile.centre.real), abs(y - tile.centre.imag))
                < 0.4 * abs(tile.axis)
            )
            for tile in self._tiles
        ]
        self._seen = self._glance(frame)
        self._waited = np.zeros(len(self._tiles))

    def _glance(self, frame: Image) -> list[np.ndarray]:
        thumbnail = whole(frame).cut(frame, _THUMBNAIL).ravel().astype(np.float32)
        return [thumbnail[cells] for cells in self._cells]

    def next(self, frame: Image) -> list[Region]:
        """The tile to search in this frame, or none if the frame is too small to need tiles."""
        if not self._tiles:
            return []
        now = self._glance(frame)
        change = [abs(new - old).mean() for new, old in zip(now, self._seen, strict=True)]
        self._waited += 1
        chosen = int(np.argmax(change + 0.3 * self._waited))
        self._seen[chosen], self._waited[chosen] = now[chosen], 0
        return [self._tiles[chosen]]
