"""From a picture to detections: letterbox, runtime and backend together."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edgepost.board import find_board
from edgepost.detections import Detections
from edgepost.errors import EdgepostError, InputError
from edgepost.files import SAMPLE_PICTURE
from edgepost.layout.heads import coarsest_stride
from edgepost.layout.hints import Hints
from edgepost.layout.model import Feed
from edgepost.letterbox import Letterbox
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
        model: An .onnx file, or an ncnn .param file or its folder.
        board: "auto", "rk3588", "jetson" or "cpu"; picks the backend.
        imgsz: For a dynamic model, the long side (640 by default) or an exact
            (height, width).
        **options: `layout`, a Layout or the path of one; or else `names`, `family`
            and the others that `infer_layout` takes. Also `conf`, `iou` and the
            others that `Postprocessor` takes.
    """

    def __init__(
        self,
        model: PathLike,
        board: str = "auto",
        *,
        imgsz: int | Size | None = None,
        **options: Any,
    ) -> None:
        hints = Hints.taken_from(options)
        self.board = find_board(board)
        self._runtime = runtime = open_runtime(Path(model))
        self._sizing = InputSizing(runtime.fixed_size, imgsz)

        # A real picture shows the shapes, the activations and whether objects get
        # duplicates, and it warms everything up.
        size = self._sizing.largest_input()
        picture = _sample_picture()
        probe = Letterbox.fit(picture.shape[:2], size).apply(picture)
        sample = runtime.infer(runtime.preprocess(probe, Feed()))
        specs = runtime.describe(sample)
        self.layout = hints.settle(specs, size, sample, metadata=runtime.metadata)
        self._sizing.largest_stride = (
            coarsest_stride(self.layout) or runtime.metadata.largest_stride or 0
        )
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
        bgr, feed = _as_bgr(picture), self.layout.feed
        letterbox = self._sizing.letterbox((bgr.shape[0], bgr.shape[1]), feed.padding)
        tensor = self._runtime.preprocess(letterbox.apply(bgr), feed)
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


def _sample_picture() -> Any:
    return cv2.imdecode(np.fromfile(SAMPLE_PICTURE, np.uint8), cv2.IMREAD_COLOR)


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
