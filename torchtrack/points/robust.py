"""The robust method: adaptive templates in a crop that follows the head, and a shape fit."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.config import TrackerConfig
from torchtrack.filtering import Noise
from torchtrack.landmarks import NUM_POINTS, POINT_NAMES
from torchtrack.ops.ncc import ncc_maps, standardise
from torchtrack.ops.patches import cut_centred, cut_patches
from torchtrack.ops.poses import fit_pose, invert, level_pose, similarity_fitter, transform
from torchtrack.points.head import HeadMatcher
from torchtrack.points.matching import Matcher
from torchtrack.points.shape import ShapeFit
from torchtrack.streaming.model import (
    CONFIDENCE,
    LOST_BELOW,
    POINTS,
    Model,
    Recut,
    first_report,
    make_report,
    updated,
)

# Lengths are in crop pixels.
_CROP, _TEMPLATE, _REACH = 128, 15, 6
# The highest point lies this far down the crop, which leaves the most room for the jaw to drop.
_HEADROOM = 19.0


class _Kind(NamedTuple):
    """How a kind of point is tracked.

    Attributes:
        outward: Its window lies this far out from it, and
        down: this far down, away from the lids and teeth that would drag it along.
        rigidity: Its weight in the head's pose.
        doubt: Its measurement's error for each unit of NCC that it has lost to the first frame.
    """

    outward: float = 0
    down: float = 0
    rigidity: float = 0.05
    doubt: float = 1


_KINDS = {
    "nostril": _Kind(rigidity=1),
    "eye_inner": _Kind(outward=-4, down=2, rigidity=1, doubt=6),
    "eye_outer": _Kind(outward=5, down=2, rigidity=1, doubt=6),
    "lid_lower": _Kind(down=6, doubt=6),
    "lid_upper": _Kind(down=1),
    "brow_inner": _Kind(down=-2),
    "brow_outer": _Kind(down=-2),
    "lip_top": _Kind(down=-3, doubt=0),
    "lip_bottom": _Kind(doubt=0),
    "mouth": _Kind(doubt=0),
}
# The first frame's template has this weight at most. It fades in between these NCCs.
_NEUTRAL_WEIGHT, _UNLIKE, _ALIKE = 0.5, 0.3, 0.8
# A measurement's error beyond its particles' spread: always, and for each unit of NCC below 1.
_ERROR, _MISMATCH_ERROR = 0.2, 4.0
# The crop moves ahead by this share of the head's latest motion.
_MOMENTUM = 0.8
# The frames that may pass without a check, as the confidence rises past these values.
_CHECK_INTERVALS, _CHECK_CONFIDENCES = np.array([1, 3, 10, 45]), np.array([0.45, 0.6, 0.8])
# The share of a disagreement about the head's pose that the network wins; beyond the slack, all.
_POSE_GAIN, _POSE_SLACK = 0.2, 2.0
# How far from the network a point may lie: if rigid; else with the head turned, or as at first.
_SLACK_RIGID, _SLACK_TURNED, _SLACK_FRONTAL = 1.0, 1.5, 6.0
# From there on, over this distance, its correction grows to the whole way.
_SLACK_RAMP = 3.0
_UNDER_REPORTING = 2.0
# The first frame's template lets go of a point that is this far from its corrected place.
_LET_GO = 2.0
# A correction is made by this share a frame, plus this share of whatever exceeds this length.
_EASING, _HURRY, _GROSS = 0.15, 0.3, 4.0


class RobustState(NamedTuple):
    """Points are (B, 18, 2) in the next crop, and templates (B, 18, K) are standardised.

    Attributes:
        pose: Where to cut the next crop.
        report: Success, confidence and the points in the frame.
        points: Where the points are expected, before the whole face is matched.
        cloud: Their particles (B, 18, 2, N), as offsets.
        face: The whole face's template from the latest frame.
        recent: The points' templates from the latest frame.
        verified: Those from the frame that was last checked.
        neutral: Those from the first frame.
        shape: The first frame's points.
        fitter: Gives the head's pose from points: see `similarity_fitter`.
        bias: The first frame's points minus the landmark network's.
        pending: The correction that is still to be eased in.
    """

    pose: Tensor
    report: Tensor
    points: Tensor
    cloud: Tensor
    face: Tensor
    recent: Tensor
    verified: Tensor
    neutral: Tensor
    shape: Tensor
    fitter: Tensor
    bias: Tensor
    pending: Tensor


def _beyond(values: Tensor, limit: float) -> Tensor:
    return values - values.clamp(-limit, limit)


def _mean(values: Tensor) -> Tensor:
    """Over the points. `Tensor.mean` costs a small batch twice as much."""
    return values.sum(1, keepdim=True).div_(NUM_POINTS)


def _fade(likeness: Tensor) -> Tensor:
    return (likeness - _UNLIKE).div_(_ALIKE - _UNLIKE).clamp_(0, 1)


class Robust(Model[RobustState]):
    """See docs/tracking.md."""

    crop_size = _CROP
    is_supervised = can_compile = True

    def __init__(self, config: TrackerConfig, device: torch.device) -> None:
        self._particles = config.num_particles
        self._noise = Noise(config, device, filters=NUM_POINTS, dimensions=2, stratified=True)
        self._head, self._match = HeadMatcher(_CROP, device), Matcher(2 * _REACH + 1, device)
        self._fit = ShapeFit(device)
        kinds = [_KINDS[n.removesuffix("_left").removesuffix("_right")] for n in POINT_NAMES]
        sides = torch.tensor([-1 if name.endswith("left") else 1 for name in POINT_NAMES])
        outward, down, rigidity, doubt = torch.tensor(kinds).T
        self._windows = torch.stack([outward * sides, down], 1).to(device)
        # From a point to its search patch's corner, and from that corner to the map's first cell.
        self._to_corner = self._windows - (_TEMPLATE // 2 + _REACH)
        self._to_origin = _TEMPLATE // 2 - self._windows
        self._rigidity, self._doubt = rigidity.to(device), doubt.view(-1, 1, 1).to(device)
        self._identity = torch.eye(2, device=device)

    def place(self, points: Tensor) -> Tensor:
        heights = transform(invert(level_pose(points, _CROP, 0)), points)[..., 1]
        return level_pose(points, _CROP, _HEADROOM - heights.amin(1, keepdim=True))

    def _templates(self, crops: Tensor, points: Tensor) -> Tensor:
        return standardise(cut_centred(crops, points + self._windows, _TEMPLATE))

    def start(self, crops: Tensor, pose: Tensor, points: Tensor, seen: Tensor) -> RobustState:
        inward = invert(pose)
        shape = transform(inward, points)
        templates = self._templates(crops, shape)
        return RobustState(
            pose=pose,
            report=first_report(templates, points),
            points=shape,
            cloud=shape.new_zeros(*shape.shape, self._particles),
            face=self._head.template(self._head.shrink(crops), torch.zeros_like(shape[:, :1])),
            recent=templates,
            verified=templates,
            neutral=templates,
            shape=shape,
            fitter=similarity_fitter(shape, self._rigidity),
            bias=shape - transform(inward, seen),
            pending=torch.zeros_like(shape),
        )

    def step(self, state: RobustState, crops: Tensor, frame: Tensor) -> RobustState:
        thumbnails = self._head.shrink(crops)
        expected = state.points + self._head.shift(thumbnails, state.face)

        # NCC is linear in the template, so one map scores the mixture of two.
        likeness = (state.neutral * state.recent).sum(-1, keepdim=True)
        along_x, along_y = state.pending.abs().split(1, 2)
        settled = (along_x + along_y).neg_().add_(_LET_GO).clamp_(0, 1)
        weight = _fade(likeness).mul_(settled).mul_(_NEUTRAL_WEIGHT)
        templates = (state.neutral - state.recent).mul_(weight).add_(state.recent)
        wanted = (expected + self._to_corner).round_()
        patches, corners = cut_patches(crops, wanted, _TEMPLATE + 2 * _REACH)
        start = expected - corners.add_(self._to_origin)
        maps = ncc_maps(patches, templates)
        found = self._match(maps, start, state.cloud, self._noise.draw(frame))

        error = (1 - likeness.unsqueeze(-1)).mul_(self._doubt)
        error = error.add_(found.mismatch * _MISMATCH_ERROR).add_(_ERROR).square_()
        precision = self._inverse(found.covariance + error * self._identity)
        eased = (state.pending * _EASING).add_(_beyond(state.pending, _GROSS).mul_(_HURRY))
        points = self._fit(state.shape, expected, found.mean - start, precision).add_(eased)
        recent = self._templates(crops, points)

        agreement = _mean((recent * state.verified).sum(-1))
        matched = 1 - _mean(found.mismatch.flatten(1)) * 2
        confidence = torch.minimum(agreement, matched).clamp_(0, 1)
        success = (confidence > LOST_BELOW).float()
        in_frame = transform(state.pose, points)
        pose = fit_pose(state.fitter, in_frame)
        following = transform(invert(pose), in_frame)
        motion = _mean(in_frame - state.report[:, POINTS].view_as(points))[:, 0]
        pose[:, :, 2].add_(motion.mul_(state.report[:, :1]).mul_(_MOMENTUM))
        face = self._head.template(thumbnails, _mean(points - state.points))

        # Without success it waits, in place, for the face that it last knew.
        keep = success.unsqueeze(-1)
        return updated(
            state,
            pose=state.pose.lerp(pose, keep),
            report=make_report(success, confidence, in_frame),
            points=state.points.lerp(following, keep),
            cloud=found.cloud,
            face=state.face.lerp(face, keep),
            recent=state.recent.lerp(recent, keep),
            pending=state.pending - eased,
        )

    def _inverse(self, matrices: Tensor) -> Tensor:
        """Of symmetric 2x2 matrices."""
        a, b, _, d = matrices.view(*matrices.shape[:2], 4, 1, 1).unbind(2)
        return ((a + d) * self._identity).sub_(matrices).div_((a * d).sub_(b * b))

    def is_due(self, report: NDArray[np.float32], waited: NDArray[np.int64]) -> NDArray[np.bool_]:
        return waited >= _CHECK_INTERVALS[_CHECK_CONFIDENCES.searchsorted(report[:, CONFIDENCE])]

    def correct(self, state: RobustState, seen: Tensor, recut: Recut) -> RobustState:
        tracked = state.report[:, POINTS].reshape(seen.shape)
        inward = invert(fit_pose(state.fitter, tracked))
        gap = transform(inward, seen) + state.bias - transform(inward, tracked)
        head = transform(fit_pose(state.fitter, gap), state.shape)
        own = gap - head
        # The network under-reports expression, so any stronger form of what it sees agrees with it.
        moved = transform(inward, tracked) - state.shape
        reported = moved + own
        strength = (moved * reported).sum(-1) / reported.square().sum(-1).clamp(min=1e-6)
        own = reported * strength.clamp(1, _UNDER_REPORTING).unsqueeze(-1) - moved
        likeness = torch.linalg.vecdot(state.neutral, state.recent) * self._rigidity
        frontal = _fade(likeness.sum(1, keepdim=True) / self._rigidity.sum())
        slack = _SLACK_TURNED + frontal * (_SLACK_FRONTAL - _SLACK_TURNED)
        slack = torch.where(self._rigidity == 1, _SLACK_RIGID, slack)
        excess = (own.square().sum(-1).sqrt() - slack).div(_SLACK_RAMP).clamp(0, 1)
        head = head * _POSE_GAIN + _beyond(head, _POSE_SLACK) * (1 - _POSE_GAIN)
        pending = head + own * excess.unsqueeze(-1)
        return updated(state, pending=pending, verified=state.recent.clone())

    def resume(self, state: RobustState, crops: Tensor, pose: Tensor, seen: Tensor) -> RobustState:
        points = transform(pose, transform(invert(pose), seen) + state.bias)
        return updated(
            self.start(crops, pose, points, seen),
            neutral=state.neutral,
            shape=state.shape,
            fitter=state.fitter,
            bias=state.bias,
        )
