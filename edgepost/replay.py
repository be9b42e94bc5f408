"""Makes recordings with a model, and turns them into Results with none."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Generator, Iterable

from edgepost.detector import Detector
from edgepost.errors import InputError, LayoutError
from edgepost.files import SAMPLE
from edgepost.findings.watch import Watch
from edgepost.layout.hints import Hints
from edgepost.layout.options import Options
from edgepost.postprocessor import CACHED_SIZES, Postprocessor
from edgepost.sinks.base import Result
from edgepost.sources.ahead import read_ahead
from edgepost.sources.base import Origin
from edgepost.sources.listing import Entry
from edgepost.sources.pictures import picture_of_size, read_picture
from edgepost.sources.recordings import Recording, read_recording
from edgepost.timing import Stopwatch
from edgepost.types import Array


def record_picture(detector: Detector, path: Path, model: Path) -> Recording:
    """Runs the model on a picture file, and keeps its raw outputs."""
    trace, layout = detector.trace(read_picture(path)), detector.layout
    specs = tuple(
        replace(spec, shape=(len(output), *spec.shape[1:]), axes=settled.axes)
        for spec, output, settled in zip(trace.specs, trace.outputs, layout.tensors)
    )
    return Recording(
        specs, trace.outputs, trace.letterbox, layout, model.name, path.name
    )


class Replayer:
    """Post-processes recordings, which may come from different models."""

    def __init__(
        self, backend: str, device: int, hints: Hints, options: Options, check: bool
    ) -> None:
        self._make = partial(Postprocessor, backend=backend, device=device)
        self._hints, self._options, self._check = hints, options, check
        self._postprocessors: dict[object, Postprocessor] = {}
        self._watches: dict[object, Watch] = {}

    def replay(
        self, entries: Iterable[Entry]
    ) -> Generator[Result | InputError, None, None]:
        """Yields an outcome for each recording, in order."""
        with closing(read_ahead(_read, entries)) as takes:
            for take in takes:
                yield take if isinstance(take, InputError) else self._result(*take)

    def close(self) -> None:
        _close_all(self._postprocessors)
        _close_all(self._watches)

    def _result(
        self, entry: Entry, recording: Recording, milliseconds: dict[str, float]
    ) -> Result:
        outputs, boxes = recording.outputs, [recording.letterbox]
        clock = Stopwatch(milliseconds)
        try:
            post = self._postprocessor(recording)
            watch = self._check and self._watch(recording, post, entry.path)
            clock.lap("setup")
            found = post(outputs, letterboxes=boxes)
            clock.lap("postprocess")
            if watch and watch.active:
                watch.see(post, outputs, boxes, found)
        except LayoutError as error:
            raise error.about(entry.path) from None
        return Result(
            Origin(str(entry.path), entry.frame),
            recording.letterbox.picture_size,
            found[0],
            post.layout,
            clock.milliseconds,
            lambda: _picture_of(recording, entry.path.parent),
        )

    def _postprocessor(self, recording: Recording) -> Postprocessor:
        size = recording.letterbox.input_size
        key = recording.specs, size, recording.layout, str(recording.model)
        if key not in self._postprocessors:
            if len(self._postprocessors) == CACHED_SIZES:
                _close_all(self._postprocessors)
            layout = self._hints.settle(
                recording.specs, size, recording.outputs, recording.layout
            )
            post = self._make(layout, **vars(self._options))
            post(recording.outputs, size)  # compiles the plan, which counts as set-up
            self._postprocessors[key] = post
        return self._postprocessors[key]

    def _watch(self, recording: Recording, post: Postprocessor, path: Path) -> Watch:
        """One model's frames share a watch, whatever their input size."""
        layout = post.layout
        if path == SAMPLE and layout.family == "yolov5":  # its anchors are known
            layout = replace(layout, anchors_assumed=False)
        key = recording.model_key, layout.levels, layout.anchors_assumed
        if key not in self._watches:
            if len(self._watches) == CACHED_SIZES:
                _close_all(self._watches)
            watch = Watch(layout, self._options, self._make)
            watch.begin(recording.outputs, recording.letterbox)
            self._watches[key] = watch
        return self._watches[key]


def _read(entry: Entry) -> tuple[Entry, Recording, dict[str, float]]:
    clock = Stopwatch()
    recording = read_recording(entry.path)
    clock.lap("read")
    return entry, recording, clock.milliseconds


def _close_all(held: dict[object, Any]) -> None:
    while held:
        held.popitem()[1].close()


def _picture_of(recording: Recording, folder: Path) -> Array:
    path = folder / recording.picture if recording.picture else None
    return picture_of_size(path, recording.letterbox.picture_size)
