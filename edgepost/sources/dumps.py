"""Bare dumps of one frame's outputs: .npy, .npz, or bytes that options describe."""

from __future__ import annotations

from collections import Counter
from math import prod
from pathlib import Path
from typing import NamedTuple, Sequence, TypeVar

import numpy as np

from edgepost import checks
from edgepost.errors import InputError, OptionError
from edgepost.files import accessing
from edgepost.layout.tensors import ELEMENT_TYPES, QUANTIZED_TYPES, TensorSpec
from edgepost.sources.arrays import check_room, read_npy, read_npz
from edgepost.types import Array, Shape

Value = TypeVar("Value")

RAW_SUFFIXES = (".bin", ".raw", ".dat")
DUMP_SUFFIXES = (".npy", ".npz", *RAW_SUFFIXES)

_DTYPES = (*ELEMENT_TYPES, "float64")
_DTYPE_OF_WIDTH = {1: "int8", 2: "float16", 4: "float32"}
_MAX_RANK = 8


class _Dump(NamedTuple):
    """An array as it is stored. That of a raw file is its bytes."""

    path: Path
    name: str
    array: Array

    @property
    def raw(self) -> bool:
        return self.path.suffix.lower() in RAW_SUFFIXES

    def __str__(self) -> str:
        alone = self.name == self.path.stem
        return str(self.path) if alone else f"{self.name!r} in {self.path}"


def read_dumps(
    paths: Sequence[Path],
    shapes: Sequence[Shape] = (),
    dtypes: Sequence[str] = (),
    scales: Sequence[float] = (),
    zero_points: Sequence[int] = (),
    axes: Sequence[str] = (),
) -> tuple[tuple[TensorSpec, ...], list[Array]]:
    """Reads files that together hold one frame's outputs.

    Each option is empty, one value for all tensors, or one for each. A lone raw file
    holds as many tensors, end to end, as there are shapes.
    """
    _check_options(shapes, dtypes)
    dumps = _read_all(paths)
    joined = len(dumps) == 1 and dumps[0].raw and len(shapes) > 1
    count = len(shapes) if joined else len(dumps)
    each_shape = _for_each("--shape", shapes, count)
    each_dtype = _for_each("--dtype", dtypes, count)
    details = zip(
        _for_each("--scale", scales, count),
        _for_each("--zero-point", zero_points, count),
        _for_each("--axes", axes, count),
    )
    if joined:
        names = [f"{dumps[0].name}-{index + 1}" for index in range(count)]
        arrays = _cut(dumps[0], shapes, [dtype for dtype in each_dtype if dtype])
    else:
        names = _distinct([dump.name for dump in dumps])
        arrays = [*map(_interpret, dumps, each_shape, each_dtype)]
    arrays = [*map(_narrowed, arrays)]
    described = zip(names, arrays, details)
    return tuple(_spec(name, array, *rest) for name, array, rest in described), arrays


def _check_options(shapes: Sequence[Shape], dtypes: Sequence[str]) -> None:
    for shape in shapes:
        checks.whole_number("The number of axes in --shape", len(shape), 1, _MAX_RANK)
        for extent in shape:
            checks.whole_number("An axis of --shape", extent, 1)
    for dtype in dtypes:
        checks.choice("--dtype", dtype, _DTYPES)


def _for_each(option: str, values: Sequence[Value], count: int) -> list[Value | None]:
    if len(values) not in (0, 1, count):
        raise OptionError(
            f"{option} has {len(values)} values for {count} tensor(s). Give one for "
            "all, or one for each."
        )
    return [*values] * (count // len(values)) if values else [None] * count


def _read_all(paths: Sequence[Path]) -> list[_Dump]:
    dumps: list[_Dump] = []
    for path in paths:
        dumps += (_Dump(path, name, array) for name, array in _read(path))
        check_room(path, len(dumps), sum(dump.array.nbytes for dump in dumps))
    return dumps


def _read(path: Path) -> list[tuple[str, Array]]:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return read_npz(path)
    if suffix == ".npy":
        return [(path.stem, read_npy(path))]
    if suffix not in RAW_SUFFIXES:
        raise InputError(
            f"{path} is not a dump of tensors: expected {', '.join(DUMP_SUFFIXES)}. "
            "Rename it if it is one."
        )
    with accessing("read", path):
        size = path.stat().st_size
        check_room(path, 1, size)
        return [(path.stem, np.fromfile(path, np.uint8, size))]


def _interpret(dump: _Dump, shape: Shape | None, dtype: str | None) -> Array:
    if not dump.raw:
        return _reshaped(dump, _retyped(dump, dtype), shape)
    if shape is None:
        raise OptionError(
            f"{dump} holds {dump.array.size} bytes and no shape. Give one, such as "
            "--shape 1x255x80x80."
        )
    return _cut(dump, [shape], [dtype] if dtype else [])[0]


def _cut(dump: _Dump, shapes: Sequence[Shape], dtypes: Sequence[str]) -> list[Array]:
    """Returns the tensors that lie end to end in a raw file."""
    size, counts = dump.array.size, [prod(shape) for shape in shapes]
    values = sum(counts)
    inferred = _DTYPE_OF_WIDTH.get(size // values, "int8")
    types = [*map(np.dtype, dtypes or [inferred] * len(shapes))]
    lengths = [count * dtype.itemsize for count, dtype in zip(counts, types)]
    if sum(lengths) != size:
        needs = {" + ".join(dict.fromkeys(dtypes)): sum(lengths)}
        if not dtypes:
            needs = {name: width * values for width, name in _DTYPE_OF_WIDTH.items()}
        raise InputError(
            f"{dump} holds {size} bytes, but "
            f"{' + '.join(str(list(shape)) for shape in shapes)} needs "
            f"{', '.join(f'{length} as {name}' for name, length in needs.items())}. "
            "Check --shape and --dtype, and that the dump is whole and unpadded."
        )
    pieces = np.split(dump.array, np.cumsum(lengths)[:-1])
    return [
        np.require(piece.view(dtype).reshape(shape), requirements="A")
        for piece, dtype, shape in zip(pieces, types, shapes)
    ]


def _retyped(dump: _Dump, dtype: str | None) -> Array:
    array, stored = dump.array, dump.array.dtype.name
    if stored not in _DTYPES or not array.ndim or not array.size:
        raise InputError(
            f"{dump} is {stored} {list(array.shape)}; expected a tensor of "
            f"{', '.join(_DTYPES)}. Save only the model's outputs."
        )
    # A buffer of bytes is easily saved with the wrong sign.
    if dtype in QUANTIZED_TYPES and stored in QUANTIZED_TYPES:
        return array.view(dtype)
    if dtype not in (None, stored, stored.replace("float64", "float32")):
        raise OptionError(
            f"--dtype is {dtype}, but {dump} holds {stored}. Leave --dtype out."
        )
    return array


def _reshaped(dump: _Dump, array: Array, shape: Shape | None) -> Array:
    if shape is None:
        return array
    found = f"{dump} is {list(array.shape)}, but --shape is {list(shape)}"
    if prod(shape) != array.size:
        raise OptionError(
            f"{found}: {array.size} values against {prod(shape)}. Correct --shape."
        )
    # Reshaping NHWC to NCHW, say, would scramble the values without a sign.
    extents = array.squeeze().shape
    if len(extents) > 1 and extents != tuple(n for n in shape if n > 1):
        raise OptionError(
            f"{found}. Only flat arrays are reshaped: leave --shape out, and name "
            "the order with --axes."
        )
    return array.reshape(shape)


def _narrowed(array: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(np.float32) if array.dtype == np.float64 else array


def _distinct(names: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [
        name if uses[name] == 1 else f"{name}-{index + 1}"
        for index, name in enumerate(names)
    ]


def _spec(
    name: str,
    array: Array,
    scale: float | None,
    zero_point: int | None,
    axes: str | None,
) -> TensorSpec:
    if array.dtype.name not in QUANTIZED_TYPES:
        scale = zero_point = None
    if scale is not None:
        checks.positive(f"--scale of {name!r}", scale)
    if zero_point is not None:
        limits, what = np.iinfo(array.dtype), f"--zero-point of {array.dtype} {name!r}"
        checks.whole_number(what, zero_point, limits.min, limits.max)
    spec = TensorSpec(name, array.shape, array.dtype.name, scale, zero_point, axes)
    if spec.axes and spec.axes not in spec.possible_axes():
        raise OptionError(
            f"--axes is {axes!r} for {spec}, whose shape allows "
            f"{', '.join(spec.possible_axes()) or 'none'}."
        )
    return spec
