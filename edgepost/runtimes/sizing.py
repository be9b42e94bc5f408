"""Chooses the input size for each picture."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from numbers import Number

from edgepost import checks
from edgepost.errors import OptionError
from edgepost.letterbox import Letterbox
from edgepost.types import Size

DEFAULT_SIDE = 640
MAX_SIDE = 8192
SAFE_MULTIPLE = 64  # suits P6 models too, before their strides are known

_SMALLEST_MULTIPLE = 32


@dataclass(frozen=True)
class Sizes:
    """The input sizes that a model takes: all within bounds, or only those `listed`."""

    smallest: Size = (1, 1)
    largest: Size = (MAX_SIDE, MAX_SIDE)
    usual_side: int = DEFAULT_SIDE
    listed: tuple[Size, ...] = ()

    @classmethod
    def fixed(cls, height: int | None, width: int | None) -> Sizes:
        """A side of None is free."""
        return cls((height or 1, width or 1), (height or MAX_SIDE, width or MAX_SIDE))

    def nearest(self, size: Size) -> Size:
        height, width = map(min, map(max, size, self.smallest), self.largest)
        return height, width

    def __str__(self) -> str:
        if self.listed:
            return "one of " + ", ".join(f"{h}x{w}" for h, w in self.listed)
        sides = [
            str(low) if low == high else name if high == MAX_SIDE else None
            for name, low, high in zip("HW", self.smallest, self.largest)
        ]
        if sides == ["H", "W"]:
            return "of any size"
        if all(sides):
            return "fixed at {}x{}".format(*sides)
        return "from {}x{} to {}x{}".format(*self.smallest, *self.largest)


class InputSizing:
    """Reconciles `imgsz` with the sizes that a model takes.

    Attributes:
        largest_stride: Dynamic sides are multiples of this, and of 32.
        shrinks: Whether the input follows each picture's proportions.
        letterbox: Fits a picture's size with a padding. Set `largest_stride` first.
    """

    def __init__(self, sizes: Sizes, imgsz: int | Size | None) -> None:
        self.largest_stride = SAFE_MULTIPLE
        self._sizes = sizes
        self._exact = not (imgsz is None or isinstance(imgsz, (Number, str)))
        side = sizes.usual_side if imgsz is None else imgsz
        sides = checks.size("imgsz", side) if self._exact else (side, side)
        height, width = (checks.whole_number("imgsz", n, 1, MAX_SIDE) for n in sides)

        def is_asked(size: Size) -> bool:
            if self._exact:
                return size == (height, width)
            return imgsz is None or max(size) == height

        self._size = sizes.nearest((height, width))
        self._listed = sorted(filter(is_asked, sizes.listed), key=prod)
        if not (self._listed if sizes.listed else is_asked(self._size)):
            raise OptionError(
                f"imgsz is {imgsz}, but the model's input is {sizes}. Leave imgsz out, "
                "or export the model with that size."
            )
        free = all(low < high for low, high in zip(sizes.smallest, sizes.largest))
        self.shrinks = free and not self._exact
        self.letterbox = lru_cache(maxsize=64)(self._letterbox)

    def largest_input(self) -> Size:
        """Returns the size asked for, with dynamic sides rounded up to fit."""
        return self._listed[-1] if self._listed else self._rounded(self._size)

    def check_exact(self) -> None:
        """Refuses an exact size that the model's strides do not divide."""
        if self._exact and self.largest_input() != self._size:
            raise OptionError(
                "imgsz is {}x{}; the model needs multiples of {}, as in {}x{}.".format(
                    *self._size, self._multiple, *self.largest_input()
                )
            )

    def _letterbox(self, picture_size: Size, padding: str) -> Letterbox:
        if self._listed:
            # The smallest shape that loses no more detail than another would.
            boxes = [Letterbox.fit(picture_size, s, 0, padding) for s in self._listed]
            return max(boxes, key=lambda box: min(box.gain, 1))
        multiple = self._multiple if self.shrinks else 0
        box = Letterbox.fit(picture_size, self.largest_input(), multiple, padding)
        size = self._rounded(self._sizes.nearest(box.input_size))
        if size != box.input_size:
            return Letterbox.fit(picture_size, size, 0, padding)
        return box

    def _rounded(self, size: Size) -> Size:
        height, width = (side + -side % self._multiple for side in size)
        return self._sizes.nearest((height, width))

    @property
    def _multiple(self) -> int:
        return max(self.largest_stride, _SMALLEST_MULTIPLE)
