"""Times a model on pictures."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Any, Sequence

from edgepost.bench.report import Report
from edgepost.bench.turns import MOST_FILES, for_seconds, frame_rate, more_than_a_cache
from edgepost.detector import Detector
from edgepost.sources.listing import list_pictures, spread
from edgepost.sources.pictures import read_picture
from edgepost.timing import Tally


def time_model(
    model: Path, sources: Sequence[Path], seconds: float, **options: Any
) -> Report:
    """Spends a fifth of `seconds` warming up, two on single calls, two on a stream."""
    entries = spread(list_pictures(sources), MOST_FILES)
    pictures = [read_picture(entry.path) for entry in entries]
    stages, calls = Tally(), 0
    with Detector(model, check=False, **options) as detector:
        # The first picture of each size compiles a plan, so only these are timed.
        warm, detections = [], []
        for picture in islice(for_seconds(pictures, seconds / 5), len(pictures)):
            warm.append([picture])
            detections.append(len(detector(picture)))
        frames = [frame for (frame,) in more_than_a_cache(warm)]
        for trace in map(detector.trace, for_seconds(frames, seconds * 2 / 5)):
            stages.add(
                {**trace.milliseconds, "total": sum(trace.milliseconds.values())}
            )
            calls += 1
        rate = frame_rate(detector.stream, frames, seconds * 2 / 5)
    board, runtime, size = detector.board, detector.runtime, trace.letterbox.input_size
    return Report(model.name, board, runtime, size, detections, calls, stages, rate)
