"""Reads the scale and zero point of 8-bit outputs from an ONNX graph."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from edgepost.errors import LayoutError

_KEEP_CODES = {"Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}


def output_quantization(
    model: Path, outputs: Sequence[str]
) -> dict[str, tuple[float, int]]:
    """Returns scale and zero point of the last QuantizeLinear before each output."""
    import onnx  # slow to import, and float models do without it

    graph = onnx.load(str(model), load_external_data=False).graph
    producers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t

    def parameter(output: str, name: str) -> float:
        if name in constants:
            values = onnx.numpy_helper.to_array(constants[name], str(model.parent))
            if values.min() == values.max():
                return float(values.flat[0])
        raise LayoutError(
            f"Output {output!r} of {model} has no single, constant scale and zero "
            "point. Quantize the outputs per tensor, with calibration."
        )

    found = {}
    for output in outputs:
        last = producers.get(output)
        while last is not None and last.op_type in _KEEP_CODES:
            last = producers.get(last.input[0])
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
