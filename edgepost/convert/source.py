"""Opens the model that is to be converted."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from edgepost.convert.weights import check_float
from edgepost.detector import Detector
from edgepost.errors import InputError, LayoutError
from edgepost.files import accessing
from edgepost.layout.heads import coarsest_stride
from edgepost.layout.model import Layout
from edgepost.runtimes import onnx_graph
from edgepost.runtimes.onnx import OnnxRuntime
from edgepost.runtimes.sizing import InputSizing
from edgepost.types import Size


def check_source(path: Path) -> None:
    with accessing("read", path):
        path.open("rb").close()
    if path.suffix.lower() != ".onnx":
        raise InputError(
            f"{path} is not an .onnx model. Export the checkpoint to ONNX first, as "
            "in: yolo export model=best.pt format=onnx"
        )


def read_layout(path: Path, options: dict[str, Any]) -> Layout:
    """Returns what `edgepost run` makes of the model, with a Detector's options."""
    graph = onnx_graph.load(path, weights=False).graph
    if any("NMS" in name or "NonMax" in name for name in onnx_graph.operators(graph)):
        raise InputError(
            f"{path} has NMS in its graph, which hides the predictions that a cut is "
            "checked against. Export it without (Ultralytics: leave out nms=True; "
            "YOLOv7: leave out --end2end). edgepost does the NMS."
        )
    try:
        with Detector(path, "cpu", check=False, **options) as detector:
            return detector.layout
    except LayoutError:
        if "QuantizeLinear" in onnx_graph.operators(graph) and len(graph.output) <= 2:
            check_float(path, graph, "a cure for its scores")
        raise


def input_sizing(
    path: Path, layout: Layout, imgsz: int | Size | None, fixed: bool
) -> InputSizing:
    """With `fixed`, all pictures get the same size, even from a dynamic model."""
    with closing(OnnxRuntime(path, 1)) as runtime:
        sizing = InputSizing(runtime.sizes, imgsz)
        stride = coarsest_stride(layout) or runtime.metadata.largest_stride
    sizing.largest_stride = stride or 0
    sizing.shrinks &= not fixed
    return sizing
