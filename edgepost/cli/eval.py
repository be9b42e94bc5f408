"""`edgepost eval`."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from edgepost.cli.options import (
    FOLDER,
    PATH,
    board_option,
    model_options,
    runtime_options,
    scoring_options,
)
from edgepost.cli.stdout import emit, reserved_stdout
from edgepost.errors import InputError

if TYPE_CHECKING:
    from edgepost.evaluation.subjects import Entrant

_SHARED_OPTIONS = ("board", "device", "imgsz", "names")


@click.command(add_help_option=False)
@board_option
@runtime_options
@model_options
def _one_model(**options: Any) -> None:
    """Holds the options that --against-options takes."""


@click.command()
@runtime_options
def _one_runtime(**options: Any) -> None:
    """Holds the options that recordings have no use for."""


@click.command("eval")
@click.option(
    "--model", type=PATH, required=True, help="A model, or a folder of its recordings."
)
@click.option(
    "--data", type=PATH, required=True, help="An Ultralytics data.yaml, or COCO JSON."
)
@click.option("--split", metavar="NAME", help="Of a data.yaml; val by default.")
@click.option("--images", type=FOLDER, help="Where the pictures of COCO JSON are.")
@click.option("--against", type=PATH, help="Another model or folder, to compare with.")
@click.option(
    "--against-options",
    default="",
    metavar="TEXT",
    help="How to run and read that one, such as '--runtime onnx'. Otherwise it shares "
    "only --board, --device, --imgsz, --names and the options for results.",
)
@click.option(
    "--recorded-only", is_flag=True, help="Leave out pictures that have no recording."
)
@board_option
@runtime_options
@model_options
@scoring_options
@click.option(
    "--check/--no-check", default=True, help="Make the tests of edgepost inspect."
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
def evaluate(
    model: Path,
    data: Path,
    split: str | None,
    images: Path | None,
    against: Path | None,
    against_options: str,
    recorded_only: bool,
    check: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure a model's mAP on a labelled data set.

    To see what quantization cost, give the float model as --against.
    """
    from edgepost.evaluation.opening import open_dataset
    from edgepost.evaluation.report import as_data, as_lines
    from edgepost.evaluation.scoring import pictures_to_score, score
    from edgepost.layout.options import Options

    if against_options and not against:
        raise click.UsageError("--against-options needs --against.")
    own = {str(each.name): options.pop(str(each.name)) for each in _one_model.params}
    wanted = Options(**options)
    entrants = _entrants(
        model, own, against, against_options, {**options, "check": check}
    )
    folders = [each.recordings for each in entrants if each.recordings]
    if recorded_only and not folders:
        raise click.UsageError("--recorded-only needs a folder of recordings to score.")

    dataset = open_dataset(data, split, images, len(folders) < len(entrants))
    dataset, notes = pictures_to_score(dataset, folders, recorded_only)
    with reserved_stdout() as out:
        scores = score(entrants, dataset, wanted)
        report = as_data(scores, dataset, wanted, notes)
        lines = [json.dumps(report)] if as_json else as_lines(report)
        emit("".join(f"{line}\n" for line in lines), out)
    if failures := [f"{each.unread} for {each.path}" for each in scores if each.unread]:
        raise InputError(
            f"Of {len(dataset.pictures)} pictures, {' and '.join(failures)} could not "
            "be scored. Their objects count as missed."
        )


def _entrants(
    model: Path,
    own: dict[str, Any],
    against: Path | None,
    against_options: str,
    common: dict[str, Any],
) -> list[Entrant]:
    from edgepost.evaluation.recorded import Recordings, holds_recordings
    from edgepost.evaluation.subjects import Entrant

    models, stated = [(model, own)], _parsed(against_options)
    if against:
        shared = {name: own[name] for name in _SHARED_OPTIONS}
        models.append((against, {**shared, **stated}))
    shares_size = bool(against) and "imgsz" not in stated
    are_recorded = [holds_recordings(path) for path, _ in models]
    unused = {"imgsz", *(str(each.name) for each in _one_runtime.params)} - {"device"}

    entrants = []
    for (path, options), is_recorded in zip(models, are_recorded):
        if not is_recorded:
            entrants.append(Entrant(path, None, {**options, **common}, shares_size))
            continue
        for name in sorted(unused):
            value = options.pop(name, None)
            for_other = name == "imgsz" and shares_size and not all(are_recorded)
            if value is not None and value is not False and not for_other:
                raise click.UsageError(
                    f"--{name.replace('_', '-')} is for running a model, but {path} "
                    "holds outputs already. For --against, use --against-options."
                )
        entrants.append(Entrant(path, Recordings(path), {**options, **common}))
    return entrants


def _parsed(text: str) -> dict[str, Any]:
    """Returns only the options that a text states."""
    try:
        context = _one_model.make_context("eval", shlex.split(text))
    except (ValueError, click.UsageError) as error:
        cause = error.format_message() if isinstance(error, click.UsageError) else error
        raise click.UsageError(f"In --against-options: {cause}") from None
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
