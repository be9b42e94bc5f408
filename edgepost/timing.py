"""Times the stages of a frame, and sums up those of many."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate
from math import log
from time import perf_counter
from typing import Mapping

_BIN_RATIO = 1.01
_SHORTEST = 1e-4
_PLACES = {"read": -1, "age": 1}  # not every source has these


class Stopwatch:
    """Starts when made. `milliseconds` maps each stage to its total."""

    def __init__(self, milliseconds: dict[str, float] | None = None) -> None:
        self.milliseconds = {} if milliseconds is None else milliseconds
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        """Ends a stage, and starts the next."""
        now = perf_counter()
        before = self.milliseconds.get(stage, 0)
        self.milliseconds[stage] = before + (now - self._last) * 1e3
        self._last = now


class Tally:
    """Counts each stage's times in bins of 1%, so that its memory does not grow."""

    def __init__(self) -> None:
        self._bins: defaultdict[str, Counter[int]] = defaultdict(Counter)

    def add(self, milliseconds: Mapping[str, float]) -> None:
        for stage, time in milliseconds.items():
            self._bins[stage][round(log(max(time, _SHORTEST), _BIN_RATIO))] += 1

    def percentiles(self, percent: float) -> dict[str, float]:
        """Returns the time within which each stage ended so often."""
        return {stage: _percentile(bins, percent) for stage, bins in self._bins.items()}

    def table(self) -> list[str]:
        """Returns lines with each stage's median and 99th percentile."""
        usual, slow = map(self.percentiles, (50, 99))
        return [f"  {'ms':11} {'median':>9} {'p99':>9}"] + [
            f"  {stage:11} {usual[stage]:9.3f} {slow[stage]:9.3f}"
            for stage in sorted(usual, key=lambda stage: _PLACES.get(stage, 0))
        ]


def _percentile(bins: Counter[int], percent: float) -> float:
    rising = sorted(bins)
    reached = [*accumulate(bins[each] for each in rising)]
    return _BIN_RATIO ** rising[bisect_left(reached, reached[-1] * percent / 100)]
