"""Times a model on pictures."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

from edgepost.bench.files import read_some
from edgepost.bench.report import Report
from edgepost.bench.turns import for_seconds, frame_rate, more_than_a_cache, reached
from edgepost.detector import Detector
from edgepost.sources.listing import list_pictures
from edgepost.sources.pictures import read_picture
from edgepost.timing import Stopwatch, Tally
from edgepost.types import Array


def time_model(
    model: Path, sources: Sequence[Path], seconds: float, **options: Any
) -> Report:
    """Spends a fifth of `seconds` warming up, two on single calls, two on a stream."""
    pictures = read_some(list_pictures(sources), read_picture, lambda it: it.nbytes)
    stages, calls, sizes, detections = Tally(), 0, [], []
    with Detector(model, check=False, **options) as detector:

        def warm_up(picture: Array) -> None:
            trace = detector.trace(picture)
            sizes.append(trace.letterbox.input_size)
            detections.append(len(trace.detections))

        def stream(frames: Iterable[Array]) -> Iterator[Array | None]:
            return (found.mask for found in detector.stream(frames))

        # The first picture of each size compiles a plan, so only these are timed.
        warm = reached(warm_up, [*pictures.values()], seconds / 5)
        frames = [frame for (frame,) in more_than_a_cache([[each] for each in warm])]
        for frame in for_seconds(frames, seconds * 2 / 5):
            stages.add(_milliseconds(detector, frame))
            calls += 1
        rate = frame_rate(stream, frames, seconds * 2 / 5)
    board, runtime = detector.board, detector.runtime
    return Report(model.name, board, runtime, sizes, detections, calls, stages, rate)


def _milliseconds(detector: Detector, frame: Array) -> dict[str, float]:
    """Masks are built on first use, and count as post-processing."""
    trace = detector.trace(frame)
    clock = Stopwatch(dict(trace.milliseconds))
    if trace.detections.mask is not None:
        clock.lap("postprocess")
    return {**clock.milliseconds, "total": sum(clock.milliseconds.values())}
