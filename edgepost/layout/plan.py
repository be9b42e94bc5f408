"""The Plan: a Layout, the options and one input size, compiled to arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgepost.errors import LayoutError
from edgepost.layout.addressing import Address, locate
from edgepost.layout.codings import ANGLE_CODINGS, BOX_CODINGS, BoxCoding
from edgepost.layout.geometry import Geometry
from edgepost.layout.model import Field, Layout, Level
from edgepost.layout.options import Options
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array, Size

# Lets a backend count the elements of an image's tensor, or its (cell, class) pairs,
# in 32 bits.
MAX_INDEX = 2**31 - 1

_SCORE_ROLES = ("objectness", "classes")
_ZERO, _ONE = np.array(0, np.float32), np.array(1, np.float32)


@dataclass(frozen=True, eq=False)
class Reading:
    """How to find one field of one level, and what to make of its values.

    Attributes:
        field: The field.
        address: Where the values are.
        spec: The tensor that holds them.
        activation: "sigmoid", "clamp" for what are probabilities already, or "none".
        table: For an 8-bit tensor, the activated value of each code, lowest first.
    """

    field: Field
    address: Address
    spec: TensorSpec
    activation: str
    table: Array | None

    @property
    def highest(self) -> np.float32:
        """The greatest probability that the field can hold."""
        return np.float32(1 if self.table is None else self.table[-1])


@dataclass(frozen=True, eq=False)
class LevelPlan:
    """One level. Its cells are numbered from `first_cell`, by anchor, row, column.

    Attributes:
        stride: Input pixels from cell to cell; 0 for decoded boxes.
        grid: Rows and columns.
        first_cell: The number of its first cell.
        box_factors: Per anchor, what turns the four box values into pixels.
        readings: By role.
        gated: The objectness, or else the classes.
        gate: A cell with no raw `gated` value above this cannot score above `conf`.
    """

    stride: int
    grid: Size
    first_cell: int
    box_factors: Array
    readings: dict[str, Reading]
    gated: Reading
    gate: float

    @property
    def cell_count(self) -> int:
        return len(self.box_factors) * self.grid[0] * self.grid[1]

    @property
    def scored(self) -> list[Reading]:
        """The box, the objectness if there is one, and the classes."""
        roles = "box", *_SCORE_ROLES
        return [self.readings[role] for role in roles if role in self.readings]

    @property
    def ceiling(self) -> float:
        """The score of a certain object, once the level's codes have rounded it."""
        tables = (reading.table for reading in self.scored[1:])
        factors = [x[np.abs(x - 1).argmin()] for x in tables if x is not None]
        return min(float(math.prod(factors)), 1)


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a backend needs to know.

    Attributes:
        layout: What it was compiled from.
        options: As they apply to this layout.
        input_size: Height and width, if known.
        levels: By rising stride.
        wanted: The class filter as a mask. Where rows name their class, a last
            entry stands for all classes that have no name.
        prototypes: For masks.
    """

    layout: Layout
    options: Options
    input_size: Size | None
    levels: tuple[LevelPlan, ...]
    wanted: Array
    prototypes: Reading | None

    @property
    def cell_count(self) -> int:
        return self.levels[-1].first_cell + self.levels[-1].cell_count

    @cached_property
    def coding(self) -> BoxCoding:
        return BOX_CODINGS[self.layout.box_coding]

    @cached_property
    def angle_terms(self) -> tuple[float, float]:
        """The factor and the shift that turn an angle field into radians."""
        return ANGLE_CODINGS[self.layout.angle_coding or "radians"]

    @cached_property
    def extras(self) -> str | None:
        """The role that is read only for the boxes that survive."""
        return {"segment": "coefficients", "pose": "keypoints"}.get(self.layout.task)

    @cached_property
    def extra_count(self) -> int:
        """The values per surviving box beyond the box: its extras, or its angle."""
        level = self.layout.levels[0]
        return (
            level.fields[self.extras].count if self.extras else int(bool(level.angle))
        )

    @cached_property
    def cell_places(self) -> Array:
        """Each cell's column, row and stride."""
        places = np.empty((self.cell_count, 3), np.float32)
        for level in self.levels:
            rows = places[level.first_cell :][: level.cell_count]
            part = rows.reshape(-1, *level.grid, 3)
            part[..., 1], part[..., 0] = np.indices(level.grid, sparse=True)
            part[..., 2] = level.stride
        return places

    @cached_property
    def rotated_limit(self) -> float:
        """ProbIoU is above `iou` where the Bhattacharyya distance is below this."""
        return -math.log(1 + 1e-7 - (1 - self.options.iou) ** 2)

    def readings(self, role: str) -> list[Reading]:
        """Returns a role's Reading at each level, or nothing if it is not there."""
        return [lv.readings[role] for lv in self.levels if role in lv.readings]


def compile_plan(layout: Layout, options: Options, geometry: Geometry) -> Plan:
    """Works out addresses, look-up tables and raw thresholds."""
    levels, cell_count = [], 0
    for index in range(len(layout.levels)):
        levels.append(_level_plan(layout, geometry, index, cell_count, options.conf))
        cell_count += levels[-1].cell_count
    wanted = options.wanted_classes(layout.names)
    if layout.levels[0].class_id:
        wanted.append(True)
        options = replace(options, multi_label=False)
    elif layout.end2end:
        options = replace(options, multi_label=True)

    readings = [reading for level in levels for reading in level.readings.values()]
    prototypes = None
    if layout.prototypes:
        index = layout.prototypes.tensor
        spec = layout.tensors[index]
        field = Field(index, 0, spec.channels)
        address = locate(spec, field, 1, geometry.held[index])
        readings.append(prototypes := _reading(spec, field, address, "none"))
    sizes = [reading.address.image_step for reading in readings]
    if max(cell_count * len(wanted), *sizes) > MAX_INDEX:
        raise LayoutError(
            f"An input of {geometry.input_size} gives more than {MAX_INDEX} values "
            "per image, which is the limit. Use a smaller one."
        )
    size = geometry.input_size
    return Plan(layout, options, size, tuple(levels), np.array(wanted), prototypes)


def activate(values: Array, activation: str) -> Array:
    """Applies a Reading's activation to real float32 values."""
    if activation == "none":
        return values
    if activation == "clamp":
        clamped: Array = np.minimum(np.maximum(values, _ZERO), _ONE)
        return clamped
    # Doubles round to the same float32 on every CPU and GPU.
    odds_against = np.exp(np.minimum(-values.astype(np.float64), 700))
    result: Array = (1 / (1 + odds_against)).astype(np.float32)
    return result


def _level_plan(
    layout: Layout, geometry: Geometry, index: int, first_cell: int, conf: float
) -> LevelPlan:
    level, grid = layout.levels[index], geometry.grids[index]
    readings = {}
    for role, field in level.fields.items():
        spec = layout.tensors[field.tensor]
        place = geometry.held[field.tensor], geometry.first_cells[index][field.tensor]
        address = locate(spec, field, level.boxes_per_cell, grid, *place)
        activation = "none" if role == "keypoints" else field.activation
        is_probability = role in _SCORE_ROLES or (role == "box" and level.anchors)
        if is_probability and activation == "none":
            activation = "clamp"
        readings[role] = _reading(spec, field, address, activation)
    gated = readings.get("objectness", readings["classes"])
    best_factor = readings["classes"].highest if level.objectness else np.float32(1)
    return LevelPlan(
        level.stride or 0,
        grid,
        first_cell,
        _box_factors(level, BOX_CODINGS[layout.box_coding], geometry.input_size),
        readings,
        gated,
        _gate(gated, best_factor, np.float32(conf)),
    )


def _reading(
    spec: TensorSpec, field: Field, address: Address, activation: str
) -> Reading:
    table = None
    if spec.quantized:
        values = spec.dequantize(spec.codes())
        # A rounded scale can put the top code just above 1; the model's own
        # decoder would keep that.
        clamp = activation == "clamp"
        table = np.maximum(values, 0) if clamp else activate(values, activation)
    return Reading(field, address, spec, activation, table)


def _box_factors(level: Level, coding: BoxCoding, input_size: Size | None) -> Array:
    stride = level.stride or 1
    factors = np.full((level.boxes_per_cell, 4), stride, np.float32)
    if coding.unit == "anchor":
        factors[:, :2] *= 2
        factors[:, 2:] = 4 * np.array(level.anchors, np.float32)
    elif coding.unit == "input" and input_size:
        factors[:] = input_size[::-1] * 2
    elif coding.unit == "stride" and not coding.centred:
        factors[:, :2] *= -1
    return factors


def _gate(gated: Reading, best_factor: np.float32, conf: np.float32) -> float:
    if gated.table is not None:
        hopeless = np.count_nonzero(gated.table * best_factor <= conf)
        return float(gated.spec.codes()[0] + hopeless - 1)
    # The margin outweighs all rounding; the exact test is made on the score.
    needed = min(float(conf) / max(float(best_factor), 1e-30), 1) * (1 - 1e-4)
    if gated.activation != "sigmoid":
        return needed
    return float(np.log(needed / (1 - needed))) if needed else -np.inf
