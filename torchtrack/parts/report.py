"""The columns that end every part model's report of a frame."""

import numpy as np
import torch
from torch import Tensor

from torchtrack.parts.boxes import EYE_LEFT, to_corner
from torchtrack.streaming.feed import Tracked
from torchtrack.streaming.model import SUCCESS
from torchtrack.tracks import PART_MODELS, PART_NAMES, PartTracks

BOXES = slice(-4 * len(PART_NAMES), None)
MODEL, SCORE, RESTARTS = range(BOXES.start - 3, BOXES.start)


def part_report(
    head: Tensor, model: Tensor, score: Tensor, restarts: Tensor, boxes: Tensor
) -> Tensor:
    """A report from its first columns, three more (B, 1), and boxes (B, 7, 4) in the frame."""
    return torch.cat([head, model.float(), score, restarts, boxes.flatten(1)], 1)


def read_reports(tracked: Tracked, *, always_apart: bool) -> PartTracks:
    """A clip's result. Unless `always_apart`, eyes and brows have boxes only where `five` won."""
    rows = tracked.reports
    if rows is None:
        rows = np.zeros((len(tracked.timestamps), 1 - MODEL), np.float32)
    reports = torch.from_numpy(rows)
    success = reports[:, SUCCESS] > 0
    model = reports[:, MODEL].long().masked_fill_(~success, -1)
    boxes = to_corner(reports[:, BOXES].view(-1, len(PART_NAMES), 4))
    boxes[~success] = torch.nan
    if not always_apart:
        boxes[model != PART_MODELS.index("five"), EYE_LEFT:] = torch.nan
    return PartTracks(
        boxes=boxes,
        model=model,
        score=reports[:, SCORE].masked_fill(~success, 0),
        success=success,
        timestamps=torch.from_numpy(tracked.timestamps),
        shot=torch.zeros_like(model),
        restarts=int(reports[-1, RESTARTS]) if success.any() else 0,
        info=tracked.info,
    )
