"""The paper's tracker: CONDENSATION for three components, for five, or for both at once."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from torchtrack.config import PartConfig
from torchtrack.filtering import Draws, Noise, particle_step
from torchtrack.ops.poses import EYE_DISTANCE, invert, transform
from torchtrack.parts import boxes as part
from torchtrack.parts.classifiers import Likelihood
from torchtrack.parts.features import REACH, Viewer
from torchtrack.parts.layout import is_face, spread
from torchtrack.parts.motion import SETTLING_FRAMES, walk
from torchtrack.streaming.model import Model, Report
from torchtrack.svm import ModelFile
from torchtrack.tracks import PART_MODELS

# Each model's parts. A brow shares its particles with the eye two places before it.
_PARTS = {
    "three": (part.UPPER_LEFT, part.UPPER_RIGHT, part.LIPS),
    "five": (part.LIPS, part.EYE_LEFT, part.EYE_RIGHT, part.BROW_LEFT, part.BROW_RIGHT),
}
_CROP = 160
# The random walk's standard deviations in crop pixels, for x, y, width and height. A brow takes
# its eye's step, and then its own.
_STEP, _BROW_STEP = (3.5, 3.0, 1.0, 1.0), (0.7, 1.0, 1.0, 1.0)
# The least and greatest size of a box, as multiples of its kind's usual one. Mouths open.
_SIZES, _TALLEST_LIPS = (0.85, 1.2), 1.8
# A model has lost track when the geometric mean of its parts' probabilities is below the first of
# these. It then needs a restart, or else the second.
_LOST_BELOW, _FOUND_FROM = 0.04, 0.2
# The fewest frames between two looks for the face, while just one of two models is lost.
_LOOK_INTERVAL = 6
# The share of a change in the face's size that the crop follows in a frame.
_ZOOM_GAIN = 0.2


class CondensationState(NamedTuple):
    """The boxes of M models, P in all.

    Attributes:
        pose: Where to cut the next crop, which is upright.
        points: Where the detector's points (B, 18, 2) were in its crop.
        particles: (B, P, 4, N) in the next crop, of equal weight.
        scores: (B, M), each model's geometric mean; 0 if it is lost.
    """

    pose: Tensor
    points: Tensor
    particles: Tensor
    scores: Tensor


_After = tuple[CondensationState, Report]


class _Estimate(NamedTuple):
    """The resampled particles, their mean boxes (B, P, 4, 1), and those boxes' log scores."""

    particles: Tensor
    means: Tensor
    log_scores: Tensor


def _axes(pose: Tensor) -> tuple[Tensor, Tensor]:
    """The zoom (B, 1, 1, 1) and shift (B, 1, 4, 1) that take boxes from upright crops to frames."""
    return pose[:, :1, :1, None], F.pad(pose[:, None, :, 2:], (0, 0, 0, 2))


def _upright(centre: Tensor, zoom: Tensor) -> Tensor:
    """The pose of a crop around `centre` (B, 2), with `zoom` (B, 1) frame pixels to a pixel."""
    x, y = (centre - zoom * ((_CROP - 1) / 2)).split(1, 1)
    zero = torch.zeros_like(zoom)
    return torch.cat([zoom, zero, x, zero, zoom, y], 1).view(-1, 2, 3)


class Condensation(Model[CondensationState]):
    """Modes `three`, `five` and `best`. See docs/parts.md.

    Its report has the `boxes` (B, 7, 4), the `model` that won and its `score`, and how many models
    were just `restarted`. The confidence is the lower of the models' scores.
    """

    crop_size = _CROP

    def __init__(self, config: PartConfig, model: ModelFile, device: torch.device) -> None:
        names = PART_MODELS if config.mode == "best" else (config.mode,)
        parts = [each for name in names for each in _PARTS[name]]
        kinds = [part.PART_KINDS[each] for each in parts]
        self._names, self._count = names, config.num_particles
        self._lengths = [len(_PARTS[name]) for name in names]
        self._by_product = config.scoring == "product"
        self._rule, self._viewer = part.BoxRule(device), Viewer(parts, device)
        self._likelihood = Likelihood(model.svms, parts, device)
        self._noise = Noise(config, device, filters=len(parts), dimensions=4)

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, device=device)

        self._parts = tensor(parts)
        self._owners = tensor([index for index, name in enumerate(names) for _ in _PARTS[name]])
        self._numbers = tensor([PART_MODELS.index(name) for name in names])
        # Each box's particle filter, named by its first box; and the other box of that filter.
        self._filters = tensor([slot - 2 * (kind == "brow") for slot, kind in enumerate(kinds)])
        ahead = [{"eye": 2, "brow": -2}.get(kind, 0) for kind in kinds]
        self._partners = tensor([slot + offset for slot, offset in enumerate(ahead)])
        self._is_paired = tensor([[float(offset != 0)] for offset in ahead])
        follows = [[float(kind == "brow")] * 2 + [0.0] * 2 for kind in kinds]
        self._follows = tensor(follows)[..., None]
        self._steps = tensor([_BROW_STEP if kind == "brow" else _STEP for kind in kinds])[..., None]
        usual = np.array([model.arrays[kind] for kind in kinds], np.float32) * EYE_DISTANCE
        least, most = usual * _SIZES[0], usual * _SIZES[1]
        most[np.equal(parts, part.LIPS), 1] *= _TALLEST_LIPS / _SIZES[1]
        reach = np.full_like(usual, REACH)
        self._lower = tensor(np.hstack([-reach, least]))[..., None]
        self._upper = tensor(np.hstack([reach, most]))[..., None]
        self._usual_spread = float(model.arrays["spread"]) * EYE_DISTANCE

    def place(self, points: Tensor) -> Tensor:
        zoom = part.eye_distances(points) / EYE_DISTANCE
        return _upright(spread(self._rule(points))[0], zoom)

    def start(self, crops: Tensor, pose: Tensor, points: Tensor) -> _After:
        return self._settle(self._fresh(pose, points), crops, pose, points)

    def step(self, state: CondensationState, crops: Tensor, frame: Tensor) -> _After:
        estimate = self._filter(state.particles, crops, frame)
        needed = torch.where(state.scores == 0, _FOUND_FROM, _LOST_BELOW)
        return self._conclude(estimate, state.particles, state.pose, state.points, needed)

    def is_due(self, latest: dict[str, Any], waited: int) -> bool:
        return not latest["success"] or (latest["confidence"] == 0 and waited >= _LOOK_INTERVAL)

    def resume(
        self, state: CondensationState, crops: Tensor, pose: Tensor, points: Tensor
    ) -> _After:
        is_lost = state.scores == 0
        kept = self._moved(state.particles, state.pose, pose)
        fresh = self._fresh(pose, points)
        particles = torch.where(is_lost[:, self._owners, None, None], fresh, kept)
        after, report = self._settle(particles, crops, pose, points)
        return after, report | {"restarted": is_lost.sum(1)}

    def _fresh(self, pose: Tensor, points: Tensor) -> Tensor:
        zoom, shift = _axes(pose)
        boxes = (self._rule(points)[:, self._parts, :, None] - shift) / zoom
        return boxes.repeat(1, 1, 1, self._count)

    @staticmethod
    def _moved(particles: Tensor, pose: Tensor, new_pose: Tensor) -> Tensor:
        (zoom, shift), (new_zoom, new_shift) = _axes(pose), _axes(new_pose)
        return (particles * (zoom / new_zoom)).add_((shift - new_shift) / new_zoom)

    def _settle(self, particles: Tensor, crops: Tensor, pose: Tensor, points: Tensor) -> _After:
        for frame in SETTLING_FRAMES:
            number = torch.full((len(pose),), frame, device=pose.device)
            estimate = self._filter(particles, crops, number)
            particles = estimate.particles
        return self._conclude(
            estimate, particles, pose, transform(invert(pose), points), _LOST_BELOW
        )

    def _filter(self, particles: Tensor, crops: Tensor, frame: Tensor) -> _Estimate:
        centres = particles[:, :, :2].mean(-1).clamp_(REACH, _CROP - REACH)
        view = self._viewer(crops, centres)
        anchor = F.pad(centres, (0, 2))[..., None]

        def propose(uniform: Tensor) -> Tensor:
            steps = walk(self._steps, uniform)
            steps += steps[:, self._filters].mul_(self._follows)
            return steps.add_(particles).clamp_(anchor + self._lower, anchor + self._upper)

        def weigh(boxes: Tensor) -> Tensor:
            own = self._likelihood(view, boxes)
            return own[:, self._partners].mul_(self._is_paired).add_(own)  # equation 9

        uniform, picks = self._noise.draw(frame)
        posterior = particle_step(propose, weigh, Draws(uniform, picks[:, self._filters]))
        means = posterior.mean[..., None]
        return _Estimate(posterior.particles, means, self._likelihood(view, means)[..., 0])

    def _conclude(
        self,
        estimate: _Estimate,
        before: Tensor,
        pose: Tensor,
        points: Tensor,
        needed: Tensor | float,
    ) -> _After:
        """Choose between the models by equations 11 and 12, and centre the crop on the winner."""
        particles, means, log_scores = estimate
        runs = log_scores.split(self._lengths, 1)
        products = torch.stack([run.sum(1) for run in runs], 1).exp_()
        scores = torch.stack([run.mean(1) for run in runs], 1).exp_()
        zoom, shift = _axes(pose)
        found = (means * zoom).add_(shift)[..., 0].split(self._lengths, 1)
        whole = [
            part.with_uppers(own) if name == "five" else F.pad(own, (0, 0, 0, 4))
            for name, own in zip(self._names, found, strict=True)
        ]
        is_tracking = (scores >= needed) & torch.stack([is_face(own) for own in whole], 1)
        scores *= is_tracking
        compared = products * is_tracking if self._by_product else scores
        score, winner = compared.max(1, keepdim=True)
        success = is_tracking.any(1, keepdim=True)
        # A lost model waits where it was. Left to roam, it would find something that scores well.
        particles = torch.where(is_tracking[:, self._owners, None, None], particles, before)
        boxes = torch.where(winner[..., None] == 0, whole[0], whole[-1])

        middle, size = spread(boxes)
        zoom = zoom.view(-1, 1)
        growth = (size / (zoom * self._usual_spread)).clamp_(0.8, 1.25).sub_(1).mul_(_ZOOM_GAIN)
        centred = _upright(middle, growth.add_(1).mul_(zoom))
        following = torch.where(success[..., None], centred, pose)
        report = {
            "success": success[:, 0],
            "confidence": scores.amin(1),
            "points": transform(following, points),
            "boxes": boxes,
            "model": self._numbers[winner[:, 0]],
            "score": score[:, 0],
            "restarted": torch.zeros_like(winner[:, 0]),
        }
        particles = self._moved(particles, pose, following)
        return CondensationState(following, points, particles, scores), report
