"""`edgepost convert`."""

from __future__ import annotations

from collections import deque
from pathlib import Path
from typing import Any

import click

from edgepost.cli.frames import each_readable
from edgepost.cli.options import FILE, PATH, model_options
from edgepost.errors import BackendError, InputError, attempt


@click.command()
@click.argument("model", type=FILE)
@click.option(
    "--to",
    "target",
    type=click.Choice(["heads", "rknn", "engine"]),
    required=True,
    help="An ONNX model, one for a Rockchip NPU, or a TensorRT engine.",
)
@click.option("--output", type=FILE, required=True, help="The file to write.")
@click.option(
    "--calibrate",
    type=PATH,
    metavar="DIR",
    help="Quantize to int8, on these pictures.",
)
@click.option(
    "--board",
    default="auto",
    metavar="NAME",
    help="For rknn: rk3588, rk3576, rk3568 or rk3566. On a PC, auto is rk3588.",
)
@click.option(
    "--precision",
    type=click.Choice(["fp16", "fp32"]),
    help="Of an engine's float layers; fp16 by default.",
)
@model_options
def convert(
    model: Path,
    target: str,
    output: Path,
    calibrate: Path | None,
    board: str,
    precision: str | None,
    **options: Any,
) -> None:
    """Make an ONNX export fit for int8, and build it for a board.

    A stock export is cut before its box decode, where quantization would wipe out
    its scores. The result is checked against MODEL before it is written.
    """
    try:
        from edgepost.convert.conversion import Conversion
    except ImportError as error:
        raise BackendError(
            f"{model} cannot be converted: {error}. Install the onnx extra, or run: "
            "pip install onnx onnxruntime"
        ) from None
    from edgepost.convert.pictures import MOST_CALIBRATED, readable
    from edgepost.sources.listing import list_pictures, spread

    conversion = Conversion(model, target, output, board, precision, options)
    conversion.check()
    entries = spread(list_pictures([calibrate] if calibrate else []), MOST_CALIBRATED)
    outcomes = [attempt(readable, entry.path) for entry in entries]
    files = [each for each in outcomes if not isinstance(each, InputError)]
    if files or not calibrate:
        conversion.run(files)
    # As in `run`, unreadable pictures stop nothing, and fail the command at its end.
    deque(each_readable(outcomes, len(outcomes)), maxlen=0)
