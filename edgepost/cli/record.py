"""`edgepost record`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

from edgepost.cli.frames import each_readable
from edgepost.cli.options import (
    FOLDER,
    PATH,
    board_option,
    model_options,
    runtime_options,
)
from edgepost.cli.stdout import emit
from edgepost.errors import InputError, attempt


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=PATH)
@click.option("--model", type=PATH, required=True, help="The model to run.")
@board_option
@click.option("--out", type=FOLDER, default="recordings", help="Where to write.")
@click.option("--overwrite", is_flag=True, help="Replace recordings of the same name.")
@model_options
@runtime_options
def record(
    sources: tuple[Path, ...], model: Path, out: Path, overwrite: bool, **options: Any
) -> None:
    """Save a model's raw outputs for pictures.

    A SOURCE is a picture or a folder of pictures. `edgepost run` replays the
    recordings on any machine, without the model.
    """
    from edgepost.detector import Detector
    from edgepost.files import UniqueNames
    from edgepost.replay import record_picture
    from edgepost.sources.listing import list_pictures
    from edgepost.sources.recordings import Recording, write_recording

    names = UniqueNames(out, ".npz")
    jobs = [(path, names.claim(path.stem)) for path, _ in list_pictures(sources)]
    for _, path in jobs:
        described = path.with_suffix(".json")
        if described.exists() != path.exists():
            raise InputError(
                f"{path if path.exists() else described} is in the way, and is not a "
                "whole recording. Choose another --out."
            )
        if path.exists() and not overwrite:
            raise InputError(
                f"{path} exists. Choose another --out, or add --overwrite."
            )

    # Recordings are how a faulty model's outputs get to where they can be studied.
    with Detector(model, check=False, **options) as detector:

        def take(job: tuple[Path, Path]) -> tuple[Recording, Path]:
            return record_picture(detector, job[0], model), job[1]

        outcomes = map(partial(attempt, take), jobs)
        for recording, path in each_readable(outcomes, len(jobs)):
            write_recording(recording, path)
            emit(f"Wrote {click.format_filename(path)}\n")
