"""Works out each tensor's axis order, and which cells it holds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from math import isqrt
from typing import Dict, Iterator, Sequence, Tuple

from edgepost.layout.geometry import count_cells, grid_of, has_grid
from edgepost.layout.model import Layout, Prototypes
from edgepost.layout.tensors import ANCHOR_AXES, FLAT_AXES, MAP_AXES, TensorSpec
from edgepost.types import Size

STRIDES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
USUAL_STRIDES = (8, 16, 32)
USUAL_ANCHOR_COUNT = 3

_USUAL_PROTOTYPE_STRIDE = 4
_PYRAMIDS = (
    USUAL_STRIDES,
    (8, 16, 32, 64),
    (4, 8, 16, 32),
    (4, 8, 16, 32, 64),
    (4, 8, 16),
    (16, 32),
    (8, 16),
)
_MOST_PARTS = 4
# A tensor with as many channels as rows is tried both ways round.
_FOR_SQUARES = ((), ("npc", "npcc"))

Part = Tuple[int, ...]  # for each level, the index of a tensor
_Specs = Dict[int, TensorSpec]


@dataclass(frozen=True)
class Heads:
    """One way to see the tensors as cells.

    Attributes:
        specs: All tensors, with the axes of those in use settled.
        input_size: If known.
        strides: Rising; or just None, for rows that need no grid.
        parts: Tensors that hold the same channels at each level, in the order of the
            outputs. A flat tensor may serve all levels.
        prototypes: A lone, finer map.
        counter: A tensor with one number per image.
        size_is_guessed: Whether `input_size` merely has the right number of cells.
    """

    specs: tuple[TensorSpec, ...]
    input_size: Size | None
    strides: tuple[int | None, ...]
    parts: tuple[Part, ...]
    prototypes: Prototypes | None = None
    counter: int | None = None
    size_is_guessed: bool = False

    def spec(self, part: Part) -> TensorSpec:
        """Returns a part's tensor at the first level."""
        return self.specs[part[0]]

    @property
    def rows_per_cell(self) -> int:
        """For rows: 1 or 3 if they are a whole pyramid's predictions, or else 0."""
        spec = self.spec(self.parts[0])
        rows = spec.extent("p") or 0
        if self.input_size:
            return pyramid_of(self.input_size, rows)[1]
        # Three levels have 21 cells for each of the coarsest, and four have 85.
        for count in (USUAL_ANCHOR_COUNT, 1) if rows > spec.channels else ():
            if not (rows % (21 * count) and rows % (85 * count)):
                return count
        return 0


def find_heads(specs: Sequence[TensorSpec], input_size: Size | None) -> list[Heads]:
    """Returns every way to see the tensors as grids, or as rows."""
    found: dict[Heads, None] = {}
    for rest, base in _without_prototypes(specs, input_size):
        found.update(dict.fromkeys([*_as_grids(rest, base), *_as_rows(rest, base)]))
    if not input_size and not any(heads.input_size for heads in found):
        # The data can then still show that rows are raw, and need their input size.
        for size in {_some_size(heads) for heads in found if heads.rows_per_cell == 1}:
            base = Heads(tuple(specs), size, (), (), size_is_guessed=True)
            found.update(dict.fromkeys(_as_grids(dict(enumerate(specs)), base)))
    return list(found)


def coarsest_stride(layout: Layout) -> int | None:
    """Returns the largest stride, if the levels or the number of rows show it."""
    stride, rows = layout.levels[-1].stride, layout.geometry.grids[-1][1]
    if stride or not layout.input_size:
        return stride
    return max(pyramid_of(layout.input_size, rows)[0], default=None)


def _without_prototypes(
    specs: Sequence[TensorSpec], size: Size | None
) -> Iterator[tuple[_Specs, Heads]]:
    base = Heads(tuple(specs), size, (), ())
    yield dict(enumerate(specs)), base
    for index in range(len(specs)) if specs[1:] else ():
        for spec in filter(None, map(specs[index].with_axes, MAP_AXES)):
            rows, columns = spec.extent("h") or 0, spec.extent("w") or 0
            usual = rows * _USUAL_PROTOTYPE_STRIDE, columns * _USUAL_PROTOTYPE_STRIDE
            stride = stride_of(spec, size or usual)
            rest = {i: other for i, other in enumerate(specs) if i != index}
            alike = (other.with_axes(spec.axes or "") for other in rest.values())
            lone = not any(has_grid(o, (rows, columns)) for o in alike if o)
            if lone and 0 < stride <= 8 and min(rows, columns, spec.channels) > 1:
                yield (
                    rest,
                    replace(
                        _settled(base, {index: spec}),
                        input_size=size or usual,
                        prototypes=Prototypes(index, stride),
                    ),
                )


def _as_grids(specs: _Specs, base: Heads) -> Iterator[Heads]:
    for axes in (*MAP_AXES, *ANCHOR_AXES, "ncp", "npc", "cp", "pc"):
        ordered = {i: spec.with_axes(spec.axes or axes) for i, spec in specs.items()}
        size = base.input_size or _usual_input_size([*filter(None, ordered.values())])
        if not size:
            continue
        levels: dict[int, _Specs] = {}
        for index, spec in ordered.items():
            if spec and (stride := stride_of(spec, size)):
                levels.setdefault(stride, {})[index] = spec
        placed = {i: spec for level in levels.values() for i, spec in level.items()}
        flat = {i: spec for i, spec in specs.items() if i not in placed}
        if len({len(level) for level in levels.values()}) > 1:
            continue
        pyramids = [tuple(sorted(levels))] if levels else _PYRAMIDS
        for strides, preferred in product(pyramids, _FOR_SQUARES):
            joined = _with_rows(flat, count_cells(size, strides), preferred)
            if len(joined) < len(flat) or not _fits(base, strides):
                continue
            by_width = [
                sorted(levels[stride], key=lambda index: placed[index].channels)
                for stride in sorted(levels)
            ]
            parts = [*zip(*by_width), *[(index,) * len(strides) for index in joined]]
            if len(parts) <= _MOST_PARTS:
                yield replace(
                    _settled(base, {**placed, **joined}),
                    input_size=size,
                    strides=strides,
                    parts=tuple(sorted(parts)),
                )


def _as_rows(specs: _Specs, base: Heads) -> Iterator[Heads]:
    specs = dict(specs)
    for index, spec in [*specs.items()] if len(specs) == 4 else ():
        counter = spec.with_axes("n") or spec.with_axes("nc")
        if counter and counter.channels == 1 and base.counter is None:
            base = replace(_settled(base, {index: counter}), counter=index)
            del specs[index]
    extents = {extent for spec in specs.values() for extent in spec.shape[-3:]}
    for rows, preferred in product(extents, _FOR_SQUARES):
        # Beside others, a tensor of rank 2 is a column for each image.
        flat = _with_rows(
            specs, rows, (*preferred, "np") if len(specs) > 1 else preferred
        )
        if not 0 < len(flat) <= _MOST_PARTS:
            continue
        parts = tuple((index,) for index in flat)
        heads = replace(_settled(base, flat), strides=(None,), parts=parts)
        others = [spec for index, spec in specs.items() if index not in flat]
        # Some exporters leave the raw heads beside the tensor decoded from them.
        beside_raw_heads = (
            len(flat) == 1 < len(others)
            and all(len(spec.shape) >= 4 for spec in others)
            and heads.rows_per_cell
            and rows > max(extent for spec in others for extent in spec.shape)
        )
        if beside_raw_heads or not others:
            yield heads


def _with_rows(specs: _Specs, rows: int, preferred: tuple[str, ...]) -> _Specs:
    """Returns those tensors that can be flat with this many rows."""
    forms = ((i, _flat_forms(spec, preferred).get(rows)) for i, spec in specs.items())
    return {index: flat for index, flat in forms if flat}


@lru_cache(maxsize=256)
def _flat_forms(spec: TensorSpec, preferred: tuple[str, ...]) -> _Specs:
    """Returns the tensor's first flat order for each number of rows."""
    forms = map(spec.with_axes, reversed((*preferred, *FLAT_AXES)))
    return {flat.extent("p") or 0: flat for flat in forms if flat}


def _settled(heads: Heads, specs: _Specs) -> Heads:
    merged = (specs.get(index, spec) for index, spec in enumerate(heads.specs))
    return replace(heads, specs=tuple(merged))


def _fits(heads: Heads, strides: Sequence[int]) -> bool:
    return not heads.prototypes or heads.prototypes.stride < strides[0]


def pyramid_of(input_size: Size, rows: int) -> tuple[tuple[int, ...], int]:
    """Returns the strides and the rows per cell that make this many rows."""
    for strides, per_cell in product(_PYRAMIDS, (1, USUAL_ANCHOR_COUNT)):
        if count_cells(input_size, strides) * per_cell == rows:
            return strides, per_cell
    return (), 0


def _usual_input_size(specs: Sequence[TensorSpec]) -> Size | None:
    """Three grids are strides 8, 16 and 32; four could as well be P2 as P6."""
    grids = {(spec.extent("h") or 0, spec.extent("w") or 0) for spec in specs}
    for rows, columns in grids:
        size = rows * USUAL_STRIDES[0], columns * USUAL_STRIDES[0]
        strides = {stride_of(spec, size) for spec in specs if rows and spec.extent("h")}
        if strides - {0} == {*USUAL_STRIDES}:
            return size
    return None


def _some_size(heads: Heads) -> Size:
    """Returns the squarest input whose usual levels may have this many cells."""
    coarsest = (heads.spec(heads.parts[0]).extent("p") or 0) // 21 or 1
    rows = max(n for n in range(1, isqrt(coarsest) + 1) if coarsest % n == 0)
    return rows * USUAL_STRIDES[-1], coarsest // rows * USUAL_STRIDES[-1]


def stride_of(spec: TensorSpec, input_size: Size) -> int:
    """Returns the smallest stride that gives the tensor's grid, or 0."""
    return next((s for s in STRIDES if has_grid(spec, grid_of(input_size, s))), 0)
