"""Prints detections for people to read."""

from __future__ import annotations

from collections import Counter
from typing import Callable

import click

from edgepost.sinks.base import Result
from edgepost.sources.base import Source


class ConsoleSink:
    """Prints a picture's detections in full, and a stream's counts as they change."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._counts: dict[Source, Counter[str]] = {}

    def write(self, result: Result) -> None:
        origin = result.origin
        source = click.format_filename(origin.name)
        if origin.stream is None:
            self._say(_in_full(source, result))
            return
        counts = Counter(name for *_, name in result.rows())
        if counts != self._counts.get(origin.stream):
            self._counts[origin.stream] = counts
            listed = ", ".join(f"{n} {name}" for name, n in sorted(counts.items()))
            self._say(f"{source} frame {origin.frame}: {listed or 'no detections'}")

    def close(self) -> None:
        pass


def _in_full(source: str, result: Result) -> str:
    rows = list(result.rows())
    height, width = result.size
    count = f"{len(rows) or 'no'} detection{'' if len(rows) == 1 else 's'}"
    lines = [f"{source} ({width}x{height}): {count}"]
    column = max((len(name) for *_, name in rows), default=0)
    for xyxy, score, _, name in rows:
        corners = " ".join(f"{value:5.0f}" for value in xyxy)
        lines.append(f"  {name:{column}}  {score:.2f}  {corners}")
    stages = (f"{stage} {ms:.2f} ms" for stage, ms in result.milliseconds.items())
    return "\n".join([*lines, f"  {', '.join(stages)}"])
