"""Small edits to an ONNX model, made in place."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from onnx import helper, numpy_helper

from edgepost.runtimes.onnx_graph import picture_input, producers, properties
from edgepost.types import Array

_FIRST_IR_WITH_PLAIN_WEIGHTS = 4


def unlist_weights(model: Any) -> None:
    """Tools do not fold weights that are listed as inputs."""
    keep(model.graph.input, [picture_input(model.graph)])
    model.ir_version = max(model.ir_version, _FIRST_IR_WITH_PLAIN_WEIGHTS)


def sort_nodes(graph: Any) -> None:
    """Puts each node after those that feed it. The graph must have no cycle.

    ONNX Runtime's own sorters need PyTorch or ml_dtypes, by its version.
    """
    unmade, waiting, ordered = {*producers(graph)}, [*graph.node], []
    while waiting:
        nodes, waiting = waiting, []
        for node in nodes:
            if unmade.intersection(filter(None, _inputs(node))):
                waiting.append(node)
            else:
                ordered.append(node)
                unmade.difference_update(node.output)
    keep(graph.node, ordered)


def keep(entries: Any, wanted: Iterable[Any]) -> None:
    """Replaces the content of a repeated field."""
    listed = [*wanted]
    del entries[:]
    entries.extend(listed)


def add_constant(graph: Any, name: str, values: Array) -> str:
    graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def add_node(
    graph: Any, operator: str, inputs: Sequence[str], output: str, **attributes: Any
) -> str:
    node = helper.make_node(operator, inputs, [output], f"{output}/node", **attributes)
    graph.node.append(node)
    return output


def rename(graph: Any, old: str, new: str) -> None:
    """Renames a tensor wherever a node makes or takes it."""
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]


def end_at(graph: Any, outputs: Sequence[Any]) -> None:
    """Makes these the outputs, and drops all that they do not need."""
    keep(graph.output, outputs)
    needed, nodes = {value.name for value in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(_inputs(node))
    keep(graph.node, reversed(nodes))
    keep(graph.initializer, (t for t in graph.initializer if t.name in needed))
    del graph.value_info[:]


def set_property(model: Any, key: str, text: str) -> None:
    helper.set_model_props(model, {**properties(model), key: text})


def opset_of(model: Any) -> Any:
    """Returns the entry whose `version` is the model's opset."""
    return next(each for each in model.opset_import if each.domain in ("", "ai.onnx"))


def _inputs(node: Any) -> Iterator[str]:
    """A branch or a loop also reads tensors from around it."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _inputs(inner)
