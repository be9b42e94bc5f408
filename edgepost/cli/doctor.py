"""`edgepost doctor`."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgepost.cli.options import (
    PATH,
    board_option,
    in_command_line_terms,
    model_options,
    runtime_options,
)
from edgepost.cli.stdout import emit, reserved_stdout

if TYPE_CHECKING:
    from edgepost.doctor.line import Line

_INDENT = " " * 30


@click.command()
@click.option("--model", type=PATH, help="Also run a self-test with this model.")
@board_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")
@model_options
@runtime_options
def doctor(model: Path | None, board: str, as_json: bool, **options: Any) -> None:
    """Check this machine, and say how to get what it lacks.

    The output is meant for pasting into a bug report.
    """
    from edgepost.detector import board_for
    from edgepost.doctor.machine import examine
    from edgepost.doctor.selftest import self_test

    profile = board_for(model or Path(), board, options["runtime"])
    lines = []
    with reserved_stdout() as out:
        for line in chain(
            examine(profile, options["device"]),
            self_test(model, profile, options) if model else (),
        ):
            value, remedy = map(in_command_line_terms, (line.value, line.remedy))
            lines.append(replace(line, value=value, remedy=remedy))
            if not as_json:
                emit(f"{_text(lines[-1])}\n", out)
        if as_json:
            emit(json.dumps([*map(asdict, lines)], indent=2) + "\n", out)
    if failed := [line.name for line in lines if line.status == "FAIL"]:
        raise click.ClickException(f"Not in order: {', '.join(failed)}.")


def _text(line: Line) -> str:
    text = "\n".join(filter(None, [line.value, line.remedy]))
    head = f"{line.status:5}{line.name} ".ljust(len(_INDENT))
    return head + text.replace("\n", f"\n{_INDENT}")
