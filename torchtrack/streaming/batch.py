"""A batch of clips that advance one frame at a time, each in a slot of its own."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.face.lookout import Lookout, Points
from torchtrack.face.networks import Task, run_tasks
from torchtrack.landmarks import eye_distance
from torchtrack.streaming.model import POINTS, SUCCESS, Model, map_state
from torchtrack.streaming.stepper import Stepper

# Further than this from the lookout's points on average, in eye distances, a track starts afresh.
_ASTRAY = 0.1


def _gap(points: Points, seen: Points) -> float:
    return float(np.linalg.norm(seen - points, axis=1).mean() / eye_distance(seen))


@dataclass
class Subject:
    """Who is tracked in a slot: the user's first points or a lookout to find them, or both."""

    given: Points | None
    lookout: Lookout | None
    # Where the face was last seen.
    seen: Points | None = None
    # The `_gap` between the user's points and the lookout's, which is no sign of going astray.
    allowance: float = 0


class _Verdict(NamedTuple):
    action: Literal["start", "correct", "resume", "miss"]
    seen: Points | None = None


class Batch:
    """The states of the clips being tracked, and the lookouts' hold on them.

    Attributes:
        numbers: Each slot's next frame number.
        is_used: Which slots hold a clip.
    """

    def __init__(self, model: Model, stepper: Stepper, *, reanchor: bool) -> None:
        self._model, self._stepper, self._reanchor = model, stepper, reanchor
        self.cropper, self._device = stepper.cropper, stepper.cropper.device
        self._state: Any = None
        self._subjects: list[Any] = []
        self._frame: Tensor | None = None
        self.numbers, self._waited = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.is_used, self._is_started, self._is_watched, self._is_lost = np.zeros((4, 0), bool)

    def arrange(self, sources: list[int]) -> None:
        """Make each slot a copy of the old slot that `sources` names; -1 is an empty one."""
        for name in ("numbers", "_waited", "is_used", "_is_started", "_is_watched", "_is_lost"):
            values = getattr(self, name)
            setattr(self, name, np.append(values, values.dtype.type(0))[sources])
        self._subjects = [self._subjects[old] if old >= 0 else None for old in sources]
        self.cropper.arrange(sources)
        self._frame = None
        if self._state is not None:
            rows = torch.tensor(sources, device=self._device).clamp_(min=0)
            self._state = map_state(lambda x: x[rows], self._state)

    def admit(self, slot: int, subject: Subject) -> None:
        """Begin a clip in an empty slot. Its frames are loaded through `cropper`."""
        self._subjects[slot], self._frame = subject, None
        self.numbers[slot] = 0
        self.is_used[slot] = self._is_lost[slot] = True

    def release(self, slot: int) -> None:
        """Empty a slot."""
        self._subjects[slot] = None
        self.cropper.load(slot, None, 0)
        self.is_used[slot] = self._is_started[slot] = False
        self._is_watched[slot] = self._is_lost[slot] = False

    def advance(self) -> Tensor | None:
        """Track each slot's next frame. Returns the reports (B, W), or None before any face."""
        self.cropper.synchronise()
        if self._is_started.any():
            if self._frame is None:
                self._frame = torch.tensor(self.numbers, device=self._device)
            self._state, self._frame = self._stepper(self._state, self._frame)
        else:
            self._frame = None

        due, report = self._is_lost, None
        if self._is_watched.any():
            self._waited += 1
            report = self._state.report.cpu().numpy()
            due = due | (self._is_watched & self._model.is_due(report, self._waited))
        if due.any():
            self._consult(np.flatnonzero(due).tolist(), report)
        self.numbers += 1
        return None if self._state is None else self._state.report

    def _consult(self, slots: list[int], report: NDArray[np.float32] | None) -> None:
        tasks = [
            self._review(slot, report[slot])  # type: ignore[index]
            if self._is_started[slot]
            else self._begin(slot)
            for slot in slots
        ]
        groups: dict[str, dict[int, Any]] = {}
        for slot, verdict in zip(slots, run_tasks(tasks, self._device), strict=True):
            groups.setdefault(verdict.action, {})[slot] = verdict.seen
            if verdict.seen is not None:
                self._subjects[slot].seen = verdict.seen
        self._waited[slots] = 0
        missed = list(groups.pop("miss", {}))
        for action, seen in groups.items():
            self._apply(action, list(seen), self._tensor(list(seen.values())))
        self._is_lost[slots] = False
        if missed:
            self._is_lost[missed] = self._model.is_supervised | ~self._is_started[missed]
            if self._state is not None:
                lost = np.flatnonzero(self._is_lost).tolist()
                self._state.report[lost, : POINTS.start] = 0

    def _begin(self, slot: int) -> Task[_Verdict]:
        subject = self._subjects[slot]
        lookout, seen = subject.lookout, subject.given
        if subject.given is None:
            seen = yield from lookout.find(self._current(slot))
            if seen is None:
                return _Verdict("miss")
            subject.given = seen
        elif lookout is not None and self._model.is_supervised:
            seen = yield from lookout.check(self._current(slot), subject.given)
            if seen is None:  # a face that the user can see and the networks cannot
                lookout, seen = None, subject.given
            subject.allowance = _gap(subject.given, seen)
        self._is_started[slot] = True
        self._is_watched[slot] = self._reanchor and lookout is not None
        return _Verdict("start", seen)

    def _review(self, slot: int, report: NDArray[np.float32]) -> Task[_Verdict]:
        frame, subject = self._current(slot), self._subjects[slot]
        lookout = subject.lookout
        if self._model.is_supervised and report[SUCCESS] and not self._is_lost[slot]:
            points = report[POINTS].reshape(-1, 2).astype(np.float64)
            seen = yield from lookout.check(frame, points)
            if seen is not None:
                if _gap(points, seen) < _ASTRAY + subject.allowance:
                    return _Verdict("correct", seen)
                seen = yield from lookout.check(frame, seen)
            if seen is not None:
                return _Verdict("resume", seen)
        seen = yield from lookout.find(frame)
        return _Verdict("miss" if seen is None else "resume", seen)

    def _current(self, slot: int) -> Any:
        return self.cropper.frame(slot, int(self.numbers[slot]))

    def _tensor(self, points: list[Points]) -> Tensor:
        return torch.from_numpy(np.array(points, np.float32)).to(self._device, non_blocking=True)

    def _apply(self, action: str, slots: list[int], seen: Tensor) -> None:
        model, rows = self._model, torch.tensor(slots).to(self._device, non_blocking=True)

        def recut(points: Tensor) -> tuple[Tensor, Tensor]:
            pose = model.place(points)
            numbers = torch.from_numpy(self.numbers[slots]).to(self._device)
            return self.cropper.cut(pose, numbers, slots), pose

        if action == "start":
            given = self._tensor([self._subjects[slot].given for slot in slots])
            state = model.start(*recut(given), given, seen)
        else:
            before = map_state(lambda x: x[rows], self._state)
            if action == "correct":
                state = model.correct(before, seen, recut)
            else:
                state = model.resume(before, *recut(seen), seen)
        if self._state is None:  # empty slots idle on a copy of a real state
            self._state = map_state(lambda x: x[:1].repeat_interleave(len(self.numbers), 0), state)
        map_state(lambda whole, part: whole.index_copy_(0, rows, part), self._state, state)
