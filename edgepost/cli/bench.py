"""`edgepost bench`."""

from __future__ import annotations

import json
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
from edgepost.cli.stdout import emit, reserved_stdout


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=PATH)
@click.option("--model", type=PATH, help="An .rknn, .engine, .onnx or ncnn model.")
@board_option
@click.option(
    "--seconds",
    type=click.FloatRange(0.01, 3600),
    default=4,
    metavar="N",
    help="How long to measure.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@runtime_options
@model_options
@result_options
def bench(
    sources: tuple[Path, ...],
    model: Path | None,
    seconds: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Time each stage on this machine.

    With --model, a SOURCE is a picture or a folder of pictures. Without, it is a
    recording or a folder of recordings, and post-processing alone is timed. With no
    SOURCE, the bundled sample is used.
    """
    from edgepost import checks
    from edgepost.bench.model import time_model
    from edgepost.bench.recordings import time_recordings
    from edgepost.files import SAMPLE, SAMPLE_PICTURE

    checks.positive("--seconds", seconds)  # click lets nan through
    running = taken_for_the_model(options, model)
    with reserved_stdout() as out:
        if model:
            pictures = sources or [SAMPLE_PICTURE]
            report = time_model(model, pictures, seconds, **running, **options)
        else:
            report = time_recordings(sources or [SAMPLE], seconds, **options)
        lines = [json.dumps(report.data(), indent=2)] if as_json else report.lines()
        emit("".join(f"{line}\n" for line in lines), out)
