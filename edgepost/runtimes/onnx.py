"""Runs ONNX models on the CPU, through ONNX Runtime."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import onnxruntime

from edgepost.errors import InputError
from edgepost.layout.metadata import metadata_of
from edgepost.layout.model import Feed
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.base import Runtime, network_input
from edgepost.runtimes.onnx_graph import output_quantization
from edgepost.types import Array

_INPUT_TYPES = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(uint8)": "uint8",
}
_LOG_ONLY_FATAL = 4  # errors reach the user as exceptions


class OnnxRuntime(Runtime):
    """Feeds a float or a uint8 input, with channels first or last."""

    def __init__(self, model: Path) -> None:
        self._model = model
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _LOG_ONLY_FATAL
        # Idle workers that spin would take the CPU from post-processing.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                str(model), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(
                f"{model} cannot be loaded as an ONNX model. Check that the file is "
                f"whole. ONNX Runtime said: {error}"
            ) from None
        self._read_input()
        outputs = self._session.get_outputs()
        self._output_names = [output.name for output in outputs]
        quantized = [output.name for output in outputs if "int8" in output.type]
        self._quantization = output_quantization(model, quantized) if quantized else {}
        properties = self._session.get_modelmeta().custom_metadata_map
        self.metadata = metadata_of(model, properties)

    def preprocess(self, bgr: Array, feed: Feed) -> Array:
        tensor = network_input(bgr, feed, self._input_type, self._planar)
        return tensor.repeat(self._batch, axis=0) if self._batch > 1 else tensor

    def infer(self, tensor: Array) -> list[Array]:
        try:
            outputs: list[Array] = self._session.run(None, {self._input_name: tensor})
        except Exception as error:
            raise InputError(
                f"{self._model} fails on an input of shape {list(tensor.shape)}. If it "
                f"needs one size, give that as --imgsz HxW. ONNX Runtime said: {error}"
            ) from None
        return [output[:1] for output in outputs] if self._batch > 1 else outputs

    def describe(self, outputs: Sequence[Array]) -> list[TensorSpec]:
        return [
            TensorSpec(
                name,
                output.shape,
                output.dtype.name,
                *self._quantization.get(name, (None, None)),
            )
            for name, output in zip(self._output_names, outputs)
        ]

    def close(self) -> None:
        self._session = None

    def _read_input(self) -> None:
        inputs = self._session.get_inputs()
        shape = [n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape]
        is_picture = len(shape) == 4 and (3 in (shape[1], shape[3]) or not shape[1])
        if len(inputs) != 1 or not is_picture or inputs[0].type not in _INPUT_TYPES:
            found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            raise InputError(
                f"{self._model} takes {found}; expected one float or uint8 picture of "
                "shape [N,3,H,W] or [N,H,W,3]. Export it with such an input."
            )
        self._input_name = inputs[0].name
        self._input_type = _INPUT_TYPES[inputs[0].type]
        self._batch = shape[0] or 1
        self._planar = shape[3] != 3
        self.fixed_size = (shape[2], shape[3]) if self._planar else (shape[1], shape[2])
