"""Running a model's step through a batch of segments: directly, or as a CUDA graph."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from torchtrack import kernels
from torchtrack.io.picture import Picture
from torchtrack.streaming.compiled import CheckedStep
from torchtrack.streaming.croppers import DeviceCropper, cut_crops
from torchtrack.streaming.model import Model, Report, map_state

Steps = Iterator[tuple[Any, Report]]


class Stepper:
    """Cuts the crops on the host, and drops each segment from the batch as it ends."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def steps(self, state: Any, segments: Sequence[Sequence[Picture]], frame: Tensor) -> Steps:
        """The state and the report after each picture. Segments come longest first.

        Only the first rows, of the segments that reach so far, count; and only until the next step.
        """
        for step in range(len(segments[0])):
            pictures = [each[step] for each in segments if step < len(each)]
            if len(pictures) < len(frame):
                state, frame = first_rows(state, len(pictures)), frame[: len(pictures)]
            crops = cut_crops(pictures, state.pose, self._model.crop_size)
            state, report = self._model.step(state, crops, frame + step)
            yield state, report


def first_rows(state: Any, count: int) -> Any:
    """The state of a batch's first rows."""
    return map_state(lambda values: values[:count], state)


class FixedBatch:
    """A step that updates tensors of its own in place, as a CUDA graph needs.

    Attributes:
        report: That of the latest step.
    """

    def __init__(self, step: Any, size: int, state: Any, count: int) -> None:
        device = state.pose.device
        self._step, self._cropper = step, DeviceCropper(size, count, device)
        # Rows that no segment uses idle on a real state, and black crops.
        self.state = map_state(lambda x: x[:1].repeat_interleave(count, 0).contiguous(), state)
        self._frame, self._steps = torch.zeros(2, count, dtype=torch.long, device=device)
        self.report: Report = {}
        self._graph: torch.cuda.CUDAGraph | None = None

    def load(self, state: Any, segments: Sequence[Sequence[Picture]], frame: Tensor) -> None:
        """Put these segments into the first rows."""
        self._cropper.load(segments, state.pose)
        map_state(Tensor.copy_, first_rows(self.state, len(frame)), state)
        self._frame[: len(frame)] = frame
        self._steps.zero_()

    def advance(self, *, capture: bool) -> None:
        """Take a step. If `capture`, and one has run before, it is replayed from then on."""
        if self._graph is None and capture and self.report:
            self._graph = self._capture()
        if self._graph is None:
            self._run()
        else:
            self._graph.replay()

    def _run(self) -> None:
        crops = self._cropper.cut(self.state.pose, self._steps)
        after, report = self._step(self.state, crops, self._frame + self._steps)
        self.report = {name: values.clone() for name, values in report.items()}
        map_state(lambda old, new: old if new is old else old.copy_(new), self.state, after)
        self._steps.add_(1)

    def _capture(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # Other threads may use the GPU meanwhile.
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            self._run()
        return graph


class DeviceStepper(Stepper):
    """Cuts the crops on the device too, so that no step waits for the host."""

    def __init__(self, model: Model, *, compile: bool) -> None:
        super().__init__(model)
        is_compiled = compile and model.can_compile
        self._step = (
            CheckedStep(model.step, torch.compile(model.step)) if is_compiled else model.step
        )
        self._batches: dict[int, FixedBatch] = {}

    def steps(self, state: Any, segments: Sequence[Sequence[Picture]], frame: Tensor) -> Steps:
        # Each size takes a graph of its own, so sizes are powers of two.
        count = 1 << (len(segments) - 1).bit_length()
        if count not in self._batches:
            self._batches[count] = FixedBatch(self._step, self._model.crop_size, state, count)
        batch = self._batches[count]
        batch.load(state, segments, frame)
        for _ in segments[0]:
            batch.advance(capture=frame.is_cuda and not getattr(self._step, "checks_left", 0))
            yield batch.state, batch.report


def make_stepper(model: Model, device: torch.device, *, compile: bool) -> Stepper:
    """The fastest stepper for the device."""
    return DeviceStepper(model, compile=compile) if kernels.run_on(device) else Stepper(model)
