"""`edgepost run`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import Any

import click

from edgepost.cli.options import (
    PATH,
    board_option,
    model_options,
    result_options,
    runtime_options,
    taken_for_the_model,
)
from edgepost.cli.outputs import Outputs, output_options


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--model", type=PATH, help="An .rknn, .engine, .onnx or ncnn model.")
@board_option
@runtime_options
@model_options
@result_options
@click.option(
    "--check/--no-check", default=True, help="Make the tests of edgepost inspect."
)
@click.option("--track", is_flag=True, help="Give each object an id, with ByteTrack.")
@click.option(
    "--max-frames", type=click.IntRange(1), metavar="N", help="Stop after so many."
)
@click.option(
    "--software-decoder", is_flag=True, help="Do not use the board's video decoder."
)
@output_options
def run(
    sources: tuple[str, ...],
    model: Path | None,
    track: bool,
    max_frames: int | None,
    **options: Any,
) -> None:
    """Find objects in pictures, videos and streams, or replay recordings.

    With --model, a SOURCE is a picture, a video, a folder, a pattern such as
    'site/**/*.jpg', a camera (0, /dev/video0), an rtsp://, http:// or mqtt:// address,
    or a GStreamer pipeline. Without, it is a recording or a folder of recordings. With
    no SOURCE, the bundled sample is used.
    """
    gc.disable()  # the imports make many objects and no garbage
    try:
        from edgepost.cli.job import Job
    finally:
        gc.freeze()
        gc.enable()

    outputs = Outputs.taken_from(options)
    running = taken_for_the_model(options, model)
    if "" in sources:
        raise click.UsageError("A SOURCE is empty. Is a shell variable not set?")
    job = Job(outputs, options, track, max_frames)
    if model:
        job.detect(sources, model, **running)
    else:
        job.replay(sources)
