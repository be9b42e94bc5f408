"""Runs ONNX models on the CPU, through ONNX Runtime."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import onnxruntime

from edgepost.errors import FindingError, InputError
from edgepost.layout.metadata import metadata_of
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.base import HostRuntime, batches_of
from edgepost.runtimes.inputs import InputForm
from edgepost.runtimes.onnx_graph import EXPECTED_INPUT, is_picture, output_quantization
from edgepost.runtimes.settings import Settings
from edgepost.runtimes.sizing import Sizes
from edgepost.types import Array, Shape

_INPUT_TYPES = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(uint8)": "uint8",
}
_LOG_ONLY_FATAL = 4  # errors reach the user as exceptions
_UNSUPPORTED = re.compile(
    "NOT_IMPLEMENTED|IR version|released onnx opset|not a registered"
)


def load(model: Path, settings: Settings, cleanup: ExitStack) -> list[OnnxRuntime]:
    count = settings.workers or 1
    runtimes = (closing(OnnxRuntime(model, count)) for _ in range(count))
    return [*map(cleanup.enter_context, runtimes)]


class OnnxRuntime(HostRuntime):
    """Feeds a float or a uint8 input, with channels first or last."""

    description = f"ONNX Runtime {onnxruntime.__version__} on the CPU"

    def __init__(self, model: Path, workers: int) -> None:
        self._model = model
        self._outputs: list[tuple[Shape, Any]] = []
        options = onnxruntime.SessionOptions()
        if workers > 1:
            options.intra_op_num_threads = max((os.cpu_count() or 1) // workers, 1)
        # A planned block of memory would come on top of what the first run took.
        options.enable_mem_pattern = False
        options.log_severity_level = _LOG_ONLY_FATAL
        # Idle workers that spin would take the CPU from post-processing.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                str(model), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise _unloadable(model, str(error)) from None
        self._read_input()
        outputs = self._session.get_outputs()
        self._output_names = [output.name for output in outputs]
        quantized = [output.name for output in outputs if "int8" in output.type]
        self._quantization = output_quantization(model, quantized) if quantized else {}
        properties = self._session.get_modelmeta().custom_metadata_map
        self.metadata = metadata_of(model, properties)

    def infer(self, tensor: Array, slot: int) -> list[Array]:
        try:
            outputs: list[Array] = self._session.run(None, {self._input_name: tensor})
        except Exception as error:
            message = f"{self._model} fails on an input of shape {list(tensor.shape)}."
            fix = (
                "If it needs one size, give that as --imgsz HxW. ONNX Runtime said: "
                f"{error}"
            )
            if "Reshape node" in str(error):
                raise FindingError("fixed-reshape", message, fix) from None
            raise InputError(f"{message} {fix}") from None
        self._outputs = [(output.shape, output.dtype) for output in outputs]
        return outputs

    def describe(self) -> list[TensorSpec]:
        return [
            TensorSpec(name, *output, *self._quantization.get(name, (None, None)))
            for name, output in zip(self._output_names, self._outputs)
        ]

    def close(self) -> None:
        self._session = None

    def _read_input(self) -> None:
        inputs = self._session.get_inputs()
        shape = [n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape]
        usable = is_picture(shape) and inputs[0].type in _INPUT_TYPES
        if len(inputs) != 1 or not usable:
            found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            raise InputError(f"{self._model} takes {found}; {EXPECTED_INPUT}")
        self._input_name = inputs[0].name
        self.batches = batches_of(shape[0])
        planar = shape[3] != 3
        self.input_form = InputForm(_INPUT_TYPES[inputs[0].type], planar)
        self.sizes = Sizes.fixed(*(shape[2:] if planar else shape[1:3]))


def _unloadable(model: Path, said: str) -> InputError:
    cause = "cannot be loaded as an ONNX model. Check that the file is whole"
    if _UNSUPPORTED.search(said):
        cause = (
            f"needs an operator or a format that ONNX Runtime {onnxruntime.__version__}"
            " lacks. Upgrade onnxruntime, or export the float model without plugins, "
            "with an older opset"
        )
    return InputError(f"{model} {cause}. ONNX Runtime said: {said}")
