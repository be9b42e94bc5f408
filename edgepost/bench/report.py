"""The result of a benchmark, as text and as JSON."""

from __future__ import annotations

import platform
from dataclasses import dataclass
from statistics import median_low
from typing import Any, Sequence

import cv2
import numpy as np

from edgepost import __version__
from edgepost.board import Board
from edgepost.timing import Tally
from edgepost.types import Size

_FEWEST_FOR_P99 = 100


@dataclass(frozen=True)
class Report:
    """What was timed, and how long it took.

    Attributes:
        model: Its file name, if known.
        board: The profile in use.
        runtime: What ran the model; None for recordings.
        input_sizes: That of each file.
        detections: Their number in each file.
        calls: How many were timed.
        stages: Their times.
        stream_rate: Frames a second; None for recordings.
    """

    model: str | None
    board: Board
    runtime: str | None
    input_sizes: Sequence[Size]
    detections: Sequence[int]
    calls: int
    stages: Tally
    stream_rate: float | None = None

    def data(self) -> dict[str, Any]:
        usual, slow = map(self.stages.percentiles, (50, 99))
        return {
            "model": self.model,
            "board": self.board.name,
            "backend": self.board.backend,
            "runtime": self.runtime,
            "input_hw": self.input_sizes[0],
            "files": len(self.detections),
            "median_detections": median_low(self.detections),
            "calls": self.calls,
            "milliseconds": {
                stage: {"median": round(usual[stage], 4), "p99": round(slow[stage], 4)}
                for stage in usual
            },
            "stream_fps": self.stream_rate and round(self.stream_rate, 2),
            "machine": platform.machine(),
            "versions": _versions(),
        }

    def lines(self) -> list[str]:
        height, width = self.input_sizes[0]
        others = " and other sizes" if len(set(self.input_sizes)) > 1 else ""
        place = f"Board {self.board.name}", f"{self.board.backend} backend"
        versions = (f"{name} {version}" for name, version in _versions().items())
        lines = [
            f"{self.model or 'A model'} at {height}x{width}{others}: "
            f"{self.calls} call(s) on {len(self.detections)} file(s), with a median of "
            f"{median_low(self.detections)} detection(s)",
            *self.stages.table(),
        ]
        if self.calls < _FEWEST_FOR_P99:
            lines.append("Of so few calls, p99 is the slowest. Give more --seconds.")
        if self.stream_rate is not None:
            lines.append(f"As a stream: {self.stream_rate:.1f} frames a second")
        return [
            *lines,
            f"{', '.join(filter(None, [*place, self.runtime]))}.",
            f"{', '.join([platform.machine(), *versions])}.",
        ]


def _versions() -> dict[str, str]:
    return {
        "edgepost": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
    }
