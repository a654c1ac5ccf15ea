"""Running a model's step: as it is on the CPU, and as a CUDA graph on a GPU."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtrack.streaming.croppers import DeviceCropper, HostCropper
from torchtrack.streaming.model import Model, map_state


class Stepper:
    """Cuts the crops and advances the state."""

    def __init__(self, model: Model, cropper: HostCropper, *, compile: bool = False) -> None:
        self.cropper = cropper
        self._step = torch.compile(model.step) if compile else model.step

    def __call__(self, state: Any, frame: Tensor) -> tuple[Any, Tensor]:
        """The state after the frames numbered `frame`, and the next numbers."""
        return self._step(state, self.cropper.cut(state.pose, frame), frame), frame + 1


class _Graph(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    state: Any
    frame: Tensor


class GraphStepper(Stepper):
    """Replays one graph for each batch size. It returns its own buffers, updated in place."""

    def __init__(self, model: Model, cropper: DeviceCropper, *, compile: bool = False) -> None:
        super().__init__(model, cropper, compile=compile)
        self._graphs: dict[int, _Graph] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, state: Any, frame: Tensor) -> tuple[Any, Tensor]:
        if len(frame) not in self._graphs:
            self._graphs[len(frame)] = self._capture(state, frame)
        graph = self._graphs[len(frame)]
        if state is not graph.state:
            map_state(Tensor.copy_, graph.state, state)
        if frame is not graph.frame:
            graph.frame.copy_(frame)
        graph.graph.replay()
        return graph.state, graph.frame

    def _capture(self, state: Any, frame: Tensor) -> _Graph:
        state = map_state(lambda x: x.clone(memory_format=torch.contiguous_format), state)
        frame, graph = frame.clone(), torch.cuda.CUDAGraph()
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            super().__call__(state, frame)  # compiles the kernels, which a capture cannot
            side.synchronize()
            # The threads that upload frames carry on meanwhile.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                after, following = super().__call__(state, frame)
                map_state(lambda old, new: old if new is old else old.copy_(new), state, after)
                frame.copy_(following)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(side)
        return _Graph(graph, state, frame)


def make_stepper(model: Model, device: torch.device, *, on_device: bool, compile: bool) -> Stepper:
    """The fastest stepper for the device."""
    if on_device:
        return GraphStepper(model, DeviceCropper(model.crop_size, device), compile=compile)
    return Stepper(model, HostCropper(model.crop_size, device), compile=compile)
