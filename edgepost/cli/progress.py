"""Tells on standard error how a run goes, and how it went."""

from __future__ import annotations

import sys
from time import perf_counter
from typing import Any, Mapping, Sequence

import click

from edgepost.sources.base import Source
from edgepost.timing import Tally

_LOG_SECONDS = 10


class Progress:
    """Draws a bar or a rate on a terminal, and elsewhere logs a line now and then."""

    def __init__(
        self, sources: Sequence[Source], most: int | None, quiet: bool
    ) -> None:
        self._sources, self._most, self._quiet = sources, most, quiet
        self._streams = [source for source in sources if not source.local]
        self._tally, self._frames = Tally(), 0
        self._bar: Any = None
        self._started = self._shown = self._ended = perf_counter()
        self._frames_shown = 0
        self._interval = 0.2 if sys.stderr.isatty() else _LOG_SECONDS

    def add(self, milliseconds: Mapping[str, float]) -> None:
        self._tally.add(milliseconds)
        self._frames += 1
        self._ended = now = perf_counter()
        if now - self._shown >= self._interval and not self._quiet:
            if sys.stderr.isatty():
                self._draw()
            else:
                self._log((self._frames - self._frames_shown) / (now - self._shown))
            self._shown, self._frames_shown = now, self._frames

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        if self._frames > 1 and not self._quiet:
            click.echo("\n".join(self._summary()), err=True)

    def _total(self) -> int | None:
        """Videos that are yet to be opened count as the average of the others."""
        counts = [source.count for source in self._sources if source.count]
        if self._streams or not counts:
            return self._most
        total = max(sum(counts) * len(self._sources) // len(counts), self._frames)
        return min(total, self._most or total)

    def _dropped(self) -> str:
        dropped = sum(stream.dropped for stream in self._streams)
        return f"{dropped} dropped" if dropped else ""

    def _draw(self) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._bar = tqdm(
                initial=self._frames,
                total=self._total(),
                unit=" frames",
                leave=False,
                miniters=1,
                dynamic_ncols=True,
            )
        self._bar.total = self._total()
        self._bar.set_postfix_str(self._dropped(), refresh=False)
        self._bar.update(self._frames - self._bar.n)

    def _log(self, rate: float) -> None:
        of_all = f" of {total}" if (total := self._total()) else ""
        parts = (
            f"{self._frames}{of_all} frames",
            f"{rate:.1f} a second",
            self._dropped(),
        )
        click.echo(", ".join(filter(None, parts)), err=True)

    def _summary(self) -> list[str]:
        seconds = self._ended - self._started
        lines = [
            f"{self._frames} frames in {seconds:.2f} s, "
            f"{self._frames / seconds:.1f} a second",
            *self._tally.table(),
        ]
        for stream in self._streams:
            lines.append(
                f"  {click.format_filename(stream.name)}: {stream.dropped} dropped, "
                f"{stream.reconnections} reconnection(s)"
            )
        return lines
