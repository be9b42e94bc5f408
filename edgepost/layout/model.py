"""The Layout: an immutable statement of what each output value means."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Tuple

import numpy as np

from edgepost import checks
from edgepost.errors import LayoutError
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Size

ACTIVATIONS = ("none", "sigmoid")
BOX_CODINGS = ("anchor",)
MAX_TENSORS = 32

Anchors = Tuple[Tuple[float, float], ...]


@dataclass(frozen=True)
class Field:
    """A run of channels that holds one thing for every cell of a level.

    Attributes:
        tensor: Index into the layout's tensors.
        channel: The first channel, for the first anchor.
        count: The number of channels.
        anchor_step: Channels from one anchor to the next; 0 if anchors have an axis.
        activation: What the graph has left undone: "sigmoid" or "none".
    """

    tensor: int
    channel: int
    count: int
    anchor_step: int = 0
    activation: str = "none"

    def __post_init__(self) -> None:
        for name in ("tensor", "channel", "count", "anchor_step"):
            checks.whole_number(f"A field's {name}", getattr(self, name), 0)
        checks.choice("A field's activation", self.activation, ACTIVATIONS)


@dataclass(frozen=True)
class Level:
    """One grid of cells, `stride` input pixels apart, with a box per anchor."""

    stride: int
    anchors: Anchors
    box: Field
    objectness: Field
    classes: Field

    def __post_init__(self) -> None:
        checks.whole_number("A level's stride", self.stride, 1, checks.MAX_SIDE)
        object.__setattr__(self, "anchors", anchor_pairs(self.anchors))

    @property
    def fields(self) -> dict[str, Field]:
        return {"box": self.box, "objectness": self.objectness, "classes": self.classes}

    def grid(self, input_size: Size) -> Size:
        """Returns the rows and columns that an input of this size gives."""
        return grid_of(input_size, self.stride)


@dataclass(frozen=True)
class Layout:
    """What a model's outputs mean. `infer_layout` makes one.

    Attributes:
        family: The recogniser that proposed it. Backends never look at this.
        tensors: The outputs in the order of a call, with their axes settled.
        input_size: The input that gives the shapes in `tensors`.
        levels: By rising stride.
        names: One name per class.
        box_coding: How a box field becomes corners.
        anchors_assumed: Whether the anchors are defaults that nobody confirmed.
    """

    family: str
    tensors: tuple[TensorSpec, ...]
    input_size: Size
    levels: tuple[Level, ...]
    names: tuple[str, ...]
    box_coding: str = "anchor"
    anchors_assumed: bool = False

    def __post_init__(self) -> None:
        size = checks.size("input_size", self.input_size)
        object.__setattr__(self, "input_size", size)
        checks.choice("box_coding", self.box_coding, BOX_CODINGS)
        for spec in self.tensors:
            spec.check_readable()
        for problem in self._problems():
            raise LayoutError(f"The layout cannot be used: {problem}.")

    def _problems(self) -> Iterator[str]:
        if len(self.tensors) > MAX_TENSORS:
            yield f"it has {len(self.tensors)} tensors, and the limit is {MAX_TENSORS}"
        strides = [level.stride for level in self.levels]
        if not strides or strides != sorted(set(strides)):
            yield f"its strides are {strides}; expected levels by rising stride"
        if not self.names:
            yield "it has no class names"
        counts = {"box": 4, "objectness": 1, "classes": len(self.names)}
        for level in self.levels:
            for role, field in level.fields.items():
                where = f"the {role} field at stride {level.stride}"
                if field.count != counts[role]:
                    yield f"{where} has {field.count} channels; expected {counts[role]}"
                if field.activation != self.levels[0].fields[role].activation:
                    yield f"{where} has another activation than at the first level"
                for problem in self._placement_problems(level, field):
                    yield f"{where} {problem}"
            if not _adjacent(list(level.fields.values())):
                yield (
                    f"at stride {level.stride} the anchor coding needs box, objectness "
                    "and classes in a row, in one tensor"
                )

    def _placement_problems(self, level: Level, field: Field) -> Iterator[str]:
        if field.tensor >= len(self.tensors):
            yield f"is in tensor {field.tensor}, but there are only {len(self.tensors)}"
        spec = self.tensors[field.tensor]
        anchors = len(level.anchors)
        if not spec.axes:
            yield f"is in {spec}, whose axes are not stated"
        end = field.channel + (anchors - 1) * field.anchor_step + field.count
        if end > (spec.extent("c") or 0):
            yield f"needs {end} channels, more than {spec} has"
        if spec.extent("a") not in (None, anchors):
            yield f"has {anchors} anchors, but {spec} has {spec.extent('a')}"
        if anchors > 1 and not spec.extent("a") and field.anchor_step < field.count:
            yield f"has anchor_step {field.anchor_step}, so its anchors overlap"
        if not has_grid(spec, level.grid(self.input_size)):
            yield f"is in {spec}, which does not fit an input of {self.input_size}"


def _adjacent(fields: list[Field]) -> bool:
    return all(
        (after.tensor, after.anchor_step) == (before.tensor, before.anchor_step)
        and after.channel == before.channel + before.count
        for before, after in zip(fields, fields[1:])
    )


def grid_of(input_size: Size, stride: int) -> Size:
    """Returns the rows and columns of cells that cover an input."""
    return -(-input_size[0] // stride), -(-input_size[1] // stride)


def has_grid(spec: TensorSpec, grid: Size) -> bool:
    """Tells whether a tensor holds just these rows and columns of cells."""
    if spec.extent("p"):
        return spec.extent("p") == grid[0] * grid[1]
    return (spec.extent("h"), spec.extent("w")) == grid


def anchor_pairs(anchors: object) -> Anchors:
    """Returns one level's anchors as pairs, from pairs or from w, h, w, h..."""
    try:
        sizes = np.array(anchors, float)
        valid = sizes.ndim == 1 or sizes.shape[1:] == (2,)
        pairs = sizes.reshape(-1, 2)
    except (TypeError, ValueError):
        valid = False
    if not (valid and pairs.size and ((pairs > 0) & (pairs <= checks.MAX_SIDE)).all()):
        raise LayoutError(
            f"The anchors of a level are {anchors!r}; expected pairs of width and "
            "height in input pixels, such as [(10, 13), (16, 30), (33, 23)]."
        )
    return tuple((width, height) for width, height in pairs.tolist())
