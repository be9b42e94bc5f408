"""What the pipeline benchmarks share: frames, turns and the table."""

from __future__ import annotations

from statistics import median
from typing import Any, Callable, Iterable, Mapping, Sequence

import cv2
import numpy as np

from edgepost import Detections
from edgepost.bench.turns import frame_rate
from edgepost.frames import sample_frame
from edgepost.types import Array

# Takes frames, and yields something for each.
Contender = Callable[[Iterable[Any]], Iterable[Any]]


def video(size: tuple[int, int], count: int = 64) -> list[Array]:
    """Returns frames that pan over the sample picture; more than a cache holds."""
    picture = cv2.resize(sample_frame().pixels, size[::-1])
    return [np.roll(picture, number, axis=1) for number in range(count)]


def frame_rates(
    contenders: Mapping[str, Contender],
    frames: Sequence[Any],
    seconds: float,
    rounds: int,
) -> dict[str, float]:
    """Returns the median rate of each, after a round that warms up."""
    turns = [
        {name: frame_rate(run, frames, seconds) for name, run in contenders.items()}
        for _ in range(1 + rounds)
    ][1:]
    return {name: median(turn[name] for turn in turns) for name in contenders}


def check_agreement(found: Detections, rows: Array) -> None:
    """Stops the benchmark unless a peer does the same work."""
    assert len(found), "the frame has no objects"
    np.testing.assert_array_equal(found.class_id, rows[:, 5])
    np.testing.assert_allclose(found.xyxy, rows[:, :4], atol=1)


def print_table(rates: Mapping[str, float], bases: Mapping[str, float]) -> None:
    print("| | Frames a second |", *(f"Of {name} |" for name in bases))
    print("|---|--:|" + "--:|" * len(bases))
    for name, rate in rates.items():
        print(
            f"| {name} | {rate:.0f} |", *(f"{rate / b:.3f} |" for b in bases.values())
        )
