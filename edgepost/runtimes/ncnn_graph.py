"""Finds the parts of an ncnn graph that hold for one input size only."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from edgepost.errors import InputError
from edgepost.files import read_text
from edgepost.types import Shape

_MAGIC = "7767517"
_RESHAPE_AXES = ("2", "11", "1", "0")  # channels, depth, height, width


class Graph(NamedTuple):
    """`fixed_reshapes` holds each such layer's name, input blob and shape.

    Constant tensors in a detector are its grids, and so are fixed too.
    """

    text: str
    fixed_reshapes: list[tuple[str, str, Shape]]
    has_constants: bool


def read_graph(model: Path) -> Graph:
    """Reads a .param file. People edit these, and ncnn crashes on some slips."""
    text = read_text(model)
    lines = [line.split() for line in text.splitlines() if line.strip()]
    try:
        (magic,), (layer_count, _), *layers = lines
        whole = magic == _MAGIC and int(layer_count) == len(layers)
        reshapes = [
            _fixed_reshape(*layer[1:]) for layer in layers if layer[0] == "Reshape"
        ]
    except (TypeError, ValueError):
        whole = False
    if not whole:
        raise InputError(
            f"{model} is not a whole ncnn graph: expected the number {_MAGIC}, the "
            "counts of layers and blobs, and then a line for each layer. With pnnx, "
            "take the .ncnn.param file."
        )
    fixed = [reshape for reshape in reshapes if reshape]
    constants = any(layer[0] == "MemoryData" for layer in layers)
    return Graph(text, fixed, constants)


def _fixed_reshape(
    name: str, inputs: str, outputs: str, blob: str, *rest: str
) -> tuple[str, str, Shape] | None:
    settings = dict(word.split("=", 1) for word in rest if "=" in word)
    shape = tuple(int(settings[key]) for key in _RESHAPE_AXES if key in settings)
    return (name, blob, shape) if shape and min(shape) > 0 else None
