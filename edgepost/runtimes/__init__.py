"""Runtimes pre-process a frame and run a model. They know nothing of boxes."""

from __future__ import annotations

from pathlib import Path

from edgepost.errors import BackendError, InputError
from edgepost.files import accessing
from edgepost.runtimes.base import Runtime


def open_runtime(model: Path) -> Runtime:
    """Loads a model with the runtime that its suffix names."""
    with accessing("read", model):
        model.open("rb").close()
    if model.suffix.lower() != ".onnx":
        raise InputError(
            f"{model} is not an .onnx file, and no other kind of model can be run. "
            "For another runtime, pass its outputs to edgepost.Postprocessor."
        )
    try:
        from edgepost.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(model)
    except ImportError as error:
        raise BackendError(
            f"ONNX models cannot be run: {error}. Install the onnx extra, or run: "
            "pip install onnx onnxruntime"
        ) from error
