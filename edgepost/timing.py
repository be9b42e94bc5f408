"""Times the stages of one frame."""

from __future__ import annotations

from time import perf_counter


class Stopwatch:
    """Starts when made. `milliseconds` maps each stage to its duration."""

    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        """Ends a stage, and starts the next."""
        now = perf_counter()
        self.milliseconds[stage] = (now - self._last) * 1e3
        self._last = now
