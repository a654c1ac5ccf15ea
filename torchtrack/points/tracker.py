"""`PointTracker`: the public face of both point methods."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtrack.config import PointConfig, make_config
from torchtrack.errors import InputError
from torchtrack.landmarks import NUM_POINTS, widen
from torchtrack.ops.hog import HOG_LENGTH
from torchtrack.points.robust import Robust
from torchtrack.streaming import Model, Tracker
from torchtrack.streaming.results import Followed
from torchtrack.tracks import Tracks


class PointTracker(Tracker[Tracks]):
    """Tracks 18 facial points, or your own. The keywords are those of `config.PointConfig`.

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
        self.config = config = make_config(PointConfig, settings)
        self.success, self.confidence = False, 0.0
        self._latest: Any = None
        describes = config.rechecks if config.appearance is None else config.appearance
        super().__init__(config, is_causal=config.causal, describes=describes)

    @property
    def latest(self) -> Any:
        """The `Tracks` of a live stream's latest frame; with `face="all"`, a list of them."""
        if self._latest is None:
            raise InputError("call start(frame) before reading latest")
        return self._latest

    def start(self, frame: Any, points: Any = None) -> Tensor:
        """Begin a live stream at a frame (H, W), (H, W, 3) or (3, H, W). Returns as `update`."""
        return self._live_points(self._start(frame, points))

    def update(self, frame: Any) -> Tensor:
        """The points (18, 2) in a live stream's next frame; NaN while there is no face.

        With `face="all"` they are (F, 18, 2), for all the faces so far.
        """
        return self._live_points(self._update(frame))

    def _live_points(self, latest: Tracks | list[Tracks]) -> Tensor:
        self._latest, faces = latest, latest if isinstance(latest, list) else [latest]
        self.success = any(each.success.item() for each in faces)
        self.confidence = max(each.confidence.item() for each in faces)
        points = torch.cat([each.points for each in faces])
        return points if faces is latest else points[0]

    def _make_model(self, points: int) -> Model:
        if self.config.method == "thesis":
            from torchtrack.points.thesis import Thesis

            return Thesis(self.config, self.device)
        own, describes = points - NUM_POINTS, self.config.descriptors
        return Robust(self.config, self.device, own=own, describes=describes)

    def _result(self, followed: Followed) -> Tracks:
        rows, timing, count = followed.rows, followed.timing, followed.points
        frames, own = len(timing.timestamps), slice(NUM_POINTS if count > NUM_POINTS else 0, None)

        def by_point(name: str, width: int) -> Any:
            values = rows[name] if name in rows else np.full((frames, count, width), np.nan, "f4")
            return values[:, own]

        eyes, mouth = rows.get("visible", np.zeros((frames, 2), bool)).T
        return Tracks(
            widen(by_point("points", 2), 1 / timing.aspects),
            confidence=rows.get("confidence", np.zeros(frames)),
            success=rows["success"],
            timestamps=timing.timestamps,
            shot=rows["shot"],
            eyes_visible=eyes,
            mouth_visible=mouth,
            pixel_aspect=timing.aspects,
            motion=by_point("motion", 2) if self.config.rechecks else None,
            descriptors=by_point("descriptors", HOG_LENGTH) if self.config.descriptors else None,
            meshes=followed.samples.get("meshes"),
            appearance=followed.samples.get("appearance"),
            info=followed.info,
        )
