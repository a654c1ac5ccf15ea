"""Reading a face network's TFLite file, and cutting out the part between some of its tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder, flexbuffers

# Where a table's directory lists these vectors: a model's, and a subgraph's.
_OPERATOR_CODES, _BUFFERS, _TENSORS = 6, 12, 4


class Graph:
    """The operators in a file's `contents`. Tensors are named by their numbers."""

    def __init__(self, contents: bytes) -> None:
        self._contents = contents
        self._model = schema.Model.GetRootAs(contents)
        self._graph = self._model.Subgraphs(0)
        operators = map(self._graph.Operators, range(self._graph.OperatorsLength()))
        self._makers = {each.Outputs(0): each for each in operators}

    def custom_options(self, output: int) -> dict[str, Any]:
        """The settings of the operator, one of MediaPipe's own, that gives a tensor."""
        return flexbuffers.Loads(self._makers[output].CustomOptionsAsNumpy().tobytes())

    def between(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        """A file with only the operators that lead from `inputs` to `outputs`.

        It holds the whole file and points into it, which is much faster than packing it anew.
        """
        builder = Builder(2 * len(self._contents))
        builder.Prep(16, len(self._contents))  # the weights stay aligned
        start = builder.CreateByteVector(self._contents) - 4  # offsets count back from the end

        def vector_of(owner: Any, field: int) -> int:
            return start - (owner._tab.Vector(owner._tab.Offset(field)) - 4)

        needed, kept = set(outputs), []
        for output, operator in reversed(self._makers.items()):
            if output in needed and output not in inputs:
                needed.update(operator.InputsAsNumpy().tolist())
                kept.append(start - operator._tab.Pos)
        operators = _tables(builder, kept[::-1])
        ends = [builder.CreateNumpyVector(np.array(each, np.int32)) for each in (inputs, outputs)]
        schema.SubGraphStart(builder)
        schema.SubGraphAddTensors(builder, vector_of(self._graph, _TENSORS))
        schema.SubGraphAddInputs(builder, ends[0])
        schema.SubGraphAddOutputs(builder, ends[1])
        schema.SubGraphAddOperators(builder, operators)
        graphs = _tables(builder, [schema.SubGraphEnd(builder)])
        schema.ModelStart(builder)
        schema.ModelAddVersion(builder, self._model.Version())
        schema.ModelAddOperatorCodes(builder, vector_of(self._model, _OPERATOR_CODES))
        schema.ModelAddSubgraphs(builder, graphs)
        schema.ModelAddBuffers(builder, vector_of(self._model, _BUFFERS))
        builder.Finish(schema.ModelEnd(builder), b"TFL3")
        return bytes(builder.Output())


def _tables(builder: Builder, offsets: Sequence[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()
