"""Runtimes pre-process a frame and run a model. They know nothing of boxes."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from edgepost.errors import BackendError, InputError
from edgepost.files import accessing
from edgepost.runtimes.base import Runtime

# By suffix: the module and extra, the class, and the packages that it needs.
_RUNTIMES = {
    ".onnx": ("onnx", "OnnxRuntime", "onnx onnxruntime"),
    ".param": ("ncnn", "NcnnRuntime", "ncnn"),
}


def open_runtime(model: Path) -> Runtime:
    """Loads a model with the runtime that its suffix names."""
    if model.is_dir():
        model = _model_in(model)
    with accessing("read", model):
        model.open("rb").close()
    if model.suffix.lower() not in _RUNTIMES:
        raise InputError(
            f"{model} is not an .onnx file or ncnn's .param file, and no other kind of "
            "model can be run. For another runtime, pass its outputs to "
            "edgepost.Postprocessor."
        )
    name, class_name, packages = _RUNTIMES[model.suffix.lower()]
    try:
        runtime: Runtime = getattr(import_module(f"{__name__}.{name}"), class_name)(
            model
        )
    except ImportError as error:
        raise BackendError(
            f"{model} cannot be run: {error}. Install the {name} extra, or run: "
            f"pip install {packages}"
        ) from error
    return runtime


def _model_in(folder: Path) -> Path:
    """Ultralytics exports some formats as a folder."""
    with accessing("read", folder):
        models = sorted(
            path
            for path in folder.iterdir()
            if path.suffix.lower() in _RUNTIMES and not path.name.startswith(".")
        )
    if len(models) != 1:
        found = ", ".join(path.name for path in models) or "no model"
        raise InputError(f"{folder} holds {found}. Name one .onnx or .param file.")
    return models[0]
