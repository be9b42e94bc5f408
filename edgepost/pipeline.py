"""Turns the files of a SOURCE into Results, with a model."""

from __future__ import annotations

import os
from collections import deque
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Generator, Iterable, Iterator, NamedTuple, TypeVar

import numpy as np

from edgepost.detector import Detector
from edgepost.errors import InputError
from edgepost.sinks.base import Result
from edgepost.sources.base import Origin
from edgepost.sources.listing import Entry
from edgepost.sources.pictures import read_picture
from edgepost.sources.recordings import Recording
from edgepost.timing import Stopwatch
from edgepost.types import Array

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Decoding a picture takes longer than an NPU's run.
_READERS = min(os.cpu_count() or 1, 4)


def attempt(process: Callable[[Item], Outcome], item: Item) -> Outcome | InputError:
    """Returns the error of an unreadable file, so that the others can go on."""
    try:
        return process(item)
    except InputError as error:
        return error


def detect(
    detector: Detector, entries: Iterable[Entry]
) -> Generator[Result | InputError, None, None]:
    """Finds the objects in picture files, in their order."""
    read: deque[_Read | InputError] = deque()

    def pictures() -> Iterator[Array]:
        for outcome in _read_ahead(entries, readers):
            read.append(outcome)
            if isinstance(outcome, _Read):
                yield outcome.picture

    readers = ThreadPoolExecutor(_READERS)
    with readers, closing(detector.traces(pictures())) as traces:
        for trace in traces:
            while isinstance(file := read.popleft(), InputError):
                yield file
            yield Result(
                Origin(str(file.entry.path), file.entry.frame),
                trace.letterbox.picture_size,
                trace.detections,
                detector.layout,
                {**file.milliseconds, **trace.milliseconds},
                partial(np.asarray, file.picture),
            )
    yield from (error for error in read if isinstance(error, InputError))


class _Read(NamedTuple):
    entry: Entry
    picture: Array
    milliseconds: dict[str, float]


def _read(entry: Entry) -> _Read:
    watch = Stopwatch()
    picture = read_picture(entry.path)
    watch.lap("read")
    return _Read(entry, picture, watch.milliseconds)


def _read_ahead(
    entries: Iterable[Entry], readers: Executor
) -> Iterator[_Read | InputError]:
    reading: deque[Future[_Read | InputError]] = deque()
    for entry in entries:
        reading.append(readers.submit(attempt, _read, entry))
        if len(reading) > _READERS:
            yield reading.popleft().result()
    while reading:
        yield reading.popleft().result()


def record(detector: Detector, path: Path, model: Path) -> Recording:
    """Runs the model on a picture file, and keeps its raw outputs."""
    trace, layout = detector.trace(read_picture(path)), detector.layout
    specs = tuple(
        replace(spec, shape=(len(output), *spec.shape[1:]), axes=settled.axes)
        for spec, output, settled in zip(trace.specs, trace.outputs, layout.tensors)
    )
    return Recording(
        specs, trace.outputs, trace.letterbox, layout, model.name, path.name
    )
