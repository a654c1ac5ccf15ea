"""Mode `joint`: both of the paper's models weigh the same particles, around tracked points."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.config import PartConfig
from torchtrack.filtering import Draws, Noise, particle_step
from torchtrack.landmarks import NUM_POINTS
from torchtrack.ops.poses import invert, transform
from torchtrack.parts.boxes import LIPS, POINT_OWNERS, BoxRule, with_uppers
from torchtrack.parts.classifiers import Likelihood
from torchtrack.parts.features import Viewer
from torchtrack.parts.motion import SETTLING_FRAMES, walk
from torchtrack.parts.report import BOXES, RESTARTS, SCORE, part_report
from torchtrack.points.robust import Robust
from torchtrack.streaming.model import CONFIDENCE, POINTS, SUCCESS, Model, Recut, map_state, updated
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


# While the landmark network checks the points, and while they are left to drift.
_CHECKED, _UNCHECKED = _Prior(0.7, 0.7, 0.7), _Prior(2.5, 1.2, 0.9)
# Added to each probability, so that an SVM that sees its part nowhere pulls nowhere.
_DOUBT = 0.05
# The most frames between two checks by the network.
_CHECK_INTERVAL = 5
# With AdaBoost, a part this improbable restarts the tracker, though not within so many frames.
_ASTRAY_BELOW, _RESTART_INTERVAL = 0.003, 15
# Unchecked points start afresh when their confidence is below the first and the score is above
# the second.
_STALE_BELOW, _SURE_ABOVE = 0.5, 0.2
# The report's column, after the point model's, for the main parts' lowest probability.
_WEAKEST = POINTS.stop


class JointState(NamedTuple):
    """Points that follow the head, and boxes relative to them.

    Attributes:
        head: The state of the point model.
        report: That model's report, `_WEAKEST`, and the columns of `parts.report`.
        offsets: The particles (B, 5, 4, N) of the lips, eyes and brows, less their points' boxes.
    """

    head: Any
    report: Tensor
    offsets: Tensor

    @property
    def pose(self) -> Tensor:
        return self.head.pose

    @property
    def restarts(self) -> Tensor:
        return self.report[:, RESTARTS, None]


class Joint(Model[JointState]):
    """See docs/parts.md."""

    def __init__(self, config: PartConfig, model: ModelFile, device: torch.device) -> None:
        self._head = Robust(config, device)
        self.crop_size = self._head.crop_size
        self.is_supervised = config.detector == "network"
        self._is_checked = self.is_supervised and config.reanchor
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

    def start(self, crops: Tensor, pose: Tensor, points: Tensor, seen: Tensor) -> JointState:
        return self._begin(crops, pose, points, pose.new_zeros(len(pose), 1))

    def step(self, state: JointState, crops: Tensor, frame: Tensor) -> JointState:
        head = self._head.step(state.head, crops, frame)
        after = self._refine(head, state.offsets, crops, state.pose, frame, state.restarts)
        return after if self._is_checked else self._renew(after, crops, state.pose)

    def _renew(self, state: JointState, crops: Tensor, pose: Tensor) -> JointState:
        """Where the points' templates are stale and the SVMs are sure, start the points afresh."""
        report = state.report
        points = report[:, POINTS].reshape(-1, NUM_POINTS, 2)
        boxes = report[:, BOXES].view(len(report), -1, 4)
        points = points + (boxes - self._rule(points))[:, self._owners, :2]
        fresh = self._head.start(crops, pose, points, points)
        is_due = (report[:, CONFIDENCE] < _STALE_BELOW) & (report[:, SCORE] > _SURE_ABOVE)

        def choose(new: Tensor, old: Tensor) -> Tensor:
            return torch.where(is_due.view(-1, *[1] * (old.ndim - 1)), new, old)

        taken_over = state.offsets.mean(-1, keepdim=True) * self._is_shift
        offsets = choose(state.offsets - taken_over, state.offsets)
        return updated(state, head=map_state(choose, fresh, state.head), offsets=offsets)

    def is_due(self, report: NDArray[np.float32], waited: NDArray[np.int64]) -> NDArray[np.bool_]:
        if self.is_supervised:
            return (waited >= _CHECK_INTERVAL) | self._head.is_due(report, waited)
        is_astray = (report[:, _WEAKEST] < _ASTRAY_BELOW) & (waited >= _RESTART_INTERVAL)
        return is_astray | (report[:, SUCCESS] == 0)

    def correct(self, state: JointState, seen: Tensor, recut: Recut) -> JointState:
        # A box needs no neutral frame to compare with, so the points simply start afresh.
        crops, pose = recut(seen)
        head = self._head.start(crops, pose, seen, seen)
        number = torch.full((len(pose),), SETTLING_FRAMES[0], device=pose.device)
        return self._refine(head, state.offsets, crops, pose, number, state.restarts)

    def resume(self, state: JointState, crops: Tensor, pose: Tensor, seen: Tensor) -> JointState:
        return self._begin(crops, pose, seen, state.restarts + 1)

    def _begin(self, crops: Tensor, pose: Tensor, points: Tensor, restarts: Tensor) -> JointState:
        head = self._head.start(crops, pose, points, points)
        number = torch.zeros(len(pose), dtype=torch.long, device=pose.device)
        offsets = walk(self._spread, self._noise.draw(number).uniform)
        for frame in SETTLING_FRAMES:
            state = self._refine(head, offsets, crops, pose, number + frame, restarts)
            offsets = state.offsets
        return state

    def _refine(
        self,
        head: Any,
        offsets: Tensor,
        crops: Tensor,
        pose: Tensor,
        frame: Tensor,
        restarts: Tensor,
    ) -> JointState:
        points = head.report[:, POINTS].reshape(-1, NUM_POINTS, 2)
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
        score, winner = scores.max(1, keepdim=True)

        # The crop is turned with the head, and the boxes are not.
        turn = pose[:, None, :, :2]
        shifts, growths = posterior.mean[:, :, None].split(2, -1)
        changes = torch.cat([(turn * shifts).sum(-1), (turn.abs() * growths).sum(-1)], -1)
        boxes = with_uppers(changes.add_(self._rule(points)[:, LIPS:]))
        first = torch.cat([head.report, logs[:, : LIPS + 1].amin(1, keepdim=True).exp_()], 1)
        report = part_report(first, winner, score, restarts, boxes)
        return JointState(head, report, posterior.particles)
