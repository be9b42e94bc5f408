"""Times a model on pictures."""

from __future__ import annotations

from itertools import cycle
from pathlib import Path
from typing import Any, Sequence

from edgepost.bench.report import Report
from edgepost.bench.turns import MOST_FILES, frame_rate, more_than_a_cache, rounds
from edgepost.detector import Detector
from edgepost.sources.listing import list_pictures, spread
from edgepost.sources.pictures import read_picture
from edgepost.timing import Tally


def time_model(
    model: Path, sources: Sequence[Path], seconds: float, **options: Any
) -> Report:
    """Times single calls for half of `seconds`, and then a stream."""
    entries = spread(list_pictures(sources), MOST_FILES)
    pictures = [read_picture(entry.path) for entry in entries]
    frames = [frame for (frame,) in more_than_a_cache([[each] for each in pictures])]
    upcoming, stages, calls = cycle(frames), Tally(), 0
    with Detector(model, check=False, **options) as detector:
        # The first picture of each size compiles a plan.
        detections = [len(detector(picture)) for picture in pictures]
        input_size = detector.trace(pictures[0]).letterbox.input_size

        # A trace also copies the outputs, so the total is that of a plain call.
        def by_stage() -> None:
            stages.add(detector.trace(next(upcoming)).milliseconds)

        turns = (by_stage, [()]), (lambda: detector(next(upcoming)), [()])
        for _, (total,) in rounds(turns, seconds / 2):
            stages.add({"total": total})
            calls += 1
        rate = frame_rate(detector.stream, frames, seconds / 2)
    board, runtime = detector.board, detector.runtime
    return Report(
        model.name, board, runtime, input_size, detections, calls, stages, rate
    )
