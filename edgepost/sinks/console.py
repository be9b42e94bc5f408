"""Prints detections for people to read."""

from __future__ import annotations

from typing import Callable

import click

from edgepost.sinks.base import Result


class ConsoleSink:
    """Prints a heading, a line per detection and the time of each stage."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def write(self, result: Result) -> None:
        rows = list(result.rows())
        height, width = result.size
        source = click.format_filename(result.origin.name)
        count = f"{len(rows) or 'no'} detection{'' if len(rows) == 1 else 's'}"
        lines = [f"{source} ({width}x{height}): {count}"]
        column = max((len(name) for *_, name in rows), default=0)
        for xyxy, score, _, name in rows:
            corners = " ".join(f"{value:5.0f}" for value in xyxy)
            lines.append(f"  {name:{column}}  {score:.2f}  {corners}")
        stages = (f"{stage} {ms:.2f} ms" for stage, ms in result.milliseconds.items())
        self._say("\n".join([*lines, f"  {', '.join(stages)}"]))

    def close(self) -> None:
        pass
