"""`PointTracker`: the public face of both point methods."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtrack.config import PointConfig, make_config
from torchtrack.landmarks import NUM_POINTS
from torchtrack.points.descriptors import Described
from torchtrack.points.robust import Robust
from torchtrack.streaming import Model, Tracker
from torchtrack.streaming.feed import Tracked
from torchtrack.streaming.model import CONFIDENCE, POINTS, SUCCESS
from torchtrack.tracks import Tracks


class PointTracker(Tracker[Tracks]):
    """Tracks 18 facial points. The keywords are the fields of `torchtrack.config.PointConfig`.

    >>> from torchtrack.synthetic import make_clip
    >>> clip = make_clip("happiness", frames=5)
    >>> [tracks] = PointTracker(reanchor=False).track([clip.frames], [clip.points[0]])
    >>> tuple(tracks.points.shape)
    (5, 18, 2)

    Attributes:
        success: Whether the latest frame of a live stream had a face.
        confidence: That frame's confidence, from 0 to 1.
    """

    def __init__(self, **settings: Any) -> None:
        self.config = make_config(PointConfig, settings)
        self.success, self.confidence = False, 0.0
        super().__init__(self.config)

    def start(self, frame: Any, points: Any = None) -> Tensor:
        """Begin a live stream at a uint8 frame (H, W) or RGB (H, W, 3). Returns as `update`."""
        return self._live_points(self._start(frame, points))

    def update(self, frame: Any) -> Tensor:
        """The points (18, 2) in a live stream's next frame; NaN while there is no face."""
        return self._live_points(self._update(frame))

    def _live_points(self, report: Tensor | None) -> Tensor:
        row = np.zeros(POINTS.stop, np.float32) if report is None else report.numpy()
        self.success, self.confidence = bool(row[SUCCESS]), float(row[CONFIDENCE])
        points = row[POINTS] + np.float32(0 if self.success else np.nan)
        return torch.from_numpy(points.reshape(NUM_POINTS, 2))

    def _make_model(self) -> Model:
        model: Model
        if self.config.method == "thesis":
            from torchtrack.points.thesis import Thesis

            model = Thesis(self.config, self.device)
        else:
            model = Robust(self.config, self.device)
        return Described(model) if self.config.descriptors else model

    def _result(self, tracked: Tracked) -> Tracks:
        frames = len(tracked.timestamps)
        width = POINTS.stop + self.config.descriptors * NUM_POINTS * 36
        reports = tracked.reports
        if reports is None:
            reports = np.zeros((frames, width), np.float32)
        success = reports[:, SUCCESS] > 0
        if not success.all():
            reports[~success, POINTS.start :] = np.nan
        descriptors = reports[:, POINTS.stop :].reshape(frames, NUM_POINTS, -1)
        return Tracks(
            reports[:, POINTS].reshape(frames, NUM_POINTS, 2),
            confidence=reports[:, CONFIDENCE],
            success=success,
            timestamps=tracked.timestamps,
            descriptors=descriptors if self.config.descriptors else None,
            info=tracked.info,
        )
