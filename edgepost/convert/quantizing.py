"""Quantizes raw heads to int8, as QuantizeLinear and DequantizeLinear nodes."""

from __future__ import annotations

import logging
from contextlib import closing, contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any, Iterator

import numpy as np
from onnx import TensorProto
from onnx.version_converter import convert_version
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantFormat,
    QuantType,
    quantize_static,
)

from edgepost.convert import graph as edit
from edgepost.convert.draft import Draft
from edgepost.convert.pictures import Pictures
from edgepost.convert.ranges import score_ceilings
from edgepost.convert.running import network_inputs, run_onnx
from edgepost.convert.tracing import last_layers
from edgepost.errors import InputError
from edgepost.layout.model import Layout
from edgepost.runtimes import onnx_graph
from edgepost.runtimes.onnx import OnnxRuntime
from edgepost.runtimes.onnx_graph import picture_input
from edgepost.types import Array

_PER_CHANNEL_OPSET = 13


class _Reader(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterator[dict[str, Array]]) -> None:
        self._feeds = feeds

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantize(draft: Draft, symmetric: bool) -> None:
    """Gives the model int8 convolutions and outputs.

    The nodes stand where TensorRT wants them: before each convolution's input and
    weights, and not its bias. The last layers stay float, as do pixel keypoints.
    """
    model, layout, pictures = draft.model, draft.layout, draft.pictures
    _raise_opset(draft)
    for index, node in enumerate(model.graph.node):  # the quantizer goes by names
        node.name = f"{node.op_type}_{index}"
    source, target = draft.save(), draft.folder / "quantized.onnx"
    image = picture_input(model.graph).name
    last = last_layers(model.graph, [value.name for value in model.graph.output])
    with closing(OnnxRuntime(source, 1)) as runtime, _quietly():
        tensors = network_inputs(runtime, pictures.for_calibration(), layout.feed)
        quantize_static(
            source,
            target,
            _Reader({image: tensor} for tensor, _ in tensors),
            quant_format=QuantFormat.QDQ,
            op_types_to_quantize=["Conv"],
            per_channel=True,
            activation_type=QuantType.QInt8,
            weight_type=QuantType.QInt8,
            nodes_to_exclude=[node.name for node in last.values()],
            extra_options={
                "ActivationSymmetric": symmetric,
                "OpTypesToExcludeOutputQuantization": ["Conv"],
                "QuantizeBias": False,
            },
        )
    ceilings = score_ceilings(model.graph, layout)
    ranges = _output_ranges(source, pictures)
    model.CopyFrom(onnx_graph.load(target))
    for value in model.graph.output:
        if value.name not in _kept_float(layout):
            low, high = ranges[value.name]
            high = max(high, ceilings.get(value.name, 0))
            _quantize_output(model.graph, value, low, high, symmetric)


def _raise_opset(draft: Draft) -> None:
    if (opset := edit.opset_of(draft.model).version) >= _PER_CHANNEL_OPSET:
        return
    try:
        draft.model.CopyFrom(convert_version(draft.model, _PER_CHANNEL_OPSET))
    except Exception as error:  # the converter's errors share no narrower base
        raise InputError(
            f"{draft.origin} has opset {opset}, and int8 needs {_PER_CHANNEL_OPSET} or "
            f"later. Export it so. ONNX could not convert it, and said: {error}"
        ) from None


def _output_ranges(model: Path, pictures: Pictures) -> dict[str, tuple[float, float]]:
    ranges: dict[str, tuple[float, float]] = {}
    for outputs in run_onnx(model, pictures.for_calibration(), pictures.feed):
        for spec, values in zip(outputs.specs, outputs.arrays):
            low, high = ranges.get(spec.name, (0, 0))
            ranges[spec.name] = min(low, values.min()), max(high, values.max())
    return ranges


def _kept_float(layout: Layout) -> set[str]:
    """A scale that suits pixels would wipe out the keypoints' confidences."""
    fields = [level.keypoints for level in layout.levels]
    if layout.keypoint_coding != "pixels":
        return set()
    return {layout.tensors[field.tensor].name for field in filter(None, fields)}


def _quantize_output(
    graph: Any, value: Any, low: float, high: float, symmetric: bool
) -> None:
    scale = (max(-low, high) / 127 if symmetric else (high - low) / 255) or 1
    zero_point = 0 if symmetric else -128 - round(low / scale)
    name, before = value.name, f"{value.name}/float"
    edit.rename(graph, name, before)
    operands = [
        edit.add_constant(graph, f"{name}/scale", np.array(scale, np.float32)),
        edit.add_constant(graph, f"{name}/zero_point", np.array(zero_point, np.int8)),
    ]
    edit.add_node(graph, "QuantizeLinear", [before, *operands], name)
    value.type.tensor_type.elem_type = TensorProto.INT8
    edit.keep(graph.value_info, (it for it in graph.value_info if it.name != name))


@contextmanager
def _quietly() -> Iterator[None]:
    """The quantizer prints, and logs advice that is not for our users."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    handlers = logging.root.handlers[:]
    try:
        with redirect_stdout(StringIO()):
            yield
    finally:
        logging.disable(before)
        logging.root.handlers[:] = handlers
