"""`edgepost inspect`."""

from __future__ import annotations

import json
import re
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

import click

from edgepost.cli.options import (
    FILE,
    PATH,
    Command,
    board_option,
    in_command_line_terms,
    model_options,
)
from edgepost.cli.stdout import emit, reserved_stdout
from edgepost.errors import InputError

if TYPE_CHECKING:
    from edgepost.inspection.inquiry import Inquiry

_BEST = "best"
_LIST = r"\s*[,;\s]\s*"
_DUMP_OPTIONS = ("shapes", "dtypes", "scales", "zero_points", "axes")


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.split(r"[\sxX,]+", text.strip(" ()[],"))))


def _cell(text: str) -> tuple[int, ...] | str:
    if text != _BEST and not re.fullmatch(r"\W*?\d+(\s*,\s*\d+){3}\W*", text):
        raise click.BadParameter(
            f"{text!r} is neither a cell such as 2,0,9,4 nor best."
        )
    return text if text == _BEST else _numbers(text)


def _per_tensor(
    option: str, name: str, parse: Callable[[str], Any], separator: str, text: str
) -> Callable[[Command], Command]:
    """An option that is given once for all tensors, or repeated, or as a list."""

    def values(context: click.Context, _: click.Parameter, given: Any) -> list[Any]:
        items = [item for each in given for item in re.split(separator, each.strip())]
        try:
            return [parse(item) for item in items]
        except ValueError:
            raise click.BadParameter(f"{' '.join(given)!r} cannot be read.") from None

    return click.option(
        option, name, multiple=True, callback=values, metavar="LIST", help=text
    )


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--images", type=PATH, help="Pictures to gather evidence on.")
@click.option(
    "--cell",
    type=_cell,
    metavar="LEVEL,ANCHOR,Y,X|best",
    help="Follow one prediction from its bytes to its box.",
)
@click.option("--plot", type=FILE, help="Draw confidence, boxes and codes as a PNG.")
@click.option("--write-layout", type=FILE, help="Save the layout as YAML.")
@click.option("--overwrite", is_flag=True, help="Replace that layout file.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--conf", default=0.25, help="The threshold that the run will use.")
@board_option
@model_options
@_per_tensor(
    "--shape",
    "shapes",
    _numbers,
    r"\s*;\s*|,\s*(?=\d+[xX])",
    "Of a dump's tensors, such as 1x255x80x80.",
)
@_per_tensor("--dtype", "dtypes", str.lower, _LIST, "Of a dump's tensors.")
@_per_tensor("--scale", "scales", float, _LIST, "Of a dump's 8-bit tensors.")
@_per_tensor("--zero-point", "zero_points", int, _LIST, "Likewise.")
@_per_tensor("--axes", "axes", str.lower, _LIST, "Of a dump's tensors, such as nhwc.")
def inspect(
    files: tuple[Path, ...],
    images: Path | None,
    cell: Any,
    plot: Path | None,
    write_layout: Path | None,
    overwrite: bool,
    as_json: bool,
    conf: float,
    board: str,
    imgsz: Any,
    **options: Any,
) -> None:
    """Explain a model's outputs, and find what is wrong with them.

    FILE is a model, recordings, or .npy, .npz or raw .bin dumps of one frame. The
    exit status is 1 if boxes would be wrong or absent.
    """
    from edgepost.board import find_board
    from edgepost.inspection import outputs
    from edgepost.inspection.inquiry import inquire
    from edgepost.inspection.opening import open_subject
    from edgepost.inspection.report import as_text, report
    from edgepost.layout.hints import Hints
    from edgepost.layout.options import Options
    from edgepost.runtimes.settings import Settings

    described = {name: options.pop(name) for name in _DUMP_OPTIONS}
    hints, wanted = Hints.taken_from(options), Options(conf)
    settings = Settings(find_board(board), imgsz=imgsz)
    if plot and plot.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise click.UsageError(f"--plot is {plot}; expected a .png or .jpg file.")
    if write_layout and write_layout.suffix.lower() not in (".yaml", ".yml"):
        raise click.UsageError(f"--write-layout is {write_layout}; expected a .yaml.")
    if write_layout and write_layout.exists() and not overwrite:
        raise InputError(f"{write_layout} exists. Add --overwrite to replace it.")

    with reserved_stdout() as out, ExitStack() as cleanup:
        subject = open_subject(files, settings, hints, images, described, cleanup)
        inquiry = inquire(subject, hints, conf)
        data = {**report(inquiry, in_command_line_terms), "cell": []}
        data["command"] = _command(inquiry, files, imgsz, write_layout)
        try:
            if cell:
                chosen = None if cell == _BEST else cell
                data["cell"] = outputs.cell_lines(inquiry, chosen, conf)
        finally:
            emit(f"{json.dumps(data) if as_json else as_text(data)}\n", out)
        if write_layout:
            outputs.write_layout(inquiry, write_layout)
            click.echo(f"Wrote {click.format_filename(write_layout)}", err=True)
        if plot:
            outputs.write_plot(inquiry, plot, wanted)
            click.echo(f"Wrote {click.format_filename(plot)}", err=True)
    if inquiry.failed:
        raise SystemExit(1)


def _command(
    inquiry: Inquiry, files: tuple[Path, ...], imgsz: Any, written: Path | None
) -> str | None:
    """Returns the line that runs the subject as it was read here, if any would."""
    from edgepost.layout.anchors import anchors_text

    subject, hints, best = inquiry.subject, inquiry.hints, inquiry.best_layout
    errors = {f.code for f in inquiry.findings if f.severity == "error"}
    if not (best and inquiry.layout):
        return None
    is_cured = errors == {"anchors-mismatch"} and best.levels != inquiry.layout.levels
    if errors and not is_cured:
        return None
    words = [*map(str, files)]
    if subject.kind != "recording":
        model = str(subject.path) if subject.kind == "model" else "MODEL"
        words = ["PICTURES", "--model", model]
        size = imgsz if isinstance(imgsz, tuple) else [imgsz]
        words += ["--imgsz", "x".join(map(str, size))] if imgsz else []
    stated = {} if written else hints.stated.given()
    layout = written or (None if is_cured else hints.layout)
    for option, value in {"--names": hints.names, "--layout": layout}.items():
        words += [option, str(value)] if value else []
    keywords = {name: repr(value) for name, value in stated.items()}
    if "anchors" in stated or (is_cured and not written):
        keywords["anchors"] = anchors_text([level.anchors for level in best.levels])
    options = (in_command_line_terms(f"{k}={v}") for k, v in keywords.items())
    return " ".join(["edgepost run", shlex.join(words), *options])
