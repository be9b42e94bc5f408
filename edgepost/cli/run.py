"""`edgepost run`."""

from __future__ import annotations

import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence, TextIO

import click

from edgepost.cli.frames import each_readable
from edgepost.cli.options import (
    FILE,
    FOLDER,
    PATH,
    board_option,
    model_options,
    result_options,
    runtime_options,
)
from edgepost.cli.stdout import reserved_stdout

if TYPE_CHECKING:
    from edgepost.errors import InputError
    from edgepost.sinks.base import Result, Sink

_STANDARD_OUTPUT = Path("-")
_RUNTIME_OPTIONS = (
    "imgsz",
    "runtime",
    "workers",
    "batch",
    "zero_copy",
    "precision",
    "dla",
)


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=PATH)
@click.option(
    "--model", type=PATH, help="An .rknn, .engine, .onnx or ncnn model, for pictures."
)
@board_option
@runtime_options
@model_options
@result_options
@click.option(
    "--check/--no-check", default=True, help="Make the tests of edgepost inspect."
)
@click.option("--save", type=FOLDER, help="Write annotated pictures here.")
@click.option(
    "--jsonl", type=FILE, help="Write a JSON line per frame; - is standard output."
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON array and nothing else."
)
def run(
    sources: tuple[Path, ...],
    model: Path | None,
    board: str,
    device: int,
    check: bool,
    save: Path | None,
    jsonl: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find objects in pictures, or replay recordings.

    With --model, a SOURCE is a picture or a folder of pictures. Without, it is a
    recording or a folder of recordings. With no SOURCE, the bundled sample is used.
    """
    from edgepost import pipeline
    from edgepost.board import find_board
    from edgepost.detector import Detector
    from edgepost.files import SAMPLE, SAMPLE_PICTURE
    from edgepost.layout.hints import Hints
    from edgepost.layout.options import Options
    from edgepost.replay import Replayer
    from edgepost.sources.listing import list_pictures, list_recordings

    if as_json and jsonl == _STANDARD_OUTPUT:
        raise click.UsageError("--json and --jsonl - both need standard output.")
    running = {name: options.pop(name) for name in _RUNTIME_OPTIONS}
    for name, value in running.items():
        if value is not None and value is not False and not model:
            option = name.replace("_", "-")
            raise click.UsageError(
                f"--{option} needs --model: a recording holds outputs already."
            )
    result_settings = dict(options)
    hints = Hints.taken_from(result_settings)
    wanted = Options(**result_settings)  # fails before a model is loaded
    json_alone = as_json or jsonl == _STANDARD_OUTPUT
    say = partial(click.echo, err=json_alone)

    with ExitStack() as stack:
        out = stack.enter_context(reserved_stdout()) if json_alone else sys.stdout
        outcomes: Iterator[Result | InputError]
        if model:
            entries = list_pictures(sources or [SAMPLE_PICTURE], save)
            detector = Detector(
                model, board, device=device, check=check, **running, **options
            )
            stack.enter_context(detector)
            outcomes = stack.enter_context(closing(pipeline.detect(detector, entries)))
            profile, runtime = detector.board, f", {detector.runtime}"
        else:
            profile, runtime = find_board(board), ""
            entries = list_recordings(sources or [SAMPLE])
            replayer = Replayer(profile.backend, device, hints, wanted, check)
            stack.enter_context(closing(replayer))
            outcomes = map(partial(pipeline.attempt, replayer.replay), entries)
        inputs = [entry.path for entry in entries]
        sinks = [
            stack.enter_context(closing(sink))
            for sink in _sinks(save, jsonl, as_json, inputs, say, out)
        ]
        for result in each_readable(outcomes, len(entries)):
            for sink in sinks:
                sink.write(result)

    say(f"Board {profile.name}, {profile.backend} backend{runtime}.")
    if not sources and not model:
        say(
            "This is the bundled sample. For your own model: "
            "edgepost run PICTURES --model X.onnx"
        )


def _sinks(
    save: Path | None,
    jsonl: Path | None,
    as_json: bool,
    inputs: Sequence[Path],
    say: Callable[[str], None],
    out: TextIO,
) -> Iterator[Sink]:
    from edgepost.sinks.console import ConsoleSink
    from edgepost.sinks.json import JsonArraySink, JsonLinesSink
    from edgepost.sinks.pictures import PictureSink

    if as_json:
        yield JsonArraySink(out)
    elif jsonl != _STANDARD_OUTPUT:
        yield ConsoleSink(say)
    if jsonl:
        yield JsonLinesSink(None if jsonl == _STANDARD_OUTPUT else jsonl, out)
    if save:
        yield PictureSink(save, inputs, say)
