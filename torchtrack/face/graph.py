"""A face network's TFLite graph, or the part of it between some of its tensors."""

from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import Any

from ai_edge_litert.schema_py_generated import ModelT
from flatbuffers import flexbuffers

from torchtrack.face.weights import read_network


@cache
def whole_graph(name: str) -> ModelT:
    """The graph in a network's file. Its checksum fixes the numbers of its tensors."""
    return ModelT.InitFromPackedBuf(read_network(name))


def cut_graph(name: str, inputs: Sequence[int], outputs: Sequence[int]) -> ModelT:
    """Only the operators that lead from the tensors `inputs` to `outputs`."""
    model = copy(whole_graph(name))
    graph = copy(model.subgraphs[0])
    needed, kept = set(outputs), []
    for operator in reversed(graph.operators):
        if operator.outputs[0] in needed and operator.outputs[0] not in inputs:
            needed.update(operator.inputs)
            kept.append(operator)
    graph.operators, graph.inputs, graph.outputs = kept[::-1], list(inputs), list(outputs)
    model.subgraphs = [graph]
    return model


def custom_options(name: str, kind: bytes) -> list[dict[str, Any]]:
    """The settings of each operator of one of MediaPipe's own kinds."""
    model = whole_graph(name)
    return [
        flexbuffers.Loads(bytes(operator.customOptions))
        for operator in model.subgraphs[0].operators
        if model.operatorCodes[operator.opcodeIndex].customCode == kind
    ]
