"""Loads a model with plain float32 weights, which is what quantizers start from."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from edgepost.convert.graph import (
    add_constant,
    end_at,
    keep,
    sort_nodes,
    unlist_weights,
)
from edgepost.errors import InputError
from edgepost.runtimes.onnx_graph import Constants, load, operators

_QUANTIZERS = {"DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear"}


def load_plain(path: Path) -> Any:
    """Returns the ModelProto. Quantized activations stay as they are."""
    model = load(path)
    unlist_weights(model)
    sort_nodes(model.graph)  # float16 casts may come last
    if not operators(model.graph) & {"QuantizeLinear", "DynamicQuantizeLinear"}:
        _fold_quantized_weights(path, model.graph)
        _widen_halves(model.graph)
    end_at(model.graph, model.graph.output)
    return model


def check_float(path: Path, graph: Any, needed_by: str) -> None:
    """Refuses a model whose activations are quantized already."""
    if found := sorted(operators(graph) & {*_QUANTIZERS, "ConvInteger"}):
        raise InputError(
            f"{path} is quantized already: it has {' and '.join(found)} nodes, and "
            f"{needed_by} needs a float model. Convert the float export instead."
        )


def _fold_quantized_weights(path: Path, graph: Any) -> None:
    constants, others = Constants(path, graph), []
    for node in graph.node:
        attributes = {each.name: each.i for each in node.attribute}
        plain = node.op_type == "DequantizeLinear" and not attributes.get("block_size")
        operands = [constants.get(name) for name in node.input if name and plain]
        known = [each.astype(np.float32) for each in operands if each is not None]
        if not plain or len(known) < len(operands):
            others.append(node)
            continue
        codes, scale, zero_point = [*known, np.zeros(1, np.float32)][:3]
        axis = attributes.get("axis", 1) % max(codes.ndim, 1)
        along = [-1 if each == axis else 1 for each in range(codes.ndim)]
        values = (codes - zero_point.reshape(along)) * scale.reshape(along)
        add_constant(graph, node.output[0], np.asarray(values))
    keep(graph.node, others)


def _widen_halves(graph: Any) -> None:
    attributes = [each for node in graph.node for each in node.attribute]
    for tensor in [*graph.initializer, *(each.t for each in attributes)]:
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for each in attributes:
        if each.name == "to" and each.i == TensorProto.FLOAT16:
            each.i = TensorProto.FLOAT
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
