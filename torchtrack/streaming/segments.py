"""The particle filter as two jobs: starting segments, and tracking them, from any clip or face."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtrack.face.finder import Points
from torchtrack.io.picture import Picture
from torchtrack.streaming.croppers import cut_crops
from torchtrack.streaming.model import Model, Rows, map_state
from torchtrack.streaming.stepper import Stepper, make_stepper
from torchtrack.tasks import Task, ask, patience, split_evenly


class Progress(NamedTuple):
    """A face's state, as a batch of one, and its reports of the frames that led there."""

    state: Any
    rows: Rows


class _Start(NamedTuple):
    picture: Picture
    points: Points
    state: Any


class _Segment(NamedTuple):
    state: Any
    pictures: Sequence[Picture]
    number: int


def _joined(states: Sequence[Any]) -> Any:
    return states[0] if len(states) == 1 else map_state(lambda *rows: torch.cat(rows), *states)


def _row(state: Any, row: int) -> Any:
    return map_state(lambda values: values[row : row + 1], state)


class Filter:
    """Runs a model on at most `limit` segments at once."""

    def __init__(self, model: Model, device: torch.device, limit: int, *, compile: bool) -> None:
        self.model, self.limit = model, limit
        self._device, self._compile = device, compile
        self._stepper: Stepper | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_stepper": None}  # CUDA graphs are captured again

    def start(self, picture: Picture, points: Points, state: Any = None) -> Task[Progress]:
        """Begin at these points, or resume there from a `state`."""
        job = self._start_all if state is None else self._resume_all
        [progress] = yield from ask(job, [_Start(picture, points, state)])
        return progress

    def track(self, state: Any, pictures: Sequence[Picture], number: int) -> Task[Progress]:
        """Go on through pictures of one size, of which the first is the frame `number`."""
        [progress] = yield from ask(self._track_all, [_Segment(state, pictures, number)])
        return progress

    @patience(3)
    def _start_all(self, starts: list[_Start]) -> list[Progress]:
        return self._in_batches(self._start_batch, starts)

    @patience(3)
    def _resume_all(self, starts: list[_Start]) -> list[Progress]:
        return self._start_all(starts)

    @patience(4)
    def _track_all(self, segments: list[_Segment]) -> list[Progress]:
        order = sorted(range(len(segments)), key=lambda index: -len(segments[index].pictures))
        results = self._in_batches(self._track_batch, [segments[index] for index in order])
        return [results[place] for place in np.argsort(order)]

    @torch.inference_mode()
    def _in_batches(self, work: Callable[[list], list[Progress]], items: list) -> list[Progress]:
        results: list[Progress] = []
        while left := len(items) - len(results):
            batch = split_evenly(items[-left:], self.limit)[0]
            try:
                results += work(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.limit, self._stepper = len(batch) // 2, None
        return results

    def _start_batch(self, starts: list[_Start]) -> list[Progress]:
        pictures, points, states = zip(*starts, strict=True)
        placed = self._tensor(np.array(points, np.float32))
        pose = self.model.place(placed)
        crops = cut_crops(pictures, pose, self.model.crop_size)
        if states[0] is None:
            state, report = self.model.start(crops, pose, placed)
        else:
            state, report = self.model.resume(_joined(states), crops, pose, placed)
        table = {name: values.cpu().numpy() for name, values in report.items()}
        return [
            Progress(_row(state, row), {name: own[row : row + 1] for name, own in table.items()})
            for row in range(len(starts))
        ]

    def _track_batch(self, segments: list[_Segment]) -> list[Progress]:
        states, pictures, numbers = zip(*segments, strict=True)
        lengths = [len(own) for own in pictures]
        if self._stepper is None:
            self._stepper = make_stepper(self.model, self._device, compile=self._compile)
        steps = self._stepper.steps(_joined(states), pictures, self._tensor(np.array(numbers)))
        log: dict[str, Tensor] = {}
        finals: list[Any] = []
        for step, (state, report) in enumerate(steps):
            count = len(segments) - len(finals)
            for name, values in report.items():
                if not step:
                    log[name] = values.new_empty(count, lengths[0], *values.shape[1:])
                log[name][:count, step] = values[:count]
            if lengths[count - 1] == step + 1:
                first = lengths.index(step + 1)
                ended = map_state(lambda x, rows=slice(first, count): x[rows].clone(), state)
                finals[:0] = [_row(ended, row) for row in range(count - first)]
        table = {name: values.cpu().numpy() for name, values in log.items()}
        return [
            Progress(state, {name: own[row, :length] for name, own in table.items()})
            for row, (state, length) in enumerate(zip(finals, lengths, strict=True))
        ]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._device, non_blocking=True)
