"""Reads an ONNX model: its inputs, its nodes, and how it is quantized."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

from edgepost.errors import InputError, LayoutError
from edgepost.types import Array

EXPECTED_INPUT = (
    "expected one float or uint8 picture of shape [N,3,H,W] or [N,H,W,3]. Export it "
    "with such an input."
)

_KEEP_CODES = {"Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
_QUANTIZERS = {"QuantizeLinear", "DequantizeLinear"}


def is_picture(shape: Sequence[int | None]) -> bool:
    """A dynamic axis is None or -1."""
    return len(shape) == 4 and (3 in (shape[1], shape[3]) or shape[1] in (None, -1))


def load(model: Path, weights: bool = True) -> Any:
    """Returns the ModelProto; with `weights`, also those that lie in other files."""
    import onnx  # slow to import, and float models on the CPU do without it

    try:
        return onnx.load(str(model), load_external_data=weights)
    except Exception as error:  # those of protobuf and onnx share no narrower base
        raise InputError(
            f"{model} cannot be loaded as an ONNX model. Check that the file is "
            f"whole. The reader said: {error}"
        ) from None


def properties(model: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def fed_inputs(graph: Any) -> list[Any]:
    """Old exporters list weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def picture_input(graph: Any) -> Any:
    return fed_inputs(graph)[0]


def shape_of(value: Any) -> list[int | None]:
    """A dynamic axis is None. Exporters give it a name, no extent, or -1."""
    axes = value.type.tensor_type.shape.dim
    return [axis.dim_value if axis.dim_value > 0 else None for axis in axes]


def producers(graph: Any) -> dict[str, Any]:
    """Returns the node that makes each tensor."""
    return {name: node for node in graph.node for name in node.output}


def operators(graph: Any) -> set[str]:
    return {node.op_type for node in graph.node}


class Constants:
    """A graph's weights and Constant nodes, by name."""

    def __init__(self, model: Path, graph: Any) -> None:
        self._folder = str(model.parent)
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._tensors[node.output[0]] = node.attribute[0].t

    def get(self, name: str) -> Array | None:
        from onnx.numpy_helper import to_array

        tensor = self._tensors.get(name)
        return None if tensor is None else to_array(tensor, self._folder)


def symmetry_of_quantizers(model: Path, graph: Any) -> dict[str, bool]:
    """Tells for each quantized tensor whether it is signed, with a zero point of 0."""
    constants, found = Constants(model, graph), {}
    for node in graph.node:
        if node.op_type in _QUANTIZERS:
            zero = constants.get([*node.input, ""][2])
            suits = zero is None or not (zero.dtype.kind == "u" or zero.any())
            codes = node.output if node.op_type == "QuantizeLinear" else node.input
            found[codes[0]] = suits
        elif node.op_type == "DynamicQuantizeLinear":
            found[node.output[0]] = False
    return found


def output_quantization(
    model: Path, outputs: Sequence[str]
) -> dict[str, tuple[float, int]]:
    """Returns scale and zero point of the last QuantizeLinear before each output."""
    graph = load(model, weights=False).graph
    nodes, constants = producers(graph), Constants(model, graph)

    def parameter(output: str, name: str) -> float:
        values = constants.get(name)
        if values is not None and values.min() == values.max():
            return float(values.flat[0])
        raise LayoutError(
            f"Output {output!r} of {model} has no single, constant scale and zero "
            "point. Quantize the outputs per tensor, with calibration."
        )

    found = {}
    for output in outputs:
        last = nodes.get(output)
        while last is not None and last.op_type in _KEEP_CODES:
            last = nodes.get(last.input[0])
        if last is None or last.op_type != "QuantizeLinear":
            raise LayoutError(
                f"Output {output!r} of {model} is 8-bit but does not come from a "
                "QuantizeLinear node, so its scale is unknown. End the graph at "
                "QuantizeLinear, or give it float outputs."
            )
        scale, zero_point = [*last.input, ""][1:3]
        found[output] = (
            parameter(output, scale),
            int(parameter(output, zero_point)) if zero_point else 0,
        )
    return found
