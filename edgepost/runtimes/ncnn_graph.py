"""Checks an ncnn graph, and finds the parts that hold for one input size only."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from edgepost.errors import InputError
from edgepost.files import read_text
from edgepost.types import Shape

MAX_BLOBS = 1 << 16

_MAGIC = "7767517"
_MAX_WORD_BYTES = 255
_SOURCES = ("Input", "MemoryData")
_RESHAPE_AXES = (2, 11, 1, 0)  # channels, depth, height, width
_STRIDES = {"Convolution": (3, 13), "ConvolutionDepthWise": (3, 13), "Pooling": (2, 12)}
_SETTING_KEYS = range(32)
_COUNTED_LIST = -23300  # minus a key: the value is a count and then the items
_WORD = re.compile(r'-?\d+="[^"]*"|\S+')


class Graph(NamedTuple):
    """`fixed_reshapes` holds each such layer's name, input blob and shape.

    Constant tensors in a detector are its grids, and so are fixed too.
    """

    text: str
    fixed_reshapes: list[tuple[str, str, Shape]]
    kinds: set[str]

    @property
    def has_constants(self) -> bool:
        return "MemoryData" in self.kinds


class _Layer(NamedTuple):
    kind: str
    name: str
    inputs: list[str]
    outputs: list[str]
    settings: dict[int, str]


def read_graph(model: Path) -> Graph:
    """Reads a .param file. People edit these, and ncnn crashes on some slips."""
    text = read_text(model)
    blob_count, lines = _split(text, model)
    blobs: set[str] = set()
    kinds: set[str] = set()
    fixed, plain = [], []
    for number, line in lines:
        try:
            layer = _parse_layer(line)
            _connect(layer, blobs)
            _check_strides(layer)
            if layer.kind == "Reshape" and (shape := _fixed_shape(layer)):
                fixed.append((layer.name, layer.inputs[0], shape))
        except ValueError as error:
            raise InputError(
                f"Line {number} of {model} is not a sound ncnn layer: {error}. "
                "Correct the line, or convert the model again."
            ) from None
        own = _plain_focus(layer) if layer.kind == "YoloV5Focus" else [line]
        kinds.update(each.split()[0] for each in own)
        plain += own
    if not len(blobs) <= blob_count <= MAX_BLOBS:
        raise InputError(
            f"{model} declares {blob_count} blobs, and its layers make {len(blobs)}; "
            f"the limit is {MAX_BLOBS}. Correct the second number on its second line."
        )
    counts = f"{len(plain)} {blob_count + len(plain) - len(lines)}"
    return Graph("\n".join([_MAGIC, counts, *plain, ""]), fixed, kinds)


def _plain_focus(layer: _Layer) -> list[str]:
    """Spells out the space-to-depth step of YOLOX, and of YOLOv5 up to v5.0.

    It takes rows and columns in the other order than Reorg does. As a custom layer
    it would use up one of the ten that a process may ever register.
    """
    source, name = layer.inputs[0], layer.outputs[0]
    return [
        f"Permute {name}/turn 1 1 {source} {name}/turned 0=1",
        f"Reorg {name}/fold 1 1 {name}/turned {name}/folded 0=2 1=1",
        f"Permute {name}/back 1 1 {name}/folded {name} 0=1",
    ]


def _split(text: str, model: Path) -> tuple[int, list[tuple[int, str]]]:
    """Returns the declared number of blobs, and the layers' numbered lines."""
    numbered = enumerate(text.split("\n", 2 * MAX_BLOBS), 1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    head = " ".join(line for _, line in lines[:2])
    counts = re.fullmatch(rf"\s*{_MAGIC}\s+(\d{{1,18}})\s+(\d{{1,18}})\s*", head, re.A)
    if not counts or int(counts[1]) != len(lines) - 2 or "\0" in text:
        raise InputError(
            f"{model} is not a whole ncnn graph: expected the number {_MAGIC}, the "
            "counts of layers and blobs, and then a line for each layer. With pnnx, "
            "take the .ncnn.param file."
        )
    return int(counts[2]), lines[2:]


def _parse_layer(line: str) -> _Layer:
    words = _WORD.findall(line)
    if len(words) < 4:
        raise ValueError("expected a type, a name, and counts of inputs and outputs")
    kind, name, *rest = words
    inputs, outputs = _integer(rest[0]), _integer(rest[1])
    blobs, settings = rest[2:][: inputs + outputs], rest[2:][inputs + outputs :]
    if inputs < (kind not in _SOURCES) or outputs < 1 or len(blobs) < inputs + outputs:
        raise ValueError(f"it does not have {inputs} input(s) and {outputs} output(s)")
    if any(len(word.encode()) > _MAX_WORD_BYTES for word in (kind, name, *blobs)):
        raise ValueError(f"a name is over {_MAX_WORD_BYTES} bytes long")
    return _Layer(
        kind, name, blobs[:inputs], blobs[inputs:], dict(map(_setting, settings))
    )


def _setting(word: str) -> tuple[int, str]:
    number, _, value = word.partition("=")
    if not value:
        raise ValueError(f"found {word!r:.40} where a setting such as 0=1 belongs")
    key = _integer(number)
    if _COUNTED_LIST - key in _SETTING_KEYS:
        count, *items = value.rstrip(",").split(",")
        if _integer(count) != len(items):
            raise ValueError(f"setting {key} has {len(items)} item(s), not {count}")
    elif key not in _SETTING_KEYS:
        raise ValueError(f"no layer has a setting {key}")
    return key, value


def _integer(word: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,10}", word):
        raise ValueError(f"found {word!r:.40} where a whole number belongs")
    return int(word)


def _connect(layer: _Layer, blobs: set[str]) -> None:
    for blob in layer.inputs:
        if blob not in blobs:
            raise ValueError(f"no earlier layer makes its input {blob!r}")
    for blob in layer.outputs:
        if blob in blobs:
            raise ValueError(f"its output {blob!r} has been made already")
        blobs.add(blob)


def _check_strides(layer: _Layer) -> None:
    for key in _STRIDES.get(layer.kind, ()):
        if (stride := _integer(layer.settings.get(key, "1"))) < 1:
            raise ValueError(f"its stride is {stride}; expected 1 or more")


def _fixed_shape(reshape: _Layer) -> Shape | None:
    settings = reshape.settings
    shape = tuple(_integer(settings[key]) for key in _RESHAPE_AXES if key in settings)
    if shape.count(-1) > 1:
        raise ValueError("only one extent of a Reshape may be -1")
    return shape if shape and min(shape) > 0 else None
