"""The Plan: a Layout, the options and one input size, compiled to arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgepost.errors import LayoutError
from edgepost.layout.addressing import Address, locate
from edgepost.layout.model import Field, Layout, Level
from edgepost.layout.options import Options
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array, Size

# Lets a backend count the elements of an image's tensor, or its (cell, class) pairs,
# in 32 bits.
MAX_INDEX = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Reading:
    """How to find one field of one level, and turn it into probabilities.

    Attributes:
        address: Where the values are.
        spec: The tensor that holds them.
        sigmoid: Whether the values are logits.
        table: For an 8-bit tensor, the probability of each code, lowest first.
    """

    address: Address
    spec: TensorSpec
    sigmoid: bool
    table: Array | None

    @property
    def highest(self) -> np.float32:
        """The greatest probability that the field can hold."""
        return np.float32(1 if self.table is None else self.table[-1])


@dataclass(frozen=True, eq=False)
class LevelPlan:
    """One level. Its cells are numbered from `first_cell`, by anchor, row, column.

    A cell whose raw objectness is not above `gate` cannot score above `conf`.
    """

    stride: int
    anchors: Array
    grid: Size
    first_cell: int
    gate: float
    box: Reading
    objectness: Reading
    classes: Reading

    @property
    def cell_count(self) -> int:
        return len(self.anchors) * self.grid[0] * self.grid[1]


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a backend needs to know. `wanted` is the class filter as a mask."""

    options: Options
    levels: tuple[LevelPlan, ...]
    tensor_count: int
    cell_count: int
    class_count: int
    wanted: Array


def compile_plan(layout: Layout, options: Options, input_size: Size) -> Plan:
    """Works out addresses, look-up tables and raw thresholds."""
    levels, cell_count = [], 0
    for level in layout.levels:
        grid = level.grid(input_size)
        box, objectness, classes = (
            _reading(layout, level, field, grid) for field in level.fields.values()
        )
        gate = _gate(objectness, classes.highest, np.float32(options.conf))
        anchors = np.array(level.anchors, np.float32)
        levels.append(
            LevelPlan(
                level.stride, anchors, grid, cell_count, gate, box, objectness, classes
            )
        )
        cell_count += levels[-1].cell_count
        sizes = [field.address.image_step for field in (box, objectness, classes)]
        if max(cell_count * len(layout.names), *sizes) > MAX_INDEX:
            raise LayoutError(
                f"An input of {input_size[0]}x{input_size[1]} gives more than "
                f"{MAX_INDEX} values per image, which is the limit. Use a smaller one."
            )
    wanted = np.array(options.wanted_classes(layout.names))
    return Plan(
        options,
        tuple(levels),
        len(layout.tensors),
        cell_count,
        len(layout.names),
        wanted,
    )


def _reading(layout: Layout, level: Level, field: Field, grid: Size) -> Reading:
    spec = layout.tensors[field.tensor]
    sigmoid = field.activation == "sigmoid"
    table = None
    if spec.quantized:
        values = spec.dequantize(spec.codes())
        # A rounded scale can put the top code just above 1; the model's own
        # decoder would keep that.
        table = probabilities(values, True) if sigmoid else np.maximum(values, 0)
    return Reading(locate(spec, field, len(level.anchors), grid), spec, sigmoid, table)


def probabilities(values: Array, sigmoid: bool) -> Array:
    """Applies the activation still owed, and returns float32 within 0..1."""
    if not sigmoid:
        return np.minimum(np.maximum(values, np.float32(0)), np.float32(1))
    # Doubles round to the same float32 on every CPU and GPU.
    odds_against = np.exp(np.minimum(-values.astype(np.float64), 700))
    result: Array = (1 / (1 + odds_against)).astype(np.float32)
    return result


def _gate(objectness: Reading, best_class: np.float32, conf: np.float32) -> float:
    if objectness.table is not None:
        hopeless = np.count_nonzero(objectness.table * best_class <= conf)
        return float(objectness.spec.codes()[0] + hopeless - 1)
    # The margin outweighs all rounding; the exact test is made on the score.
    needed = min(float(conf) / max(float(best_class), 1e-30), 1) * (1 - 1e-4)
    if not objectness.sigmoid:
        return needed
    return float(np.log(needed / (1 - needed))) if needed else -np.inf
