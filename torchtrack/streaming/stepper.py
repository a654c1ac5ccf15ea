"""Running a model's step: directly, as a recording on the CPU, or as a CUDA graph on a GPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtrack import kernels
from torchtrack.streaming.croppers import DeviceCropper, HostCropper
from torchtrack.streaming.model import Model, map_state, state_bytes
from torchtrack.streaming.recording import Recording

# A recording pays while its intermediate tensors stay in the processor's cache.
_RECORDED_CLIPS, _RECORDED_BYTES = 12, 16 << 20


class Stepper:
    """Cuts the crops and advances the state."""

    def __init__(self, model: Model, cropper: HostCropper, *, compile: bool = False) -> None:
        self.cropper = cropper
        self._step = torch.compile(model.step) if compile and model.can_compile else model.step

    def __call__(self, state: Any, frame: Tensor) -> tuple[Any, Tensor]:
        """The state after the frames numbered `frame`, and the next numbers."""
        return self._step(state, self.cropper.cut(state.pose, frame), frame), frame + 1

    def _in_place(self, state: Any, crops: Tensor, frame: Tensor) -> None:
        after = self._step(state, crops, frame)
        map_state(lambda old, new: old if new is old else old.copy_(new), state, after)
        frame.add_(1)


class _Replay(NamedTuple):
    """A step that updates its own `state` and `frame` in place."""

    run: Callable[[], object]
    state: Any
    frame: Tensor

    def __call__(self, state: Any, frame: Tensor) -> tuple[Any, Tensor]:
        if state is not self.state:
            map_state(Tensor.copy_, self.state, state)
        if frame is not self.frame:
            self.frame.copy_(frame)
        self.run()
        return self.state, self.frame


def _own(state: Any) -> Any:
    return map_state(lambda x: x.clone(memory_format=torch.contiguous_format), state)


class RecordedStepper(Stepper):
    """Replays a `Recording` of the current batch size, if that is small."""

    def __init__(self, model: Model, cropper: HostCropper) -> None:
        super().__init__(model, cropper)
        self._replay: _Replay | None = None
        self._most = _RECORDED_CLIPS

    def __call__(self, state: Any, frame: Tensor) -> tuple[Any, Tensor]:
        if len(frame) > self._most:
            return super().__call__(state, frame)
        if self._replay is not None and len(self._replay.frame) == len(frame):
            return self._replay(state, frame)
        if state_bytes(state) * 8 > _RECORDED_BYTES:
            self._most = len(frame) - 1
            return self(state, frame)
        state, frame = _own(state), frame.clone()
        crops = self.cropper.cut(state.pose, frame)
        recording = Recording(lambda: self._in_place(state, crops, frame), [state, crops, frame])
        self._most = min(_RECORDED_BYTES * len(frame) // recording.size, _RECORDED_CLIPS)

        def run() -> None:
            crops.copy_(self.cropper.cut(state.pose, frame))
            recording.replay()

        self._replay = _Replay(run, state, frame) if len(frame) <= self._most else None
        return state, frame


class GraphStepper(Stepper):
    """Replays one CUDA graph for each batch size, the cutting of the crops included."""

    def __init__(self, model: Model, cropper: DeviceCropper, *, compile: bool = False) -> None:
        super().__init__(model, cropper, compile=compile)
        self._graphs: dict[int, _Replay] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, state: Any, frame: Tensor) -> tuple[Any, Tensor]:
        if len(frame) not in self._graphs:
            self._graphs[len(frame)] = self._capture(_own(state), frame.clone())
        return self._graphs[len(frame)](state, frame)

    def _capture(self, state: Any, frame: Tensor) -> _Replay:
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            super().__call__(state, frame)  # compiles the kernels, which a capture cannot
            side.synchronize()
            # The threads that upload frames carry on meanwhile.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                self._in_place(state, self.cropper.cut(state.pose, frame), frame)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(side)
        return _Replay(graph.replay, state, frame)


def make_stepper(model: Model, device: torch.device, *, compile: bool) -> Stepper:
    """The fastest stepper for the device."""
    if kernels.run_on(device):
        return GraphStepper(model, DeviceCropper(model.crop_size, device), compile=compile)
    cropper = HostCropper(model.crop_size, device)
    return RecordedStepper(model, cropper) if device.type == "cpu" else Stepper(model, cropper)
