"""Turns the frames of sources into Results, with a model."""

from __future__ import annotations

from collections import deque
from contextlib import closing
from functools import partial
from math import inf
from threading import Event
from time import perf_counter
from typing import Callable, Generator, Iterable, Iterator

import numpy as np

from edgepost.detector import Detector, Trace
from edgepost.errors import InputError
from edgepost.sinks.base import Result
from edgepost.sources.base import Shot
from edgepost.sources.listing import Entry
from edgepost.sources.mixer import Mixer
from edgepost.sources.pictures import Pictures
from edgepost.types import Array
from edgepost.workers.stream import Cue


def detect(
    detector: Detector, entries: Iterable[Entry]
) -> Generator[Result | InputError, None, None]:
    """Finds the objects in picture files, in their order."""
    with closing(Mixer([Pictures(entries)], Event())) as mixer:
        yield from serve(detector, mixer)


def serve(
    detector: Detector,
    mixer: Mixer,
    most: float = inf,
    idle: Callable[[], None] | None = None,
) -> Generator[Result | InputError, None, None]:
    """Finds the objects in at most `most` of a mixer's frames, as they come.

    While none does, it calls `idle` now and then, on the caller's thread.
    """
    taken: deque[Shot | InputError | None] = deque()

    def frames() -> Iterator[Array | Cue]:
        served = 0
        while served < most and mixer.wait():
            if not mixer.ready:
                if idle:
                    taken.append(None)
                    yield Cue.GAP
                continue
            yield Cue.RESERVE
            taken.append(item := mixer.take())
            yield item.picture if isinstance(item, Shot) else Cue.GAP
            served += 1
            if mixer.has_streams and not mixer.ready:
                yield Cue.FLUSH

    with closing(detector.cued_traces(frames())) as traces:
        try:
            for trace in traces:
                item = taken.popleft()
                if isinstance(item, InputError):
                    yield item
                elif item and trace:
                    yield _result(item, trace, detector)
                elif idle:
                    idle()
        finally:
            mixer.halt()
    yield from mixer.unreachable()


def _result(shot: Shot, trace: Trace, detector: Detector) -> Result:
    milliseconds = {**shot.milliseconds, **trace.milliseconds}
    if shot.origin.stream and shot.origin.stream.live:
        milliseconds["age"] = (perf_counter() - shot.arrived) * 1e3
    return Result(
        shot.origin,
        trace.letterbox.picture_size,
        trace.detections,
        detector.layout,
        milliseconds,
        partial(np.asarray, shot.picture),
    )
