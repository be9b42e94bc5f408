"""The outputs of `edgepost run`: their options, and the sinks that those ask for."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

import click

from edgepost.cli.options import FILE, FOLDER, Command, group

if TYPE_CHECKING:
    from edgepost.sinks.base import Sink
    from edgepost.sources.base import Source

_STANDARD_OUTPUT = Path("-")


def output_options(command: Command) -> Command:
    """Adds an option for each field of `Outputs`."""
    return group(
        click.option(
            "--save", type=FOLDER, help="Write annotated pictures and videos here."
        ),
        click.option("--save-txt", type=FOLDER, help="Write YOLO label files here."),
        click.option("--save-conf", is_flag=True, help="End each label in its score."),
        click.option(
            "--jsonl",
            type=FILE,
            help="Write a JSON line per frame; - is standard output.",
        ),
        click.option("--coco", type=FILE, help="Write a COCO results file."),
        click.option(
            "--json",
            "as_json",
            is_flag=True,
            help="Print one JSON array and nothing else.",
        ),
        click.option(
            "--publish", metavar="URL", help="Send results to mqtt://HOST/TOPIC."
        ),
        click.option("--show", is_flag=True, help="Show the frames in a window."),
        click.option("--preview", is_flag=True, help="Serve a live page on loopback."),
        click.option(
            "--preview-at", metavar="[HOST:]PORT", help="Serve that page here."
        ),
        click.option(
            "--quiet", "-q", is_flag=True, help="Print no detections and no progress."
        ),
    )(command)


@dataclass(frozen=True)
class Outputs:
    """What the user asked for."""

    save: Path | None
    save_txt: Path | None
    save_conf: bool
    jsonl: Path | None
    coco: Path | None
    as_json: bool
    publish: str | None
    show: bool
    preview: bool
    preview_at: str | None
    quiet: bool

    def __post_init__(self) -> None:
        if self.as_json and self.jsonl == _STANDARD_OUTPUT:
            raise click.UsageError("--json and --jsonl - both need standard output.")
        if self.coco == _STANDARD_OUTPUT:
            raise click.UsageError("--coco needs the name of a file.")
        if self.coco and self.jsonl and self.coco.resolve() == self.jsonl.resolve():
            raise click.UsageError("--coco and --jsonl name the same file.")
        for path in (self.save, self.save_txt, self.jsonl, self.coco):
            if re.match(r"\w\w+:/", str(path)):
                raise click.UsageError(f"{path} is an address, and no place to write.")
        if self.save_conf and not self.save_txt:
            raise click.UsageError("--save-conf needs --save-txt.")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Outputs:
        return cls(**{each.name: options.pop(each.name) for each in fields(cls)})

    @property
    def json_alone(self) -> bool:
        """Whether standard output is to hold nothing but JSON."""
        return self.as_json or self.jsonl == _STANDARD_OUTPUT

    def sinks(
        self,
        sources: Sequence[Source],
        stop: Event,
        say: Callable[[str], None],
        emit: Callable[[str], None],
    ) -> Iterator[Sink]:
        """Makes all but the publisher. `emit` writes to standard output."""
        from edgepost.sinks.annotated import AnnotatedSink
        from edgepost.sinks.coco import CocoSink
        from edgepost.sinks.console import ConsoleSink
        from edgepost.sinks.json import JsonArraySink, JsonLinesFile, JsonLinesSink
        from edgepost.sinks.labels import LabelSink
        from edgepost.sinks.window import WindowSink

        if self.as_json:
            yield JsonArraySink(emit)
        elif self.json_alone:
            yield JsonLinesSink(emit)
        elif not self.quiet:
            yield ConsoleSink(say)
        if self.jsonl and self.jsonl != _STANDARD_OUTPUT:
            yield JsonLinesFile(self.jsonl, sources)
        if self.coco:
            yield CocoSink(self.coco)
        if self.save_txt:
            yield LabelSink(self.save_txt, self.save_conf)
        if self.save:
            yield AnnotatedSink(self.save, sources, _nothing if self.quiet else say)
        if self.preview or self.preview_at:
            from edgepost.sinks.preview import PreviewSink

            yield PreviewSink(self.preview_at or "", say)
        if self.show:
            yield WindowSink(stop)


def _nothing(text: str) -> None:
    pass
