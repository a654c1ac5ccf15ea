"""`PartTracker`: the public face of the four part modes."""

from typing import Any

import numpy as np
import torch

from torchtrack.config import PartConfig, make_config
from torchtrack.face.cascade import CascadeFinder
from torchtrack.face.finder import Finder
from torchtrack.parts.boxes import EYE_LEFT, LIPS, BoxRule, to_corner, with_uppers
from torchtrack.parts.classifiers import load_classifiers
from torchtrack.parts.condensation import Condensation
from torchtrack.parts.joint import Joint
from torchtrack.streaming import Model, Tracker
from torchtrack.streaming.results import Followed
from torchtrack.tracks import PART_MODELS, PART_NAMES, PartTracks


class PartTracker(Tracker[PartTracks]):
    """Tracks eyes, brows and lips as boxes. The keywords are the fields of `PartConfig`.

    >>> from torchtrack.synthetic import make_clip
    >>> clip = make_clip("happiness", frames=5)
    >>> [tracks] = PartTracker(mode="best", detector="adaboost").track([clip.frames])
    >>> tuple(tracks.boxes.shape)
    (5, 7, 4)
    """

    _BATCH_LIMITS = {"cpu": (32, 800), "cuda": (4096, 102_400)}  # noqa: RUF012

    def __init__(self, **settings: Any) -> None:
        self.config = make_config(PartConfig, settings)
        super().__init__(self.config)

    def _make_model(self, points: int) -> Model:
        method = Joint if self.config.mode == "joint" else Condensation
        return method(self.config, load_classifiers(self.config.model), self.device)

    def _make_finder(self) -> Finder:
        return CascadeFinder() if self.config.detector == "adaboost" else super()._make_finder()

    def _result(self, followed: Followed) -> PartTracks:
        rows = {name: torch.from_numpy(values) for name, values in followed.rows.items()}
        success, zeros = rows["success"], torch.zeros_like(rows["shot"])
        model = rows.get("model", zeros).masked_fill(~success, -1)
        if "offsets" in rows:
            boxes = with_uppers(BoxRule()(rows["points"])[:, LIPS:] + rows["offsets"])
        else:
            boxes = rows.get("boxes", torch.full((len(success), len(PART_NAMES), 4), np.nan))
            boxes[model != PART_MODELS.index("five"), EYE_LEFT:] = np.nan
        boxes, aspects = to_corner(boxes), torch.from_numpy(followed.timing.aspects)[:, None]
        boxes[..., 0] = (boxes[..., 0] + 0.5) / aspects - 0.5
        boxes[..., 2] /= aspects
        return PartTracks(
            boxes=boxes,
            model=model,
            score=rows.get("score", zeros.float()).masked_fill(~success, 0),
            success=success,
            timestamps=torch.from_numpy(followed.timing.timestamps),
            shot=rows["shot"],
            restarts=int(rows.get("restarted", zeros).sum()) + max(followed.starts - 1, 0),
            info=followed.info,
        )
