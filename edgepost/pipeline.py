"""Turns one file of a SOURCE into a Result, with a model or from a recording."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgepost.board import Board
from edgepost.detector import Detector
from edgepost.errors import InputError, LayoutError
from edgepost.layout.hints import Hints
from edgepost.letterbox import PADDING_GREY
from edgepost.postprocessor import CACHED_SIZES, Postprocessor
from edgepost.sinks.base import Result
from edgepost.sources.listing import Entry
from edgepost.sources.pictures import read_picture
from edgepost.sources.recordings import Recording, read_recording
from edgepost.timing import Stopwatch
from edgepost.types import Array


def detect(detector: Detector, entry: Entry) -> Result:
    """Finds the objects in a picture file."""
    watch = Stopwatch()
    picture = read_picture(entry.path)
    watch.lap("read")
    trace = detector.trace(picture)
    return Result(
        *entry,
        trace.letterbox.picture_size,
        trace.detections,
        detector.layout,
        {**watch.milliseconds, **trace.milliseconds},
        lambda: picture,
    )


def record(detector: Detector, path: Path, model: Path) -> Recording:
    """Runs the model on a picture file, and keeps its raw outputs."""
    trace = detector.trace(read_picture(path))
    specs = tuple(
        replace(spec, shape=output.shape)
        for spec, output in zip(detector.layout.tensors, trace.outputs)
    )
    return Recording(
        specs, trace.outputs, trace.letterbox, detector.layout, model.name, path.name
    )


class Replayer:
    """Post-processes recordings, which may come from different models."""

    def __init__(self, board: Board, hints: Hints, options: dict[str, Any]) -> None:
        self._board, self._hints, self._options = board, hints, options
        self._postprocessors: dict[object, Postprocessor] = {}

    def replay(self, entry: Entry) -> Result:
        watch = Stopwatch()
        recording = read_recording(entry.path)
        watch.lap("read")
        try:
            post = self._postprocessor(recording)
            watch.lap("setup")
            (found,) = post(recording.outputs, letterboxes=[recording.letterbox])
        except LayoutError as error:
            raise LayoutError(f"{entry.path}: {error}") from None
        watch.lap("postprocess")
        return Result(
            *entry,
            recording.letterbox.picture_size,
            found,
            post.layout,
            watch.milliseconds,
            lambda: _picture_of(recording, entry.path.parent),
        )

    def close(self) -> None:
        while self._postprocessors:
            self._postprocessors.popitem()[1].close()

    def _postprocessor(self, recording: Recording) -> Postprocessor:
        size = recording.letterbox.input_size
        key = recording.specs, size, recording.layout, str(recording.model)
        if key not in self._postprocessors:
            if len(self._postprocessors) == CACHED_SIZES:
                self.close()
            layout = self._hints.settle(
                recording.specs, size, recording.outputs, recording.layout
            )
            post = Postprocessor(layout, self._board.backend, **self._options)
            post(recording.outputs, size)  # compiles the plan, which counts as set-up
            self._postprocessors[key] = post
        return self._postprocessors[key]


def _picture_of(recording: Recording, folder: Path) -> Array:
    """Returns the recording's picture if it lies beside it, or else a grey one."""
    size = recording.letterbox.picture_size
    if recording.picture:
        with suppress(InputError):
            picture = read_picture(folder / recording.picture)
            if picture.shape[:2] == size:
                return picture
    return np.full((*size, 3), PADDING_GREY, np.uint8)
