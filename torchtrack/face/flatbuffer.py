"""The operators and weights in a TFLite file. The numbers are field positions in its schema."""

from typing import Any, NamedTuple

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

_DTYPES = {0: np.float32, 1: np.float16, 2: np.int32}
_INDEX_TYPES = {1: number_types.Int32Flags, 2: number_types.Uint16Flags, 3: number_types.Uint8Flags}
_NAMES = {
    **{0: "add", 2: "concatenate", 3: "conv", 4: "depthwise", 5: "depth_to_space", 6: "constant"},
    **{17: "max_pool", 18: "multiply", 19: "relu", 22: "reshape", 23: "resize", 34: "pad"},
    **{45: "slice", 54: "prelu", 124: "constant"},
}


class Node:
    """A FlatBuffers table, read by field position."""

    def __init__(self, contents: bytes, position: int) -> None:
        self._table = Table(contents, position)

    def _offset(self, field: int) -> int:
        return self._table.Offset(4 + 2 * field)

    def _at(self, position: int) -> "Node":
        return Node(self._table.Bytes, self._table.Indirect(position))

    def has(self, field: int) -> bool:
        return bool(self._offset(field))

    def byte(self, field: int) -> int:
        return self._table.GetSlot(4 + 2 * field, 0, number_types.Int8Flags)

    def integer(self, field: int) -> int:
        return self._table.GetSlot(4 + 2 * field, 0, number_types.Int32Flags)

    def array(self, field: int, kind: Any = number_types.Int32Flags) -> np.ndarray:
        offset = self._offset(field)
        return self._table.GetVectorAsNumpy(kind, offset) if offset else np.empty(0, np.uint8)

    def data(self, field: int) -> np.ndarray:
        return self.array(field, number_types.Uint8Flags)

    def child(self, field: int) -> "Node":
        return self._at(self._table.Pos + self._offset(field))

    def children(self, field: int) -> list["Node"]:
        offset = self._offset(field)
        start = self._table.Vector(offset)
        return [self._at(start + 4 * item) for item in range(self._table.VectorLen(offset))]


class Operator(NamedTuple):
    """One step of a network. Tensors are named by number, and the network's input is 0."""

    name: str
    inputs: list[int]
    output: int
    constants: list[np.ndarray]
    node: Node


def _dense(values: np.ndarray, shape: np.ndarray, sparsity: Node) -> np.ndarray:
    """Weights whose last dimension is stored as compressed sparse rows."""
    last = sparsity.children(2)[-1]
    starts, columns = (last.child(at + 1).array(0, _INDEX_TYPES[last.byte(at)]) for at in (2, 4))
    dense = np.zeros((len(starts) - 1, shape[-1]), values.dtype)
    dense[np.repeat(np.arange(len(dense)), np.diff(starts)), columns] = values
    return dense


def read_graph(contents: bytes) -> tuple[list[Operator], list[int]]:
    """A network's operators, in order, and its outputs."""
    model = Node(contents, int.from_bytes(contents[:4], "little"))
    names = [bytes(code.data(1)).decode() or _NAMES[code.byte(0)] for code in model.children(1)]
    graph, buffers = model.children(2)[0], model.children(4)
    constants = {}
    for index, tensor in enumerate(graph.children(0)):
        if (data := buffers[tensor.integer(2)].data(0)).size:
            values, shape = data.view(_DTYPES[tensor.byte(1)]), tensor.array(0)
            values = _dense(values, shape, tensor.child(6)) if tensor.has(6) else values
            constants[index] = values.reshape(shape).astype(np.float32)
    operators = []
    for node in graph.children(3):
        name, inputs, output = names[node.integer(0)], node.array(1).tolist(), int(node.array(2)[0])
        if name == "constant":
            constants[output] = constants[inputs[0]]
        else:
            own = [constants[each] for each in inputs if each in constants]
            variables = [each for each in inputs if each not in constants]
            operators.append(Operator(name, variables, output, own, node))
    return operators, graph.array(2).tolist()
