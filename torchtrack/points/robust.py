"""The robust method: adaptive templates in a crop that follows the head, and a shape fit."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtrack.config import TrackerConfig
from torchtrack.filtering import Draws, Noise
from torchtrack.landmarks import NUM_POINTS, POINT_NAMES
from torchtrack.ops.ncc import ncc_maps, standardise
from torchtrack.ops.patches import cut_centred, cut_patches
from torchtrack.ops.poses import fit_pose, invert, level_pose, similarity_fitter, transform
from torchtrack.points.descriptors import describe_points
from torchtrack.points.head import HeadMatcher
from torchtrack.points.matching import Matcher, invert_symmetric
from torchtrack.points.own import fit_own
from torchtrack.points.shape import ShapeFit
from torchtrack.streaming.anchors import WATCHED_POINTS
from torchtrack.streaming.model import LOST_BELOW, Model, Report, first_report, updated

# Lengths are in crop pixels.
_CROP, _TEMPLATE, _REACH = 128, 15, 5
# The highest point lies this far down the crop, which leaves the most room for the jaw to drop.
_HEADROOM = 19.0
# The crop grows by this on each side for a user's own points, which may lie on the jaw or forehead.
_OWN_MARGIN = 32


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
# The most weight that the first frame's template has: between anchors, and where it alone holds off
# drift. It fades in between these NCCs.
_FIRST_WEIGHTS, _UNLIKE, _ALIKE = (0.25, 0.5), 0.3, 0.8
# A measurement's error beyond its particles' spread: always, and for each unit of NCC below 1.
_ERROR, _MISMATCH_ERROR = 0.2, 4.0
# The particles that measure a first frame's bias. Their noise would last through the segment.
_DENSE = 144
# The crop moves ahead by this share of the head's latest motion.
_MOMENTUM = 0.8


class RobustState(NamedTuple):
    """Points are (B, P, 2), and templates (B, P, K) are standardised.

    Attributes:
        pose: Where to cut the next crop.
        points: Where the points are expected in that crop, before the whole face is matched.
        cloud: Their particles (B, P, 2, N), as offsets.
        centre: Their mean (B, 2) in the latest frame.
        is_held: 1 if that frame had success, else 0: (B, 1).
        face: The whole face's template from the latest frame.
        recent: The points' templates from the latest frame.
        first: Those from the segment's first frame.
        shape: The points in that frame's crop.
        bias: The moves that the filters measure in that frame itself, where nothing has moved.
        fitter: Gives the head's pose from points: see `similarity_fitter`.
    """

    pose: Tensor
    points: Tensor
    cloud: Tensor
    centre: Tensor
    is_held: Tensor
    face: Tensor
    recent: Tensor
    first: Tensor
    shape: Tensor
    bias: Tensor
    fitter: Tensor


class _Measurement(NamedTuple):
    """What the points' filters found.

    Attributes:
        moves: (B, P, 2), from where the points were expected.
        precision: The moves' inverse covariances (B, P, 2, 2).
        mismatch: (B, P), how far each best NCC is below 1.
        cloud: The resampled particles, as offsets.
    """

    moves: Tensor
    precision: Tensor
    mismatch: Tensor
    cloud: Tensor


def _mean(values: Tensor) -> Tensor:
    """Over the points. `Tensor.mean` costs a small batch twice as much."""
    return values.sum(1).div_(values.shape[1])


class Robust(Model[RobustState]):
    """Tracks the 18 points and `own` more. See docs/tracking.md."""

    can_compile = True

    def __init__(
        self, config: TrackerConfig, device: torch.device, *, own: int = 0, describes: bool = False
    ) -> None:
        self._margin = _OWN_MARGIN if own else 0
        self.crop_size = _CROP + 2 * self._margin
        self._particles, self._describes = config.num_particles, describes
        settings: dict[str, Any] = {
            "filters": NUM_POINTS + own,
            "dimensions": 2,
            "stratified": True,
        }
        self._noise = Noise(config, device, **settings)
        dense = Noise(config, device, num_particles=_DENSE, **settings)
        self._dense = dense.draw(torch.zeros(1, dtype=torch.long, device=device))
        self._head, self._match = HeadMatcher(_CROP, device), Matcher(2 * _REACH + 1, device)
        self._shape_fit = ShapeFit(device)
        kinds = [_KINDS[n.removesuffix("_left").removesuffix("_right")] for n in POINT_NAMES]
        sides = torch.tensor(
            [-1 if name.endswith("left") else 1 for name in POINT_NAMES] + [0] * own
        )
        outward, down, rigidity, doubt = torch.tensor(kinds + [_Kind(rigidity=0)] * own).T
        self._windows = torch.stack([outward * sides, down], 1).to(device)
        # From a point to its search patch's corner, and from that corner to the map's first cell.
        self._to_corner = self._windows - (_TEMPLATE // 2 + _REACH)
        self._to_origin = _TEMPLATE // 2 - self._windows
        self._rigidity, self._doubt = rigidity.to(device), doubt.view(-1, 1, 1).to(device)
        self._first_weight = _FIRST_WEIGHTS[not config.is_anchored]
        self._identity = torch.eye(2, device=device)
        self._watched = torch.tensor(WATCHED_POINTS, device=device) if config.is_anchored else None

    def place(self, points: Tensor) -> Tensor:
        face = points[:, :NUM_POINTS]
        heights = transform(invert(level_pose(face, _CROP, 0)), face)[..., 1]
        eye_row = _HEADROOM + self._margin - heights.amin(1, keepdim=True)
        return level_pose(face, self.crop_size, eye_row)

    def start(self, crops: Tensor, pose: Tensor, points: Tensor) -> tuple[RobustState, Report]:
        shape = transform(invert(pose), points)
        templates = self._templates(crops, shape)
        report = first_report(templates, points)
        state = RobustState(
            pose=pose,
            points=shape,
            cloud=shape.new_zeros(*shape.shape, self._particles),
            centre=_mean(points),
            is_held=report["success"].float()[:, None],
            face=self._head.template(self._thumbnails(crops), torch.zeros_like(shape[:, :1])),
            recent=templates,
            first=templates,
            shape=shape,
            bias=torch.zeros_like(shape),
            fitter=similarity_fitter(shape, self._rigidity),
        )
        dense = Draws(*(each.expand(len(pose), *each.shape[1:]) for each in self._dense))
        at_rest = updated(state, cloud=shape.new_zeros(*shape.shape, 1))
        itself = self._measure(at_rest, crops, shape, dense)
        return updated(state, bias=itself.moves), report | self._details(
            state, crops, shape, templates
        )

    def step(self, state: RobustState, crops: Tensor, frame: Tensor) -> tuple[RobustState, Report]:
        thumbnails = self._thumbnails(crops)
        expected = state.points + self._head.shift(thumbnails, state.face)
        measured = self._measure(state, crops, expected, self._noise.draw(frame))
        points = self._fit(state.shape, expected, measured)
        templates = self._templates(crops, points)
        report = self._score(state, points, templates, measured)
        after = self._move_on(state, thumbnails, points, templates, report)
        details = self._details(state, crops, points, templates)
        return updated(after, cloud=measured.cloud), report | details

    def _thumbnails(self, crops: Tensor) -> Tensor:
        face = slice(self._margin, self._margin + _CROP)
        return self._head.shrink(crops[:, face, face] if self._margin else crops)

    def _templates(self, crops: Tensor, points: Tensor) -> Tensor:
        return standardise(cut_centred(crops, points + self._windows, _TEMPLATE))

    def _measure(
        self, state: RobustState, crops: Tensor, expected: Tensor, draws: Draws
    ) -> _Measurement:
        """Run each point's particle filter on its map of NCC."""
        likeness = (state.first * state.recent).sum(-1, keepdim=True)
        weight = (likeness - _UNLIKE).div_(_ALIKE - _UNLIKE).clamp_(0, 1).mul_(self._first_weight)
        # NCC is linear in the template, so one map scores the mixture of two.
        templates = (state.first - state.recent).mul_(weight).add_(state.recent)
        wanted = (expected + self._to_corner).round_()
        patches, corners = cut_patches(crops, wanted, _TEMPLATE + 2 * _REACH)
        start = expected - (corners + self._to_origin)
        maps = ncc_maps(patches, templates)
        found = self._match(maps, start, state.cloud, draws)
        error = (
            (1 - likeness.unsqueeze(-1)) * self._doubt + found.mismatch * _MISMATCH_ERROR + _ERROR
        )
        covariance = found.covariance + error.square() * self._identity
        precision = invert_symmetric(covariance, self._identity)
        return _Measurement(
            found.mean - start - state.bias, precision, found.mismatch.flatten(1), found.cloud
        )

    def _fit(self, shape: Tensor, expected: Tensor, measured: _Measurement) -> Tensor:
        """The most probable points, given how a face can move."""
        given = shape, expected, measured.moves, measured.precision
        if not self._margin:
            return self._shape_fit(*given)
        face = self._shape_fit(*(each[:, :NUM_POINTS].contiguous() for each in given))
        found, precision = (each[:, NUM_POINTS:] for each in (expected + measured.moves, given[3]))
        return torch.cat([face, fit_own(shape, face, found, precision)], 1)

    def _score(
        self, state: RobustState, points: Tensor, templates: Tensor, measured: _Measurement
    ) -> Report:
        agreement = _mean((templates * state.first).sum(-1))
        confidence = torch.minimum(agreement, 1 - _mean(measured.mismatch) * 2).clamp_(0, 1)
        in_frame = transform(state.pose, points)
        return {"success": confidence > LOST_BELOW, "confidence": confidence, "points": in_frame}

    def _move_on(
        self,
        state: RobustState,
        thumbnails: Tensor,
        points: Tensor,
        templates: Tensor,
        report: Report,
    ) -> RobustState:
        """Put the next crop ahead of the head. Without success, wait for the face last known."""
        pose, centre = fit_pose(state.fitter, report["points"]), _mean(report["points"])
        following = transform(invert(pose), report["points"])
        pose[:, :, 2].add_((centre - state.centre) * state.is_held * _MOMENTUM)
        face = self._head.template(thumbnails, _mean(points - state.points)[:, None])
        is_held = report["success"].float()[:, None]
        keep = is_held.unsqueeze(-1)
        return updated(
            state,
            pose=state.pose.lerp(pose, keep),
            points=state.points.lerp(following, keep),
            centre=centre,
            is_held=is_held,
            face=state.face.lerp(face, keep),
            recent=state.recent.lerp(templates, keep),
        )

    def _details(
        self, before: RobustState, crops: Tensor, points: Tensor, templates: Tensor
    ) -> Report:
        details = {"descriptors": describe_points(crops, points)} if self._describes else {}
        if self._watched is not None:
            details["change"] = (templates - before.recent).square_().sum(-1).mul_(0.5)
            details["patches"] = templates.index_select(1, self._watched)
        return details
