"""`edgepost run`."""

from __future__ import annotations

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

import click

from edgepost.cli.frames import each_readable
from edgepost.cli.options import FILE, FOLDER, PATH, model_options, result_options

if TYPE_CHECKING:
    from edgepost.sinks.base import Sink

_STANDARD_OUTPUT = Path("-")


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=PATH)
@click.option("--model", type=PATH, help="An ONNX or ncnn model to run on pictures.")
@click.option(
    "--board",
    default="auto",
    metavar="auto|rk3588|jetson|cpu",
    help="Picks the backend: CUDA for jetson, otherwise NumPy.",
)
@model_options
@result_options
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
    imgsz: int | tuple[int, int] | None,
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
    from edgepost.sources.listing import list_pictures, list_recordings

    if as_json and jsonl == _STANDARD_OUTPUT:
        raise click.UsageError("--json and --jsonl - both need standard output.")
    if imgsz is not None and not model:
        raise click.UsageError("--imgsz needs --model: a recording's size is fixed.")
    result_settings = dict(options)
    hints = Hints.taken_from(result_settings)
    Options(**result_settings)  # fails before a model is loaded
    profile = find_board(board)
    say = partial(click.echo, err=as_json or jsonl == _STANDARD_OUTPUT)

    with ExitStack() as stack:
        if model:
            entries = list_pictures(sources or [SAMPLE_PICTURE], save)
            detector = Detector(model, profile.name, imgsz=imgsz, **options)
            process = partial(pipeline.detect, stack.enter_context(detector))
        else:
            entries = list_recordings(sources or [SAMPLE])
            replayer = pipeline.Replayer(profile, hints, result_settings)
            process = partial(stack.enter_context(closing(replayer)).replay)
        inputs = [entry.path for entry in entries]
        sinks = [
            stack.enter_context(closing(sink))
            for sink in _sinks(save, jsonl, as_json, inputs, say)
        ]
        assumed = None
        for result in each_readable(entries, process):
            if result.layout.anchors_assumed:
                assumed = result.layout.family
            for sink in sinks:
                sink.write(result)

    say(f"Board {profile.name}, {profile.backend} backend.")
    if not sources and not model:
        say(
            "This is the bundled sample. For your own model: "
            "edgepost run PICTURES --model X.onnx"
        )
    elif assumed and not hints.layout:
        say(
            f"The anchors are assumed to be {assumed}'s. If training changed "
            "them, give --anchors."
        )


def _sinks(
    save: Path | None,
    jsonl: Path | None,
    as_json: bool,
    inputs: Sequence[Path],
    say: Callable[[str], None],
) -> Iterator[Sink]:
    from edgepost.sinks.console import ConsoleSink
    from edgepost.sinks.json import JsonArraySink, JsonLinesSink
    from edgepost.sinks.pictures import PictureSink

    if as_json:
        yield JsonArraySink()
    elif jsonl != _STANDARD_OUTPUT:
        yield ConsoleSink(say)
    if jsonl:
        yield JsonLinesSink(None if jsonl == _STANDARD_OUTPUT else jsonl)
    if save:
        yield PictureSink(save, inputs, say)
