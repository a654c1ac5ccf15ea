"""Describing the tracked faces' appearance, every few frames, in batches."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face import appearance
from torchtrack.face.finder import Points
from torchtrack.io.picture import Picture
from torchtrack.landmarks import NUM_POINTS
from torchtrack.streaming.croppers import cut_crops
from torchtrack.streaming.drivers import Sighting
from torchtrack.tasks import Task, ask, patience

# The most descriptions a second, and the fewest frames from one to the next.
_RATE, _LEAST_SPACING = 10, 3
_BATCH = {"cpu": 32}


class Describer:
    """Adds `appearance` to the tracklets' samples."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def describe(self, sightings: Sequence[Sighting], fps: float, *, ends: bool) -> Task[None]:
        """Describe every few frames of these, each tracklet's first, and with `ends` its latest."""
        spacing = max(round(fps / _RATE), _LEAST_SPACING)
        chosen = [
            (tracklet, frame, own[:NUM_POINTS])
            for tracklet, frames, points in sightings
            for frame, own in zip(frames, points, strict=True)
            if frame.number % spacing == 0
            or frame.number in (tracklet.first.number, ends and tracklet.last.number)
        ]
        rows = yield from ask(self._describe_all, [(own.picture, at) for _, own, at in chosen])
        for (tracklet, frame, _), row in zip(chosen, rows, strict=True):
            tracklet.samples["appearance"].append((frame.number, row))

    @patience(5)
    @torch.inference_mode()
    def _describe_all(self, faces: list[tuple[Picture, Points]]) -> NDArray[np.float32]:
        pictures, points = zip(*faces, strict=True)
        pose = appearance.place(torch.from_numpy(np.array(points, np.float32)).to(self._device))
        crops = cut_crops(pictures, pose, appearance.SIZE)
        batches = crops.split(_BATCH.get(self._device.type, 4096))
        return torch.cat([appearance.describe(batch) for batch in batches]).cpu().numpy()
