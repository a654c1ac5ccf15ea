"""The robust method: adaptive templates in a crop that follows the head, and a shape fit."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.config import TrackerConfig
from torchtrack.filtering import Noise
from torchtrack.landmarks import NUM_POINTS, POINT_NAMES
from torchtrack.ops.ncc import ncc_maps, standardise
from torchtrack.ops.patches import cut_centred, cut_patches
from torchtrack.ops.poses import invert, level_pose, similarity_fitter, transform
from torchtrack.points.matching import match
from torchtrack.points.shape import ShapeFit, K
from torchtrack.streaming.model import CONFIDENCE, POINTS, Model

# Sizes in crop pixels.
_CROP, _EYE_ROW = 128, 43.0
_TEMPLATE, _REACH = int(K("TPL", 15)), 6
# The whole face is matched at a quarter of the resolution.
_SHRINK, _FACE_REACH = 4, 6
# How far each kind of point is trusted to move with the head alone.
_RIGIDITY = {"nostril": 1.0, "eye": 1.0, "lid": 0.05, "brow": 0.05, "lip": 0.05, "mouth": 0.05}
# The neutral template's greatest weight, and the NCC at which that is gone and is full.
_NEUTRAL_WEIGHT, _NEUTRAL_FADE = K("NW", 0.5), (K("F0", 0.5), K("F1", 0.9))
# A measurement's error beyond its particles' spread: always, and for each unit of NCC below 1.
_ERROR, _MISMATCH_ERROR = K("ERR", 0.2), K("MERR", 4.0)
_MOMENTUM = K("MOM", 0.5)
_LOST_BELOW = K("LOST", 0.3)
# The frames that may pass without a check, at rising confidences.
_CHECK_CONFIDENCES, _CHECK_INTERVALS = (K("C0",0.45), K("C1",0.6), K("C2",0.8)), np.array([1, 5, 15, 30])
# The shares of a disagreement in head pose that are accepted, and of a correction made a frame.
_POSE_GAIN, _EASING = K("GAIN", 0.5), K("EASE", 0.15)
# How far a point may lie from the network's: if the head is as at first, and if it is turned.
_SLACK_FRONTAL, _SLACK_TURNED = K("SF", 6.0), K("ST", 1.5)
_SLACK_RIGID = K("SR", 1.0)


class RobustState(NamedTuple):
    """Points are (B, 18, 2) in the next crop, and templates (B, 18, K) are standardised.

    Attributes:
        pose: Where to cut the next crop.
        report: Success, confidence and the points in the frame.
        points: Where the points are expected, before the whole face is matched.
        cloud: Their particles (B, 18, 2, N), as offsets.
        drift: How far (B, 2) the crop was moved ahead of the head, in the frame's pixels.
        face: The whole face's template from the latest frame (B, 1, K).
        recent: The templates from the latest frame.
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
    drift: Tensor
    face: Tensor
    recent: Tensor
    verified: Tensor
    neutral: Tensor
    shape: Tensor
    fitter: Tensor
    bias: Tensor
    pending: Tensor


def _templates(crops: Tensor, points: Tensor) -> Tensor:
    return standardise(cut_centred(crops, points, _TEMPLATE))


def _shrink(crops: Tensor) -> Tensor:
    return F.avg_pool2d(crops[:, 1::2, 1::2].float(), 2).to(torch.uint8)


def _face_template(small: Tensor, shift: Tensor) -> Tensor:
    corner = (shift / _SHRINK).round_().add_(_FACE_REACH)
    patch, _ = cut_patches(small, corner, _CROP // _SHRINK - 2 * _FACE_REACH)
    return standardise(patch.flatten(2).float())


def _report(success: Tensor, confidence: Tensor, points: Tensor) -> Tensor:
    return torch.cat([success, confidence, points.flatten(1)], 1)


class Robust(Model[RobustState]):
    """See docs/tracking.md."""

    crop_size = _CROP
    is_supervised = True

    def __init__(self, config: TrackerConfig, device: torch.device) -> None:
        self._particles = config.num_particles
        self._noise = Noise(config, device, filters=NUM_POINTS, dimensions=2, stratified=True)
        self._fit = ShapeFit(device)
        rigidity = [_RIGIDITY[name.partition("_")[0]] for name in POINT_NAMES]
        self._rigidity = torch.tensor(rigidity, device=device)
        moves = torch.arange(-_FACE_REACH, _FACE_REACH + 1.0, device=device) * _SHRINK
        self._moves = torch.cartesian_prod(moves, moves).flip(1)
        self._move_costs = self._moves.norm(dim=1) * K("MC", 0.004)
        self._identity = torch.eye(2, device=device)

    def place(self, points: Tensor) -> Tensor:
        return level_pose(points, _CROP, _EYE_ROW)

    def start(self, crops: Tensor, pose: Tensor, points: Tensor, seen: Tensor) -> RobustState:
        inward = invert(pose)
        shape = transform(inward, points)
        templates = _templates(crops, shape)
        texture = templates.square().sum(-1).mean(1, keepdim=True).clamp_(max=1)
        return RobustState(
            pose=pose,
            report=_report((texture > _LOST_BELOW).float(), texture, points),
            points=shape,
            cloud=shape.new_zeros(*shape.shape, self._particles),
            drift=torch.zeros_like(shape[:, 0]),
            face=_face_template(_shrink(crops), torch.zeros_like(shape[:, :1])),
            recent=templates,
            verified=templates,
            neutral=templates,
            shape=shape,
            fitter=similarity_fitter(shape, self._rigidity),
            bias=shape - transform(inward, seen),
            pending=torch.zeros_like(shape),
        )

    def step(self, state: RobustState, crops: Tensor, frame: Tensor) -> RobustState:
        small = _shrink(crops)
        face_scores = ncc_maps(small[:, None], state.face).flatten(1) - self._move_costs
        expected = state.points + self._moves[face_scores.argmax(1, keepdim=True)]

        low, high = _NEUTRAL_FADE
        likeness = (state.neutral * state.recent).sum(-1, keepdim=True)
        weight = likeness.sub_(low).div_(high - low).clamp_(0, 1).mul_(_NEUTRAL_WEIGHT)
        templates = (state.neutral - state.recent).mul_(weight).add_(state.recent)
        half = _TEMPLATE // 2
        patches, corners = cut_patches(
            crops, expected.round() - (half + _REACH), _TEMPLATE + 2 * _REACH
        )
        origin = corners + half
        maps = ncc_maps(patches, templates)
        found = match(maps, expected - origin, state.cloud, self._noise.draw(frame))

        error = (1 - found.peak).mul_(_MISMATCH_ERROR).add_(_ERROR).square_()
        precision = self._inverse(found.covariance + error[..., None, None] * self._identity)
        eased = state.pending * _EASING
        points = self._fit(state.shape, expected, found.mean + origin, precision) + eased
        recent = _templates(crops, points)

        agreement = (recent * state.verified).sum(-1).mean(1, keepdim=True)
        confidence = torch.minimum(agreement, found.peak.mean(1, keepdim=True) * 2 - 1).clamp_(0, 1)
        success = confidence > _LOST_BELOW
        in_frame = transform(state.pose, points)
        pose = self._head_pose(state.fitter, in_frame)
        shift = (points - state.points).mean(1, keepdim=True)
        drift = (in_frame.flatten(1) - state.report[:, POINTS]).view_as(points).mean(1) * _MOMENTUM
        next_points = transform(invert(pose), in_frame)
        pose[:, :, 2] += drift

        # Without success, it waits in place for the face that it last knew.
        keep = success[:, :, None]
        return state._replace(
            pose=torch.where(keep, pose, state.pose),
            report=_report(success.float(), confidence, in_frame),
            points=torch.where(keep, next_points, state.points),
            cloud=found.cloud,
            face=torch.where(keep, _face_template(small, shift), state.face),
            recent=torch.lerp(state.verified, recent, keep.float()),
            pending=state.pending - eased,
        )

    def _inverse(self, matrices: Tensor) -> Tensor:
        """Of symmetric 2x2 matrices."""
        a, b, _, d = matrices.view(*matrices.shape[:2], 4, 1, 1).unbind(2)
        return ((a + d) * self._identity).sub_(matrices).div_(a * d - b * b)

    @staticmethod
    def _head_pose(fitter: Tensor, points: Tensor) -> Tensor:
        return (fitter * points.view(len(points), 1, -1)).sum(-1).view(-1, 2, 3)

    def is_due(self, report: NDArray[np.float32], waited: NDArray[np.int64]) -> NDArray[np.bool_]:
        return waited >= _CHECK_INTERVALS[np.digitize(report[:, CONFIDENCE], _CHECK_CONFIDENCES)]

    def correct(self, state: RobustState, seen: Tensor) -> RobustState:
        tracked = state.report[:, POINTS].reshape(seen.shape)
        inward = invert(self._head_pose(state.fitter, tracked))
        gap = transform(inward, seen) + state.bias - transform(inward, tracked)
        head = transform(self._head_pose(state.fitter, gap), state.shape)
        own = gap - head
        # The network under-reports expression, so a point is only pulled to within a slack of it.
        rigid = self._rigidity == 1
        frontal = ((state.neutral * state.recent).sum(-1) * rigid).sum(1, keepdim=True) / rigid.sum()
        low, high = _NEUTRAL_FADE
        frontal = ((frontal - low) / (high - low)).clamp(0, 1)
        slack = torch.where(rigid, _SLACK_RIGID, _SLACK_TURNED + frontal * (_SLACK_FRONTAL - _SLACK_TURNED))
        excess = (1 - slack / own.norm(dim=-1).clamp(min=1e-6)).clamp(min=0)
        return state._replace(pending=head * _POSE_GAIN + own * excess[..., None], verified=state.recent)

    def resume(self, state: RobustState, crops: Tensor, pose: Tensor, seen: Tensor) -> RobustState:
        points = transform(pose, transform(invert(pose), seen) + state.bias)
        return self.start(crops, pose, points, seen)._replace(
            neutral=state.neutral, shape=state.shape, fitter=state.fitter, bias=state.bias
        )
