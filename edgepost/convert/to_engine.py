"""Builds raw heads into a TensorRT engine, and runs it."""

from __future__ import annotations

from importlib import import_module

from edgepost.board import find_board
from edgepost.convert.draft import Built, Draft
from edgepost.convert.running import Outputs
from edgepost.convert.to_onnx import build_onnx
from edgepost.detector import Detector
from edgepost.errors import BackendError, InputError
from edgepost.runtimes import RUNTIMES
from edgepost.runtimes.settings import Settings
from edgepost.types import Size


def check_tensorrt() -> None:
    try:
        import_module("tensorrt")
        import_module("edgepost.runtimes.tensorrt.loading")
    except ImportError as error:
        raise BackendError(
            f"An engine cannot be built: {error}. It is built on the machine that will "
            f"run it. {RUNTIMES['tensorrt'].remedy}."
        ) from None


def build_engine(
    draft: Draft, imgsz: int | Size | None, precision: str | None
) -> Built:
    """The file is a bare plan, which trtexec can load too."""
    from edgepost.runtimes.tensorrt.loading import plan_of

    heads, board = build_onnx(draft, symmetric=True), find_board("jetson")
    try:
        plan = plan_of(heads.path, Settings(board, imgsz=imgsz, precision=precision))
    except InputError as error:  # the user knows no file in the scratch folder
        raise InputError(
            str(error).replace(str(heads.path), str(draft.origin))
        ) from None
    path, layout = draft.folder / "model.engine", heads.outputs[0].fit(draft.layout)
    path.write_bytes(plan.data)
    with Detector(path, board, layout=layout, check=False) as detector:
        order, pictures = layout.feed.colour_order, draft.pictures.for_checking()
        traces = [detector.trace(pixels, order) for pixels in pictures]
    outputs = [Outputs(t.specs, t.outputs, t.letterbox.input_size) for t in traces]
    return Built(path, "the engine", outputs)
