"""Runtimes run a model. They know nothing of boxes."""

from __future__ import annotations

import signal
import threading
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from edgepost import checks
from edgepost.errors import BackendError, EdgepostWarning, InputError, OptionError
from edgepost.files import accessing
from edgepost.runtimes.base import Runtime
from edgepost.runtimes.settings import Settings

ENGINE_SUFFIXES = (".engine", ".plan", ".trt")
TENSORRT_REMEDY = (
    "JetPack installs it for the system's Python (sudo apt install nvidia-jetpack), "
    "so make the venv with --system-site-packages"
)


class _Kind(NamedTuple):
    module: str
    suffixes: tuple[str, ...]
    own_settings: tuple[str, ...] = ()
    remedy: str = "Install edgepost again"


# The first that takes a suffix is its default.
RUNTIMES = {
    "onnx": _Kind(
        "onnx",
        (".onnx",),
        remedy="Install the onnx extra, or run: pip install onnx onnxruntime",
    ),
    "ncnn": _Kind(
        "ncnn",
        (".param",),
        remedy="Install the ncnn extra, or run: pip install ncnn",
    ),
    "rknn": _Kind("rknn.loading", (".rknn",), ("zero_copy",)),
    "rknnlite": _Kind("rknn.lite", (".rknn",)),
    "tensorrt": _Kind(
        "tensorrt.loading",
        (*ENGINE_SUFFIXES, ".onnx"),
        ("precision", "dla"),
        f"Install the extras jetson and onnx. As for TensorRT, {TENSORRT_REMEDY}",
    ),
}
_SUFFIXES = sorted({suffix for kind in RUNTIMES.values() for suffix in kind.suffixes})


def find_model(path: Path) -> Path:
    """Returns a readable model file. Ultralytics exports some formats as a folder."""
    with accessing("read", path):
        if path.is_dir():
            path = _model_in(path)
        path.open("rb").close()
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"{path} is no kind of model that can be run; expected "
            f"{', '.join(_SUFFIXES)}. Export a checkpoint to ONNX first. For another "
            "runtime, pass its outputs to edgepost.Postprocessor."
        )
    return path


def load_model(
    model: Path, settings: Settings, cleanup: ExitStack
) -> Sequence[Runtime]:
    """Returns a runtime for each worker, loaded until `cleanup` closes."""
    settings = _with_runtime(model, settings)
    _check_settings(model, settings)
    kind = RUNTIMES[str(settings.runtime)]
    try:
        with _ctrl_c_put_off():
            module = import_module(f"{__name__}.{kind.module}")
        return [*module.load(model, settings, cleanup)]
    except ImportError as error:
        raise BackendError(f"{model} cannot be run: {error}. {kind.remedy}.") from error


@contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """ONNX Runtime's import would swallow it, or turn it into an ImportError."""
    handler, presses = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda number, _: presses.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            signal.raise_signal(signal.SIGINT)


def _with_runtime(model: Path, settings: Settings) -> Settings:
    if settings.runtime is not None:
        return settings
    suffix = model.suffix.lower()
    if suffix == ".onnx" and settings.board.backend == "cuda":
        try:
            import_module("tensorrt")
        except ImportError as error:
            if settings.dla is None:
                warnings.warn(
                    f"TensorRT is missing ({error}), so ONNX Runtime runs {model} on "
                    f"the CPU. {TENSORRT_REMEDY}.",
                    EdgepostWarning,
                    stacklevel=4,
                )
                return replace(settings, runtime="onnx", precision=None)
        return replace(settings, runtime="tensorrt")
    name = next(name for name, kind in RUNTIMES.items() if suffix in kind.suffixes)
    return replace(settings, runtime=name)


def _check_settings(model: Path, settings: Settings) -> None:
    name = str(settings.runtime)
    checks.choice("runtime", name, tuple(RUNTIMES))
    if model.suffix.lower() not in RUNTIMES[name].suffixes:
        raise OptionError(
            f"The {name} runtime cannot run {model}; it takes "
            f"{', '.join(RUNTIMES[name].suffixes)}. Leave runtime out."
        )
    for other, kind in RUNTIMES.items():
        for option in kind.own_settings if other != name else ():
            if getattr(settings, option) is not getattr(Settings, option):
                could = model.suffix.lower() in kind.suffixes
                otherwise = f", or choose runtime={other!r}" if could else ""
                raise OptionError(
                    f"{option}= is for the {other} runtime, but {name} runs {model}. "
                    f"Leave it out{otherwise}."
                )
    if name == "tensorrt" and settings.board.backend != "cuda":
        raise OptionError(
            f"TensorRT leaves its outputs on the GPU, but the board is "
            f"{settings.board.name}. Choose board='jetson'; any NVIDIA GPU will do."
        )


def _model_in(folder: Path) -> Path:
    models = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
    )
    if len(models) != 1:
        found = ", ".join(path.name for path in models) or "no model"
        raise InputError(f"{folder} holds {found}. Name one model file.")
    return models[0]
