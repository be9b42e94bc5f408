"""Walks the FlatBuffers part of a .rknn file, whose counts may all be wrong."""

from __future__ import annotations

import struct
from typing import Any

from flatbuffers.number_types import Float32Flags, Int8Flags, Int32Flags
from flatbuffers.table import Table

from edgepost.layout.tensors import QUANTIZED_TYPES, TensorSpec

MAX_OUTPUTS = 256
MAX_RANK = 16
MAX_NAME_BYTES = 1024
MAX_NOTES_BYTES = 64 << 10

_MAX_SHAPES = 512
_MAX_NODES = 1 << 16

# Slots of the root, a graph, a tensor and a node.
_GRAPHS, _NOTES, _CUSTOM_STRING = 2, 3, 11
_TENSORS, _NODES, _INPUTS, _OUTPUTS = 0, 1, 2, 3
_TYPE, _SHAPE, _NAME, _SCALE, _ZERO_POINT = 0, 4, 5, 10, 11
_OPERATOR, _OPERANDS, _RESULTS = 1, 4, 5

# These are ONNX's codes, not those of the C API.
_TYPES = {2: "uint8", 3: "int8", 6: "int32", 7: "int64", 10: "float16"}
_KEEP_VALUES = frozenset(
    ("Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
)


class Payload:
    """There is a graph for each input shape. Damage raises Python's own errors."""

    def __init__(self, data: memoryview) -> None:
        self._root = _Table(data, struct.unpack_from("<I", data)[0])

    def notes(self) -> str:
        return self._root.text(_NOTES, MAX_NOTES_BYTES)

    def custom_string(self) -> str:
        return self._root.text(_CUSTOM_STRING, MAX_NAME_BYTES)

    def inputs(self) -> list[TensorSpec]:
        """Returns the first input of each graph."""
        return [
            _spec(graph.member(_TENSORS, index))
            for graph in self._root.members(_GRAPHS, _MAX_SHAPES)
            for index in graph.first(_INPUTS, Int32Flags)
        ]

    def outputs(self) -> list[TensorSpec]:
        graph = self._root.member(_GRAPHS, 0)
        indices = graph.integers(_OUTPUTS, MAX_OUTPUTS)
        return [_spec(graph.member(_TENSORS, index)) for index in indices]

    def last_operators(self) -> list[str]:
        """Returns what computes each output, or "". Nodes are in running order."""
        graph = self._root.member(_GRAPHS, 0)
        indices = graph.integers(_OUTPUTS, MAX_OUTPUTS)
        sources, operators = dict(enumerate(indices)), [""] * len(indices)
        for node in reversed(graph.members(_NODES, _MAX_NODES)):
            if not sources:
                break
            results = node.first(_RESULTS, Int32Flags, MAX_OUTPUTS)
            for output in [key for key, index in sources.items() if index in results]:
                operator = node.text(_OPERATOR, MAX_NAME_BYTES)
                if operator in _KEEP_VALUES:
                    (sources[output],) = node.first(_OPERANDS, Int32Flags)
                else:
                    operators[output] = operator
                    del sources[output]
        return operators


class _Table:
    """A table whose absent vectors and strings are empty."""

    def __init__(self, data: memoryview, position: int) -> None:
        self._table = Table(data, position)

    def byte(self, slot: int) -> int:
        return int(self._table.GetSlot(4 + 2 * slot, 0, Int8Flags))

    def text(self, slot: int, limit: int) -> str:
        """Returns a string, cut after `limit` bytes."""
        start, count = self._vector(slot)
        data = self._table.Bytes[start : start + min(count, limit)]
        return str(data, "utf-8", "replace")

    def first(self, slot: int, kind: Any, limit: int = 1) -> list[Any]:
        """Returns a vector's first numbers."""
        start, count = self._vector(slot)
        return [self._table.Get(kind, start + 4 * i) for i in range(min(count, limit))]

    def integers(self, slot: int, limit: int) -> list[int]:
        return self.first(slot, Int32Flags, self._count(slot, limit))

    def member(self, slot: int, index: int) -> _Table:
        start, count = self._vector(slot)
        place = start + 4 * range(count).index(index)
        return _Table(self._table.Bytes, self._table.Indirect(place))

    def members(self, slot: int, limit: int) -> list[_Table]:
        return [self.member(slot, index) for index in range(self._count(slot, limit))]

    def _count(self, slot: int, limit: int) -> int:
        _, count = self._vector(slot)
        if count > limit:
            raise ValueError(f"{count} entries")
        return count

    def _vector(self, slot: int) -> tuple[int, int]:
        """Returns where its elements start, and how many it claims."""
        if offset := self._table.Offset(4 + 2 * slot):
            return self._table.Vector(offset), self._table.VectorLen(offset)
        return 0, 0


def _spec(tensor: _Table) -> TensorSpec:
    name, shape = tensor.text(_NAME, MAX_NAME_BYTES), tensor.integers(_SHAPE, MAX_RANK)
    dtype = _TYPES.get(tensor.byte(_TYPE), "float32")
    if dtype not in QUANTIZED_TYPES:
        return TensorSpec(name, tuple(shape), dtype)
    (scale,) = tensor.first(_SCALE, Float32Flags) or [None]
    (zero_point,) = tensor.first(_ZERO_POINT, Int32Flags) or [None]
    return TensorSpec(name, tuple(shape), dtype, scale, zero_point)
