"""The thesis's tracker: fixed templates, and particles drawn inside geometric bounds."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchtrack.config import PointConfig
from torchtrack.filtering import Noise
from torchtrack.landmarks import NUM_POINTS
from torchtrack.ops.ncc import ncc_maps, standardise
from torchtrack.ops.patches import cut_centred, cut_patches
from torchtrack.ops.poses import invert, level_pose, transform
from torchtrack.points.descriptors import describe_points
from torchtrack.points.thesis import bounds
from torchtrack.points.thesis.blobs import blob_bounds
from torchtrack.points.thesis.sampling import REACH, Sampler, Scene
from torchtrack.points.thesis.stages import ORDER, STAGES, Stage
from torchtrack.streaming.model import LOST_BELOW, Model, Report, first_report, updated

_CROP, _EYE_ROW = 144, 50.0
TEMPLATE = 15


class ThesisState(NamedTuple):
    """All in the crop of the first frame. Points are in `stages.ORDER`.

    Attributes:
        pose: The crop, which never moves.
        points: The particles' weighted means (B, 18, 2).
        particles: (B, 18, 2, N).
        neutral: The first frame's points.
        templates: Theirs (B, 18, K).
        limits: See `bounds.limits`.
    """

    pose: Tensor
    points: Tensor
    particles: Tensor
    neutral: Tensor
    templates: Tensor
    limits: Tensor


class Thesis(Model[ThesisState]):
    """See docs/thesis.md."""

    crop_size = _CROP

    def __init__(self, config: PointConfig, device: torch.device) -> None:
        self._config = config
        self._noise = Noise(config, device, filters=NUM_POINTS, dimensions=2)
        self.samplers = [
            Sampler(Stage(number, config.num_particles, device, orders=config.orders), config)
            for number in range(len(STAGES))
        ]
        self._order = torch.tensor(ORDER, device=device)
        self._unorder = self._order.argsort()

    def place(self, points: Tensor) -> Tensor:
        return level_pose(points, _CROP, _EYE_ROW)

    def start(self, crops: Tensor, pose: Tensor, points: Tensor) -> tuple[ThesisState, Report]:
        face = transform(invert(pose), points)
        neutral = face[:, self._order]
        templates = standardise(cut_centred(crops, neutral, TEMPLATE))
        state = ThesisState(
            pose=pose,
            points=neutral,
            particles=neutral[..., None].repeat(1, 1, 1, self._config.num_particles),
            neutral=neutral,
            templates=templates,
            limits=bounds.limits(face),
        )
        return state, first_report(templates, points) | self._details(crops, face)

    def observe(self, state: ThesisState, crops: Tensor) -> Scene:
        """What a frame shows: each point's map of |NCC| (2.2), and where it may be drawn."""
        half = TEMPLATE // 2
        wanted = state.points.round() - (half + REACH)
        patches, corners = cut_patches(crops, wanted, TEMPLATE + 2 * REACH)
        origin = corners + half
        lower, upper = origin, origin + 2 * REACH
        if self._config.blobs:
            low, high = blob_bounds(crops, state.points[:, self._unorder])
            lower = low[:, self._order].clamp(origin, upper)
            upper = high[:, self._order].clamp(origin, upper)
        maps = ncc_maps(patches, state.templates).abs_()
        return Scene(maps, origin, lower, upper, state.neutral, state.particles)

    def step(self, state: ThesisState, crops: Tensor, frame: Tensor) -> tuple[ThesisState, Report]:
        scene, draws = self.observe(state, crops), self._noise.draw(frame)
        means, clouds = state.points, []
        for sampler in self.samplers:
            span = sampler.stage.span
            mean, particles = sampler(scene, means, state.limits, draws)
            means = means.slice_scatter(mean, 1, span.start, span.stop)
            clouds.append(particles)
        confidence = scene.maps.amax((2, 3)).mean(1)
        face = means[:, self._unorder]
        report = {
            "success": confidence > LOST_BELOW,
            "confidence": confidence,
            "points": transform(state.pose, face),
        }
        after = updated(state, points=means, particles=torch.cat(clouds, 1))
        return after, report | self._details(crops, face)

    def _details(self, crops: Tensor, points: Tensor) -> Report:
        return {"descriptors": describe_points(crops, points)} if self._config.descriptors else {}
