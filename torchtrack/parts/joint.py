"""Mode `joint`: both of the paper's models weigh the same particles, around tracked points."""

import os
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.config import PartConfig
from torchtrack.filtering import Draws, Noise, particle_step
from torchtrack.landmarks import NUM_POINTS
from torchtrack.ops.poses import invert, transform
from torchtrack.ops.sampling import central_normal
from torchtrack.parts.boxes import LIPS, BoxRule, with_uppers
from torchtrack.parts.classifiers import Likelihood
from torchtrack.parts.features import Viewer
from torchtrack.parts.report import RESTARTS, make_report
from torchtrack.points.robust import Robust
from torchtrack.streaming.model import POINTS, Model
from torchtrack.svm import ModelFile
from torchtrack.tracks import PART_NAMES
K = lambda name, default: float(os.environ.get(name, default))

# How far a box typically lies from the one around its points, in crop pixels: x, y, width, height.
_SPREAD = (K("JP", 1.0), K("JP", 1.0), K("JS", 1.0), K("JS", 1.0))
# The share of that offset which lasts from one frame to the next.
_MEMORY = K("JM", 0.7)
# Added to each probability, so that an SVM that sees its part nowhere pulls nowhere.
_DOUBT = K("JD", 0.05)


class JointState(NamedTuple):
    """Attributes:
    head: The state of the point model.
    report: That model's report, then the columns of `parts.report`.
    offsets: The particles (B, 5, 4, N) of the lips, eyes and brows, from their points' boxes.
    """

    head: Any
    report: Tensor
    offsets: Tensor

    @property
    def pose(self) -> Tensor:
        return self.head.pose

    def unwrapped(self) -> Any:
        """The point model's state, with what the engine has written into the report."""
        return self.head._replace(report=self.report[:, : POINTS.stop])


class Joint(Model[JointState]):
    """See docs/parts.md."""

    def __init__(self, config: PartConfig, model: ModelFile, device: torch.device) -> None:
        self._head = Robust(config, device)
        self.crop_size = self._head.crop_size
        self.is_supervised = config.detector == "network"
        parts = range(len(PART_NAMES))
        self._count = config.num_particles
        self._rule, self._viewer = BoxRule(device), Viewer(parts, device)
        self._likelihood = Likelihood(model, parts, device)
        self._noise = Noise(config, device, filters=5, dimensions=4)
        self._step = torch.tensor(_SPREAD, device=device)[:, None] * (1 - _MEMORY**2) ** 0.5
        # The lips have a filter, and each side has one for its eye and its brow.
        self._filters = torch.tensor([0, 1, 2, 1, 2], device=device)

    def place(self, points: Tensor) -> Tensor:
        return self._head.place(points)

    def start(self, crops: Tensor, pose: Tensor, points: Tensor, seen: Tensor) -> JointState:
        head = self._head.start(crops, pose, points, seen)
        return self._begin(head, crops, pose, pose.new_zeros(len(pose), 1))

    def step(self, state: JointState, crops: Tensor, frame: Tensor) -> JointState:
        head = self._head.step(state.unwrapped(), crops, frame)
        restarts = state.report[:, RESTARTS, None]
        return self._refine(head, state.offsets, crops, state.pose, frame, restarts)

    def is_due(self, report: NDArray[np.float32], waited: NDArray[np.int64]) -> NDArray[np.bool_]:
        if not self.is_supervised:
            return report[:, 0] == 0
        return self._head.is_due(report, waited)

    def correct(self, state: JointState, seen: Tensor) -> JointState:
        head = self._head.correct(state.unwrapped(), seen)
        report = torch.cat([head.report, state.report[:, POINTS.stop :]], 1)
        return JointState(head, report, state.offsets)

    def resume(self, state: JointState, crops: Tensor, pose: Tensor, seen: Tensor) -> JointState:
        head = self._head.resume(state.unwrapped(), crops, pose, seen)
        return self._begin(head, crops, pose, state.report[:, RESTARTS, None] + 1)

    def _begin(self, head: Any, crops: Tensor, pose: Tensor, restarts: Tensor) -> JointState:
        offsets = pose.new_zeros(len(pose), 5, 4, self._count)
        number = torch.full((len(pose),), -1, device=pose.device)
        return self._refine(head, offsets, crops, pose, number, restarts)

    def _refine(
        self, head: Any, offsets: Tensor, crops: Tensor, pose: Tensor, frame: Tensor, restarts: Tensor
    ) -> JointState:
        points = head.report[:, POINTS].reshape(-1, NUM_POINTS, 2)
        expected = self._rule(transform(invert(pose), points))
        view = self._viewer(crops, expected[..., :2])
        expected = expected[:, LIPS:, :, None]

        def propose(uniform: Tensor) -> Tensor:
            limit = self._step * 3
            return central_normal(offsets * _MEMORY, self._step, offsets * _MEMORY - limit, offsets * _MEMORY + limit, uniform)

        def weigh(proposed: Tensor) -> Tensor:
            logs = self._likelihood(view, with_uppers(expected + proposed))
            uppers, lips, eyes, brows = logs.exp_().add_(_DOUBT).log_().split([2, 1, 2, 2], 1)
            sides = uppers + eyes + brows
            return torch.cat([lips, sides, sides], 1)

        uniform, picks = self._noise.draw(frame)
        posterior = particle_step(propose, weigh, Draws(uniform, picks[:, self._filters]))
        logs = self._likelihood(view, with_uppers(expected + posterior.mean[..., None]))[..., 0]
        scores = torch.stack([logs[:, : LIPS + 1].mean(1), logs[:, LIPS:].mean(1)], 1).exp_()
        score, winner = scores.max(1, keepdim=True)

        # The crop is turned with the head, and the boxes are not.
        turn = pose[:, None, :, :2]
        shifts, growths = posterior.mean[:, :, None].split(2, -1)
        changes = torch.cat([(turn * shifts).sum(-1), (turn.abs() * growths).sum(-1)], -1)
        boxes = with_uppers(changes.add_(self._rule(points)[:, LIPS:]))
        report = make_report(head.report, winner, score, restarts, boxes)
        return JointState(head, report, posterior.particles)
