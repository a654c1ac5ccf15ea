"""Running a graph on the CPU with LiteRT, which is twice as fast there as torch's layers."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from torch import Tensor

_LOADING = threading.Lock()


@contextmanager
def _without_stderr() -> Iterator[None]:
    """LiteRT announces its first model there, and has no setting against that."""
    if sys.__stderr__ is None:  # as under pythonw
        yield
        return
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class LiteRtNetwork:
    """A function from a graph's inputs to its outputs, all (B, H, W, C) or as the graph has them.

    It takes the images one by one, so none's result depends on the others. Threads may share it.
    """

    def __init__(self, contents: bytes) -> None:
        self._contents = contents
        with _LOADING, _without_stderr():
            self._idle = [first := self._interpreter()]
        self._inputs = [each["index"] for each in first.get_input_details()]
        self._outputs = [each["index"] for each in first.get_output_details()]
        self._shapes = [each["shape"][1:].tolist() for each in first.get_output_details()]

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._interpreter()
        results = [np.empty((len(inputs[0]), *shape), np.float32) for shape in self._shapes]
        for row, images in enumerate(zip(*(each.numpy() for each in inputs), strict=True)):
            for number, image in zip(self._inputs, images, strict=True):
                interpreter.tensor(number)()[0] = image
            interpreter.invoke()
            for number, result in zip(self._outputs, results, strict=True):
                result[row] = interpreter.tensor(number)()[0]
        self._idle.append(interpreter)
        return list(map(torch.from_numpy, results))

    def _interpreter(self) -> Interpreter:
        """A copy of the network, for one thread at a time."""
        interpreter = Interpreter(model_content=self._contents, num_threads=1)
        interpreter.allocate_tensors()
        return interpreter
