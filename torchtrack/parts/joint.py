"""Mode `joint`: both of the paper's models weigh the same particles, around tracked points."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtrack.config import PartConfig
from torchtrack.filtering import Draws, Noise, particle_step
from torchtrack.ops.poses import invert, transform
from torchtrack.parts.boxes import LIPS, POINT_OWNERS, BoxRule, with_uppers
from torchtrack.parts.classifiers import Likelihood
from torchtrack.parts.features import Viewer
from torchtrack.parts.motion import SETTLING_FRAMES, walk
from torchtrack.points.robust import Robust
from torchtrack.streaming.model import Model, Report, map_state
from torchtrack.svm import ModelFile
from torchtrack.tracks import PART_NAMES


class _Prior(NamedTuple):
    """How a box differs from the one around its points.

    Attributes:
        shift: The standard deviation of its centre, in crop pixels.
        growth: That of its size.
        memory: The share of the difference that lasts from one frame to the next.
    """

    shift: float
    growth: float
    memory: float


# Between the landmark network's anchors, and while they are left to drift.
_CHECKED, _UNCHECKED = _Prior(0.7, 0.7, 0.7), _Prior(2.5, 1.2, 0.9)
# Added to each probability, so that an SVM that sees its part nowhere pulls nowhere.
_DOUBT = 0.05
# With AdaBoost, a part this improbable restarts the tracker, though not within so many frames.
_ASTRAY_BELOW, _RESTART_INTERVAL = 0.003, 15
# Unchecked points start afresh when their confidence is below the first and the score is above
# the second.
_STALE_BELOW, _SURE_ABOVE = 0.5, 0.2


class JointState(NamedTuple):
    """Points that follow the head, and boxes relative to them.

    Attributes:
        head: The state of the point model.
        offsets: The particles (B, 5, 4, N) of the lips, eyes and brows, less their points' boxes.
    """

    head: Any
    offsets: Tensor

    @property
    def pose(self) -> Tensor:
        return self.head.pose


_After = tuple[JointState, Report]


class Joint(Model[JointState]):
    """See docs/parts.md.

    Its report is the point model's, with the `offsets` (B, 5, 4) of the boxes from those around the
    points, the `model` that won and its `score`, the main parts' `weakest` probability, and whether
    it was just `restarted`.
    """

    def __init__(self, config: PartConfig, model: ModelFile, device: torch.device) -> None:
        self._head = Robust(config, device)
        self.crop_size = self._head.crop_size
        self._is_checked = config.is_anchored
        self._is_shift = torch.tensor([[1.0], [1], [0], [0]], device=device)
        self._owners = torch.tensor(POINT_OWNERS, device=device)
        parts = range(len(PART_NAMES))
        self._rule, self._viewer = BoxRule(device), Viewer(parts, device)
        self._likelihood = Likelihood(model.svms, parts, device)
        self._noise = Noise(config, device, filters=5, dimensions=4)
        shift, growth, self._memory = _CHECKED if self._is_checked else _UNCHECKED
        self._spread = torch.tensor([[shift], [shift], [growth], [growth]], device=device)
        self._steps = self._spread * (1 - self._memory**2) ** 0.5
        # The lips have a filter, and each side has one for its eye and its brow.
        self._filters = torch.tensor([0, 1, 2, 1, 2], device=device)

    def place(self, points: Tensor) -> Tensor:
        return self._head.place(points)

    def start(self, crops: Tensor, pose: Tensor, points: Tensor) -> _After:
        head, report = self._head.start(crops, pose, points)
        number = torch.zeros(len(pose), dtype=torch.long, device=pose.device)
        state = JointState(head, walk(self._spread, self._noise.draw(number).uniform))
        for frame in SETTLING_FRAMES[: 1 if self._is_checked else None]:
            state, report = self._refine(state, report, crops, pose, number + frame)
        return state, report

    def step(self, state: JointState, crops: Tensor, frame: Tensor) -> _After:
        head, report = self._head.step(state.head, crops, frame)
        after, report = self._refine(
            JointState(head, state.offsets), report, crops, state.pose, frame
        )
        return after if self._is_checked else self._renew(after, report, crops, state.pose), report

    def is_due(self, latest: dict[str, Any], waited: int) -> bool:
        is_astray = latest["weakest"] < _ASTRAY_BELOW and waited >= _RESTART_INTERVAL
        return is_astray or not latest["success"]

    def resume(self, state: JointState, crops: Tensor, pose: Tensor, points: Tensor) -> _After:
        after, report = self.start(crops, pose, points)
        return after, report | {"restarted": report["restarted"] + 1}

    def _renew(self, state: JointState, report: Report, crops: Tensor, pose: Tensor) -> JointState:
        """Where the points' templates are stale and the SVMs are sure, start the points afresh."""
        points = report["points"] + report["offsets"][:, self._owners - LIPS, :2]
        fresh, _ = self._head.start(crops, pose, points)
        is_due = (report["confidence"] < _STALE_BELOW) & (report["score"] > _SURE_ABOVE)

        def choose(new: Tensor, old: Tensor) -> Tensor:
            return torch.where(is_due.view(-1, *[1] * (old.ndim - 1)), new, old)

        taken_over = state.offsets.mean(-1, keepdim=True) * self._is_shift
        return map_state(choose, JointState(fresh, state.offsets - taken_over), state)

    def _refine(
        self, state: JointState, report: Report, crops: Tensor, pose: Tensor, frame: Tensor
    ) -> _After:
        """Filter the boxes around the points of the report."""
        points, offsets = report["points"], state.offsets
        expected = self._rule(transform(invert(pose), points))
        view = self._viewer(crops, expected[..., :2])
        expected = expected[:, LIPS:, :, None]

        def weigh(proposed: Tensor) -> Tensor:
            logs = self._likelihood(view, with_uppers(expected + proposed))
            uppers, lips, eyes, brows = logs.exp_().add_(_DOUBT).log_().split([2, 1, 2, 2], 1)
            sides = uppers + eyes + brows
            return torch.cat([lips, sides, sides], 1)

        uniform, picks = self._noise.draw(frame)
        posterior = particle_step(
            lambda uniform: walk(self._steps, uniform).add_(offsets * self._memory),
            weigh,
            Draws(uniform, picks[:, self._filters]),
        )
        logs = self._likelihood(view, with_uppers(expected + posterior.mean[..., None]))[..., 0]
        scores = torch.stack([logs[:, : LIPS + 1].mean(1), logs[:, LIPS:].mean(1)], 1).exp_()
        score, winner = scores.max(1)

        # The crop is turned with the head, and the boxes are not.
        turn = pose[:, None, :, :2]
        shifts, growths = posterior.mean[:, :, None].split(2, -1)
        changes = torch.cat([(turn * shifts).sum(-1), (turn.abs() * growths).sum(-1)], -1)
        return JointState(state.head, posterior.particles), report | {
            "offsets": changes,
            "model": winner,
            "score": score,
            "weakest": logs[:, : LIPS + 1].amin(1).exp_(),
            "restarted": torch.zeros_like(winner),
        }
