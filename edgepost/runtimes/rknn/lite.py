"""Runs a model through rknn-toolkit-lite2, and makes up for what that hides."""

from __future__ import annotations

import gc
import logging
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import cv2

from edgepost.errors import BackendError
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.rknn import diagnosis
from edgepost.runtimes.rknn.api import Library, NpuError, Query
from edgepost.runtimes.rknn.base import NpuRuntime, core_masks
from edgepost.runtimes.rknn.context import Context, spec_of
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.settings import Settings
from edgepost.types import Array, Size

_DEPTHS = {"int8": cv2.CV_8S, "uint8": cv2.CV_8U}
_calls = count(1)


def load(model: Path, settings: Settings, cleanup: ExitStack) -> list[LiteRuntime]:
    file, board = RknnFile.read(model), settings.board
    problems = [*diagnosis.library_problems(), *diagnosis.model_problems(file, board)]
    try:
        lite_class = _import_lite()
    except ImportError as error:
        problems.append(f"RKNNLite is missing ({error}). {diagnosis.GET_LITE}")
    diagnosis.refuse(model, problems)

    runtimes = []
    for mask in core_masks(settings):
        lite = lite_class()
        cleanup.callback(lite.release)
        if lite.load_rknn(str(model)) or lite.init_runtime(core_mask=mask):
            diagnosis.refuse(model, [diagnosis.lite_problem(file)])
        runtime = LiteRuntime(file, lite)
        version = runtime.context.versions()[0]
        diagnosis.refuse(model, diagnosis.age_problems(file, version))
        runtimes.append(runtime)
    return runtimes


class LiteRuntime(NpuRuntime):
    """Turns RKNNLite's floats back into codes, so that both runtimes give the same.

    No public call tells sizes, scales or a failed run. They are taken from the C
    handle and the library object that RKNNLite 2.3 to 2.5 keep in `rknn_runtime`.
    """

    interface = "RKNNLite with librknnrt"

    def __init__(self, file: RknnFile, lite: Any) -> None:
        library, handle = lite.rknn_runtime.lib, lite.rknn_runtime.context
        super().__init__(file, Context(Library(library._name), handle))
        self._model, self._lite = file.path, lite
        self._described: Size | None = None
        self._run_codes = _watch_runs(library)
        if self.context.dynamic:
            _shape_outputs_by_current_input(library)

    def infer(self, tensor: Array, slot: int) -> list[Array]:
        size = tensor.shape[1], tensor.shape[2]
        self.context.resize(size)
        if size != self._described:
            self._specs = [*map(_as_returned, map(spec_of, self.context.outputs()))]
            self._described = size
        self._run_codes.clear()
        outputs = self._lite.inference([tensor])
        _collect_cycles()
        if code := next(filter(None, self._run_codes), 0):
            raise NpuError("run", code)
        if outputs is None:
            raise BackendError(
                f"RKNNLite fails to run {self._model}; its reason is printed above."
            )
        return [*map(_raw, self._specs, outputs)]


def _import_lite() -> Any:
    """The import renames the levels of `logging`, which breaks setLevel("INFO")."""
    tables = {
        name: dict(getattr(logging, name)) for name in ("_nameToLevel", "_levelToName")
    }
    try:
        from rknnlite.api import RKNNLite
    finally:
        vars(logging).update(tables)
    return RKNNLite


def _watch_runs(library: Any) -> list[int]:
    """RKNNLite ignores a failed run, and returns the outputs of the frame before."""
    codes: list[int] = []

    def note(code: int, *_: object) -> int:
        codes.append(code)
        return code

    library.rknn_run.errcheck = note
    return codes


def _shape_outputs_by_current_input(library: Any) -> None:
    """RKNNLite cuts or pads every output to that of the model's first input shape."""
    query = library.rknn_query

    def redirected(handle: Any, command: Any, *answer: Any) -> Any:
        if getattr(command, "value", command) == Query.OUTPUT:
            command = Query.CURRENT_OUTPUT
        return query(handle, command, *answer)

    library.rknn_query = redirected


def _collect_cycles() -> None:
    """Each call leaves megabytes in cycles, which the collector counts as few objects.

    One worker's collection ages what the others are using, so older generations
    need their turns too.
    """
    call = next(_calls)
    gc.collect(0 if call % 8 else 1 if call % 128 else 2)


def _as_returned(spec: TensorSpec) -> TensorSpec:
    return spec if spec.quantized else TensorSpec(spec.name, spec.shape, "float32")


def _raw(spec: TensorSpec, values: Array) -> Array:
    if spec.quantized:
        row, factor = values.reshape(1, -1), 1 / (spec.scale or 1)
        zero, depth = spec.zero_point or 0, _DEPTHS[spec.dtype]
        values = cv2.addWeighted(row, factor, row, 0, zero, dtype=depth)  # one pass
    return values.reshape(spec.shape)
