"""From a picture to detections: letterbox, runtime and backend together."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable

import cv2
import numpy as np

from edgepost.board import find_board
from edgepost.detections import Detections
from edgepost.errors import EdgepostError, InputError
from edgepost.layout.hints import Hints
from edgepost.layout.model import Layout
from edgepost.layout.names import Names
from edgepost.letterbox import PADDING_GREY, Letterbox
from edgepost.postprocessor import Postprocessor
from edgepost.runtimes import open_runtime
from edgepost.runtimes.sizing import InputSizing
from edgepost.timing import Stopwatch
from edgepost.types import Array, PathLike, Size

_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


@dataclass(frozen=True, eq=False)
class Trace:
    """One picture's detections, with the raw outputs and the time of each stage."""

    detections: Detections
    outputs: list[Array]
    letterbox: Letterbox
    milliseconds: dict[str, float]


class Detector:
    """Finds objects in pictures.

    Args:
        model: The path of an ONNX file.
        board: "auto", "rk3588", "jetson" or "cpu"; picks the backend.
        imgsz: For a dynamic model, the long side (640 by default) or an exact
            (height, width).
        layout: A Layout or the path of one, instead of inferring it.
        family: See `infer_layout`.
        anchors: See `infer_layout`.
        names: See `infer_layout`. By default those in the model's metadata.
        **options: `conf`, `iou` and the others that `Postprocessor` takes.
    """

    def __init__(
        self,
        model: PathLike,
        board: str = "auto",
        *,
        imgsz: int | Size | None = None,
        layout: Layout | PathLike | None = None,
        family: str | None = None,
        anchors: Iterable[Any] | None = None,
        names: Names | None = None,
        **options: Any,
    ) -> None:
        hints = Hints(layout, family, anchors, names)
        self.board = find_board(board)
        self._runtime = runtime = open_runtime(Path(model))
        self._sizing = InputSizing(runtime.fixed_size, imgsz)

        # A grey frame shows the shapes and the activation, and warms everything up.
        size = self._sizing.largest_input()
        grey = np.full((*size, 3), PADDING_GREY, np.uint8)
        sample = runtime.infer(runtime.preprocess(grey))
        specs = runtime.describe(sample)
        self.layout = hints.settle(specs, size, sample, carried_names=runtime.names)
        self._sizing.largest_stride = self.layout.levels[-1].stride
        self._sizing.check_exact()
        self._post = Postprocessor(self.layout, self.board.backend, **options)
        self._post(sample)
        self._closed = False

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each class."""
        return self.layout.names

    def __call__(self, picture: Array) -> Detections:
        """Returns the detections in a BGR picture, in its pixels, clipped."""
        return self.trace(picture).detections

    def trace(self, picture: Array) -> Trace:
        """Does what a call does, and also returns what happened on the way."""
        if self._closed:
            raise EdgepostError("This Detector is closed. Make a new one.")
        watch = Stopwatch()
        bgr = _as_bgr(picture)
        letterbox = self._sizing.letterbox((bgr.shape[0], bgr.shape[1]))
        tensor = self._runtime.preprocess(letterbox.apply(bgr))
        watch.lap("preprocess")
        outputs = self._runtime.infer(tensor)
        watch.lap("inference")
        (found,) = self._post(outputs, letterboxes=[letterbox])
        watch.lap("postprocess")
        return Trace(found, outputs, letterbox, watch.milliseconds)

    def close(self) -> None:
        """Unloads the model and releases the backend."""
        self._closed = True
        self._post.close()
        self._runtime.close()

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _as_bgr(picture: Any) -> Array:
    found = f"a {type(picture).__name__}"
    if isinstance(picture, np.ndarray):
        found = f"{picture.dtype} {list(picture.shape)}"
        if picture.dtype == np.uint8 and picture.ndim in (2, 3) and picture.size:
            channels = np.atleast_3d(picture).shape[2]
            if channels == 3:
                return picture
            if channels in _TO_BGR:
                return cv2.cvtColor(picture, _TO_BGR[channels])
    elif picture is None:
        found = "None, which cv2.imread returns for a file that it cannot read"
    raise InputError(
        f"The picture is {found}; expected a uint8 array [height, width, 3] in BGR."
    )
