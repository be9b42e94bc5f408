"""Descriptions of output tensors, as a runtime reports them."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Sequence

import numpy as np

from edgepost import checks
from edgepost.errors import LayoutError
from edgepost.types import Array, Shape

QUANTIZED_TYPES = ("int8", "uint8")
ELEMENT_TYPES = (*QUANTIZED_TYPES, "float16", "float32", "int32", "int64")

# n: image, a: anchor, c: channel, h: row, w: column, p: all cells, row by row.
# Two c axes count as one, which also covers axes of length 1.
MAP_AXES = ("nchw", "nhwc", "chw", "hwc")
ANCHOR_AXES = ("nahwc", "nachw", "napc", "apc")
FLAT_AXES = ("ncp", "npc", "nccp", "npcc", "ncpc", "cp", "pc")
AXES = (*MAP_AXES, *ANCHOR_AXES, *FLAT_AXES, "np", "nc", "n")

# NumPy parses the text of a dtype, and reports a slip as a SyntaxError.
_MALFORMED = (AttributeError, OverflowError, SyntaxError, TypeError, ValueError)


@dataclass(frozen=True)
class Packing:
    """How an accelerator blocks and pads an NCHW or NHWC tensor in memory.

    Each `*_align` rounds an extent up to a multiple; padding may hold anything.

    Attributes:
        channel_block: Channels stored together per cell of an NCHW tensor: the C2
            of NC1HWC2, or 32 for CHW32.
        channel_align: Alignment of the channel count.
        row_align: Alignment of a row, in cells.
        plane_align: Alignment of all rows together, in cells.
    """

    channel_block: int = 1
    channel_align: int = 1
    row_align: int = 1
    plane_align: int = 1

    def __post_init__(self) -> None:
        for field in fields(self):
            value = checks.whole_number(field.name, getattr(self, field.name), 1)
            object.__setattr__(self, field.name, value)


@dataclass(frozen=True)
class TensorSpec:
    """One output tensor. Its real values are (code - zero_point) * scale.

    Attributes:
        name: Shown in messages.
        shape: The logical shape, without any blocking or padding.
        dtype: int8, uint8, float16 or float32; int32 or int64 for counts and classes.
        scale: Needed for 8-bit tensors, ignored for others.
        zero_point: Likewise.
        axes: The meaning of each axis, such as "nhwc"; inferred when left out.
        packing: Blocking and padding, if memory is not simply `shape` in C order.
    """

    name: str
    shape: Shape
    dtype: str
    scale: float | None = None
    zero_point: int | None = None
    axes: str | None = None
    packing: Packing | None = None

    def __post_init__(self) -> None:
        # Runtimes report NumPy scalars and lists; plain values hash and serialise.
        try:
            plain: dict[str, Any] = {
                "name": str(self.name),
                "shape": tuple(
                    checks.whole_number(f"An axis of {self.name!r}", extent, 1)
                    for extent in self.shape
                ),
                "dtype": np.dtype(self.dtype).name,
                "scale": _single(self.scale),
                "zero_point": _single(self.zero_point),
                "axes": self.axes and self.axes.lower(),
            }
        except _MALFORMED as error:
            raise LayoutError(
                f"Tensor {self.name!r} is not described properly ({error}). Expected "
                "a list of extents, a dtype, and one scale and zero point."
            ) from None
        if plain["zero_point"] is not None and plain["zero_point"].is_integer():
            plain["zero_point"] = int(plain["zero_point"])
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return f"{self.name!r} {self.dtype} {list(self.shape)}"

    @property
    def quantized(self) -> bool:
        return self.dtype in QUANTIZED_TYPES

    @property
    def channels(self) -> int:
        return self.extent("c") or 1

    def extent(self, axis: str) -> int | None:
        """Returns the length of the axis with this letter, if there is one."""
        return self._extents.get(axis)

    @cached_property
    def _extents(self) -> dict[str, int]:
        extents: dict[str, int] = {}
        for axis, length in zip(self.axes or "", self.shape):
            extents[axis] = extents.get(axis, 1) * length
        return extents

    def with_axes(self, axes: str) -> TensorSpec | None:
        """Returns this tensor in an axis order, unless it cannot have that one."""
        return _with_axes(self, axes)

    def codes(self) -> Array:
        """Returns the 256 codes of an 8-bit tensor, rising."""
        return np.arange(256) + np.iinfo(self.dtype).min

    def dequantize(self, raw: Array) -> Array:
        """Returns the real values of some of this tensor's elements, as float32."""
        values = raw.astype(np.float32)
        if self.quantized:
            values -= np.float32(self.zero_point)
            values *= np.float32(self.scale)
        return values

    def check_readable(self) -> None:
        """Refuses a tensor whose real values or memory order cannot be known."""
        if self.dtype not in ELEMENT_TYPES:
            raise LayoutError(
                f"Tensor {self} has an unsupported type. Export it as "
                f"{', '.join(ELEMENT_TYPES)}."
            )
        if self.quantized:
            self._check_quantization()
        if self.axes and self.axes not in self.possible_axes():
            expected = (
                "Packing applies to nchw and nhwc, and channel_block to nchw alone."
                if self.packing
                else f"Its shape allows {', '.join(self.possible_axes()) or 'none'}."
            )
            raise LayoutError(f"Tensor {self} has axes {self.axes!r}. {expected}")

    def possible_axes(self) -> tuple[str, ...]:
        """Returns the axis orders that the rank and the packing allow."""
        orders: tuple[str, ...] = AXES
        if self.packing:
            orders = ("nchw",) if self.packing.channel_block > 1 else ("nchw", "nhwc")
        return tuple(
            axes
            for axes in orders
            if len(axes) == len(self.shape)
            and (axes != "ncpc" or 1 in self.shape[1::2])
        )

    def _check_quantization(self) -> None:
        remedy = "Pass the value that the runtime reports for this output."
        if self.scale is None or not 1e-30 < self.scale < 1e30:
            raise LayoutError(
                f"Tensor {self} has scale {self.scale}; an 8-bit tensor needs a "
                f"positive scale. {remedy}"
            )
        limits = np.iinfo(self.dtype)
        if self.zero_point not in range(limits.min, limits.max + 1):
            raise LayoutError(
                f"Tensor {self} has zero_point {self.zero_point}; expected a whole "
                f"number from {limits.min} to {limits.max} (0 if symmetric). {remedy}"
            )


def describe(specs: Sequence[TensorSpec]) -> str:
    """Lists tensors for a message."""
    return ", ".join(map(str, specs))


@lru_cache(maxsize=4096)
def _with_axes(spec: TensorSpec, axes: str) -> TensorSpec | None:
    fits = spec.axes in (None, axes) and axes in spec.possible_axes()
    return replace(spec, axes=axes) if fits else None


def _single(value: Any) -> float | None:
    return None if value is None else float(np.asarray(value).item())
