"""Finds where a graph's learned layers end and its decode begins."""

from __future__ import annotations

from typing import Any, Iterable

from edgepost.runtimes.onnx_graph import picture_input, producers

_CONVOLUTIONS = {"Conv", "ConvInteger", "QLinearConv"}
_RETYPING = {
    "Cast",
    "DequantizeLinear",
    "DynamicQuantizeLinear",
    "Identity",
    "QuantizeLinear",
}
# With a constant, these finish a layer: ConvInteger's scale and bias, YOLOv7's gain.
_FINISHING = {*_RETYPING, "Add", "Mul"}
_REORDERING = {*_RETYPING, "Reshape", "Transpose"}


def last_layers(graph: Any, outputs: Iterable[str]) -> dict[str, Any]:
    """Returns the last learned maps before some outputs, each with its convolution.

    They come in the order in which the graph joins them.
    """
    flow, found, seen = _Flow(graph), {}, set()
    waiting = [*outputs][::-1]
    while waiting:
        tensor = waiting.pop()
        if tensor in seen:
            continue
        seen.add(tensor)
        node = flow.origin(tensor, _FINISHING)
        if node and node.op_type in _CONVOLUTIONS and not flow.averages_bins(node):
            found[tensor] = node
        else:
            waiting += flow.sources(tensor)[::-1]
    return found


class _Flow:
    """Follows the picture's values, and not the shapes or scales taken from them."""

    def __init__(self, graph: Any) -> None:
        self._producers = producers(graph)
        self._varying = {picture_input(graph).name}
        for node in graph.node:
            if node.op_type != "Shape" and self._varying.intersection(node.input):
                with_scale = node.op_type == "DynamicQuantizeLinear"
                self._varying.update(node.output[:1] if with_scale else node.output)

    def sources(self, tensor: str) -> list[str]:
        node = self._producers.get(tensor)
        return [name for name in node.input if name in self._varying] if node else []

    def origin(self, tensor: str, passing: set[str]) -> Any:
        """Returns the first node upstream that does more than pass one tensor on."""
        node = self._producers.get(tensor)
        while node and node.op_type in passing and len(self.sources(tensor)) == 1:
            (tensor,) = self.sources(tensor)
            node = self._producers.get(tensor)
        return node

    def averages_bins(self, convolution: Any) -> bool:
        """The mean of a DFL head is a convolution too, but a part of the decode."""
        node = self.origin(convolution.input[0], _REORDERING)
        return bool(node and node.op_type == "Softmax")
