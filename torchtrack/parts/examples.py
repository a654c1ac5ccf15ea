"""What the SVMs learn from: boxes on and off each part, in altered views of marked faces."""

import numpy as np
import torch
from torch import Tensor

from torchtrack.ops.poses import EYE_DISTANCE
from torchtrack.parts.alterations import Face, altered, clutter
from torchtrack.parts.boxes import BoxRule, overlap
from torchtrack.parts.classifiers import Likelihood
from torchtrack.parts.features import REACH, View, Viewer
from torchtrack.tracks import PART_NAMES

# How many altered views of the faces the SVMs learn from, by default.
VIEWS = 2000
# The boxes on each part in a view, and the boxes out of which its misses are chosen.
HITS, _CANDIDATES = 2, 32
# The standard deviations of a box's x and y in crop pixels, and of its log width and log height.
_HIT_ERROR, _NEAR_ERROR = (0.6, 0.6, 0.02, 0.02), (4.0, 3.0, 0.15, 0.15)
_WIDE_ERROR = (7.0, 7.0, 0.25, 0.3)
# A miss overlaps the true box by less than this IoU.
_MISS_BELOW = 0.75


def _jittered(
    boxes: Tensor, errors: tuple[float, ...], count: int, random: np.random.Generator
) -> Tensor:
    """Boxes (B, P, count, 4) scattered around boxes (B, P, 4)."""
    noise = torch.from_numpy(random.normal(0, errors, (*boxes.shape[:2], count, 4))).float()
    centres, sizes = boxes[:, :, None].split(2, -1)
    return torch.cat(
        [centres + noise[..., :2].clamp(-REACH, REACH), sizes * noise[..., 2:].exp()], -1
    )


def draw_examples(
    faces: list[Face], random: np.random.Generator, rival: Likelihood | None
) -> Tensor:
    """Descriptors (F, 7, N, 36) from one view of each face. A part's first `HITS` boxes are on it.

    Given a `rival`, most of the misses are the ones that it likes best out of many.
    """
    views = [altered(face, random) for face in faces]
    crops = torch.from_numpy(np.stack([view.image for view in views]))
    scenery = torch.from_numpy(np.stack([clutter(random) for _ in views]))
    true = BoxRule()(torch.from_numpy(np.stack([view.points for view in views])))
    viewer = Viewer(range(len(PART_NAMES)))

    def misses(
        view: View, around: Tensor, errors: tuple[float, ...], count: int, *, hard: bool = True
    ) -> Tensor:
        boxes = _jittered(around, errors, _CANDIDATES, random)
        merit = rival(view, boxes.mT) if rival and hard else torch.zeros(boxes.shape[:-1])
        merit[overlap(boxes, true[:, :, None])[1] >= _MISS_BELOW] = -torch.inf
        best = merit.argsort(dim=-1, descending=True, stable=True)[..., :count, None]
        return view.describe(boxes.take_along_dim(best, 2).mT)

    view = viewer(crops, true[..., :2])
    examples = [
        view.describe(_jittered(true, _HIT_ERROR, HITS, random).mT),
        misses(view, true, _NEAR_ERROR, 3, hard=False),
        misses(view, true, _WIDE_ERROR, 1),
    ]
    for images in (crops, scenery):
        distance = random.uniform(0.2, 0.9, true.shape[:2]) * EYE_DISTANCE
        away = distance * np.exp(2j * np.pi * random.random(true.shape[:2]))
        elsewhere = true.clone()
        elsewhere[..., :2] += torch.view_as_real(torch.from_numpy(away))
        examples.append(misses(viewer(images, elsewhere[..., :2]), elsewhere, _WIDE_ERROR, 1))
    return torch.cat(examples, 2)
