"""Loads an engine, or an ONNX model as one, for each worker."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path

import tensorrt as trt

from edgepost.backends.cuda.device import find_gpu
from edgepost.errors import BackendError, OptionError
from edgepost.layout.model import Feed
from edgepost.runtimes.settings import Settings
from edgepost.runtimes.tensorrt.log import LOG, checked
from edgepost.runtimes.tensorrt.plan import SerializedEngine, read_plan
from edgepost.runtimes.tensorrt.runtime import TensorRtRuntime

_OLDEST = (8, 5)


def load(model: Path, settings: Settings, cleanup: ExitStack) -> list[TensorRtRuntime]:
    plan, gpu = plan_of(model, settings), find_gpu(settings.device)
    feed = settings.layout.feed if settings.layout else Feed()
    with gpu.current():
        return [
            cleanup.enter_context(closing(TensorRtRuntime(plan, feed, gpu)))
            for _ in range(settings.workers or 1)
        ]


def plan_of(model: Path, settings: Settings) -> SerializedEngine:
    """Reads an engine, or builds one from an ONNX model."""
    if tuple(map(int, trt.__version__.split(".")[:2])) < _OLDEST:
        raise BackendError(
            f"TensorRT {trt.__version__} is too old; expected 8.5 or later. Install "
            "JetPack 5.1 or later."
        )
    gpu = find_gpu(settings.device)
    with gpu.current():
        LOG.take_errors()
        checked(trt.init_libnvinfer_plugins(LOG, ""), "NVIDIA's plugins do not load.")
        if model.suffix.lower() == ".onnx":
            from edgepost.runtimes.tensorrt.building import build_plan  # needs onnx

            return build_plan(model, settings, gpu)
    if settings.precision:
        raise OptionError(
            f"precision is for building an .onnx model, and {model} is built "
            "already. Leave it out."
        )
    return read_plan(model, settings)
