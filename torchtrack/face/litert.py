"""Running a graph on the CPU with LiteRT, which is over twice as fast there as torch's layers."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import prod
from typing import Any

import flatbuffers
import numpy as np
import torch
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment, LogSeverity
from ai_edge_litert.options import CpuOptions, Options
from ai_edge_litert.schema_py_generated import ModelT
from torch import Tensor

_LOADING = threading.Lock()


@cache
def _environment() -> Environment:
    return Environment.create(min_logger_severity=LogSeverity.ERROR)


@contextmanager
def _without_stderr() -> Iterator[None]:
    """LiteRT announces its first model there, and has no setting against that."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class LiteRtNetwork:
    """A function from a graph's inputs to its outputs, all (B, H, W, C) or as the graph has them.

    It takes the images one by one, so none's result depends on the others. Threads may share it.
    """

    def __init__(self, model: ModelT) -> None:
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self._contents = bytes(builder.Output())
        graph = model.subgraphs[0]
        self._shapes = [graph.tensors[each].shape[1:].tolist() for each in graph.outputs]
        with _LOADING, _without_stderr():
            self._idle = [self._runner()]

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = self._runner()
        model, sources, targets = runner
        results: list[list[np.ndarray]] = [[] for _ in targets]
        for images in zip(*(each.numpy() for each in inputs), strict=True):
            for source, image in zip(sources, images, strict=True):
                source.write(image)
            model.run_by_index(0, sources, targets)
            for result, target, shape in zip(results, targets, self._shapes, strict=True):
                result.append(target.read(prod(shape), np.float32).reshape(shape))
        self._idle.append(runner)
        return [torch.from_numpy(np.array(each)) for each in results]

    def _runner(self) -> tuple[CompiledModel, Any, Any]:
        """A copy of the network for one thread at a time, with its input and output buffers."""
        options = Options(cpu_options=CpuOptions(num_threads=1))
        model = CompiledModel.from_buffer(self._contents, None, _environment(), options)
        return model, model.create_input_buffers(0), model.create_output_buffers(0)
