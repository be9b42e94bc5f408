"""Runs a model on the sample picture in ways that must agree."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from math import isclose
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from edgepost.board import Board
from edgepost.comparison import long_sides, recurs
from edgepost.detections import Detections
from edgepost.detector import Detector
from edgepost.doctor.line import Line
from edgepost.errors import EdgepostError
from edgepost.frames import sample_frame
from edgepost.layout.model import Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.postprocessor import Postprocessor
from edgepost.runtimes import find_model
from edgepost.runtimes.rknn.base import core_masks
from edgepost.runtimes.rknn.copying import CopyingRuntime
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.rknn.loading import load_zero_copy, open_contexts
from edgepost.runtimes.settings import Settings
from edgepost.types import Array
from edgepost.workers.decoders import with_scales

# Low, so that a model of other classes than the sample's still has boxes to compare.
_CONF = 0.01


class _SkippedError(Exception):
    """Says why a test does not apply."""


def self_test(model: Path, board: Board, options: dict[str, Any]) -> Iterator[Line]:
    """`options` are a Detector's."""
    try:
        subject = _Subject(find_model(model), board, options)
    except EdgepostError as error:
        yield Line("FAIL", "Model", "does not run", str(error))
        return
    yield Line("ok", "Model", subject.summary)
    for name, test in {
        "File against runtime": subject.file_against_runtime,
        "int8 against float": subject.int8_against_float,
        "Zero-copy against copy": subject.zero_copy_against_copy,
        "CUDA against NumPy": subject.cuda_against_numpy,
    }.items():
        try:
            yield Line("ok", name, test())
        except _SkippedError as reason:
            yield Line("skip", name, str(reason))
        except EdgepostError as error:
            yield Line("FAIL", name, str(error))


class _Subject:
    """Each test returns what it saw, or raises what differs as an EdgepostError."""

    def __init__(self, model: Path, board: Board, options: dict[str, Any]) -> None:
        self._model, self._board, self._frame = model, board, sample_frame()
        self._device = options.get("device", 0)
        options = {**options, "zero_copy": False, "conf": _CONF}
        with Detector(model, board, **options) as detector:
            detector(self._frame.pixels)  # compiles the plan for this picture's size
            self._trace = detector.trace(self._frame.pixels)
        self._layout = with_scales(detector.layout, self._trace.specs)
        self._runtime, self._probed = detector.runtime, detector.layout.tensors
        self._outputs = self._trace.outputs
        self._on_npu = model.suffix.lower() == ".rknn"

    @property
    def summary(self) -> str:
        layout, found = self._layout, self._trace.detections
        best = [
            f"{layout.names[index]} {score:.2f}"
            for index, score in zip(found.class_id[:4], found.confidence)
        ]
        times = self._trace.milliseconds.items()
        return "\n".join(
            [
                f"{self._model.name}, through {self._runtime}",
                f"{layout.family} {layout.task}, {len(layout.names)} classes",
                *map(_with_scale, layout.tensors),
                f"In the sample picture: {', '.join(best) or 'nothing'}",
                ", ".join(f"{stage} {time:.2f} ms" for stage, time in times),
            ]
        )

    def file_against_runtime(self) -> str:
        if self._on_npu:
            return self._rknn_file_against_runtime()
        if self._model.suffix.lower() != ".onnx" or "TensorRT" not in self._runtime:
            raise _SkippedError("only the runtime reads this file")
        if not find_spec("onnxruntime"):
            raise _SkippedError("needs the onnx extra")
        size = self._trace.letterbox.input_size
        with Detector(
            self._model, "cpu", imgsz=size, layout=self._layout, conf=_CONF
        ) as reference:
            expected = reference(self._frame.pixels)
        return _near(self._trace.detections, expected)

    def int8_against_float(self) -> str:
        specs = self._layout.tensors
        if not any(spec.quantized for spec in specs):
            raise _SkippedError("no output is 8-bit")
        if self._on_npu:
            floats = self._floats_from_library()
        else:
            floats = [spec.dequantize(x) for spec, x in zip(specs, self._outputs)]
        float_specs = tuple(replace(spec, dtype="float32") for spec in specs)
        expected = self._decoded(replace(self._layout, tensors=float_specs), floats)
        return _same(self._decoded(self._layout, self._outputs), expected)

    def zero_copy_against_copy(self) -> str:
        if not self._on_npu:
            raise _SkippedError("needs an .rknn model")
        file, masks = RknnFile.read(self._model), core_masks(Settings(self._board))
        with ExitStack() as cleanup:
            runtimes = load_zero_copy(file, self._board, masks, cleanup)
            return f"equal on {len(runtimes)} core(s)"

    def cuda_against_numpy(self) -> str:
        if self._board.backend != "cuda":
            raise _SkippedError("this board has no CUDA")
        on_cuda = self._decoded(self._layout, self._outputs, "cuda")
        boxes = _same(on_cuda, self._decoded(self._layout, self._outputs))
        expected = self._frame.letterboxed(self._trace.letterbox, "rgb")
        levels = np.abs(self._letterboxed_on_gpu() - expected.astype(int)).max()
        if levels > 1:
            raise EdgepostError(f"pre-processing differs by {levels} grey levels")
        return f"{boxes}; pre-processing within {levels} grey level(s)"

    def _rknn_file_against_runtime(self) -> str:
        stated, reported = RknnFile.read(self._model).outputs(), self._probed
        if stated is None or any(s.quantized and not s.scale for s in stated):
            raise _SkippedError("the file is encrypted, or shows no scales")
        if len(stated) != len(reported) or not all(map(_alike, stated, reported)):
            raise EdgepostError(
                f"the file holds {', '.join(map(_with_scale, stated))}, but the "
                f"runtime reports {', '.join(map(_with_scale, reported))}"
            )
        return f"{len(stated)} outputs agree in name, shape, scale and zero point"

    def _floats_from_library(self) -> list[Array]:
        feed, file = self._layout.feed, RknnFile.read(self._model)
        pixels = self._frame.letterboxed(self._trace.letterbox, feed.colour_order)
        with ExitStack() as cleanup:
            (context,) = open_contexts(file, self._board, [0], cleanup)
            runtime = CopyingRuntime(file, context, floats=True)
            outputs = runtime.infer(np.stack([pixels] * context.batch), 0)
        return [output[:1] for output in outputs]

    def _decoded(
        self, layout: Layout, outputs: list[Array], backend: str = "numpy"
    ) -> Detections:
        device = self._device if backend == "cuda" else 0
        with Postprocessor(layout, backend, device=device, conf=_CONF) as post:
            return post(outputs, letterboxes=[self._trace.letterbox])[0]

    def _letterboxed_on_gpu(self) -> Array:
        from edgepost.backends.cuda.device import find_gpu
        from edgepost.backends.cuda.preprocess import letterboxed_on_gpu

        return letterboxed_on_gpu(
            self._frame, self._trace.letterbox, find_gpu(self._device)
        )


def _with_scale(spec: TensorSpec) -> str:
    if not spec.quantized:
        return str(spec)
    return f"{spec} scale {spec.scale or 0:.6g} zero point {spec.zero_point}"


def _alike(stated: TensorSpec, reported: TensorSpec) -> bool:
    """A dynamic model's file shows its first grid, which may not have run."""
    if (stated.name, stated.shape[:2]) != (reported.name, reported.shape[:2]):
        return False
    return not reported.quantized or (
        stated.zero_point == reported.zero_point
        and isclose(stated.scale or 0, reported.scale or 0, rel_tol=1e-6)
    )


def _same(found: Detections, expected: Detections) -> str:
    if len(found) != len(expected):
        raise EdgepostError(f"{len(found)} detections against {len(expected)}")
    if missing := np.count_nonzero(~recurs(expected, found, 0.05, 1e-4)):
        raise EdgepostError(f"{missing} of {len(found)} detections differ")
    return f"the same {len(found)} detections"


def _near(found: Detections, expected: Detections) -> str:
    """Half precision moves scores a little, and may let a neighbour win NMS."""
    pixels = long_sides(expected) / 5
    recur = recurs(expected, found, pixels, 0.05)[expected.confidence > 0.2]
    if not len(recur):
        raise _SkippedError("the model finds nothing in the sample picture")
    verdict = f"TensorRT finds {recur.sum()} of ONNX Runtime's {len(recur)} detections"
    if not recur.all():
        raise EdgepostError(f"{verdict}. Try precision='fp32'.")
    return verdict
