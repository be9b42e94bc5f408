"""Chooses the input size for each picture."""

from __future__ import annotations

from numbers import Number

from edgepost import checks
from edgepost.errors import OptionError
from edgepost.letterbox import Letterbox
from edgepost.types import Size

DEFAULT_SIDE = 640
MAX_SIDE = 8192

_SMALLEST_MULTIPLE = 32
_PROBE_MULTIPLE = 64  # suits P6 models too, before their strides are known


class InputSizing:
    """Reconciles `imgsz` with the sides that a model fixes.

    Attributes:
        largest_stride: Dynamic sides are multiples of this, and of 32.
    """

    def __init__(
        self, fixed: tuple[int | None, int | None], imgsz: int | Size | None
    ) -> None:
        self.largest_stride = _PROBE_MULTIPLE
        self._exact = not (imgsz is None or isinstance(imgsz, (Number, str)))
        side = DEFAULT_SIDE if imgsz is None else imgsz
        sides = checks.size("imgsz", side) if self._exact else (side, side)
        height, width = (checks.whole_number("imgsz", n, 1, MAX_SIDE) for n in sides)
        self._fixed = fixed
        self._size = fixed[0] or height, fixed[1] or width
        asked = (
            (height, width) == self._size if self._exact else side == max(self._size)
        )
        if imgsz is not None and not asked:
            raise OptionError(
                f"imgsz is {imgsz}, but the model's input is fixed at "
                f"{fixed[0] or 'H'}x{fixed[1] or 'W'}. Leave imgsz out, or export the "
                "model with dynamic sizes."
            )

    def largest_input(self) -> Size:
        """Returns the size asked for, with dynamic sides rounded up to fit."""
        height, width = (
            fixed or side + -side % self._multiple
            for fixed, side in zip(self._fixed, self._size)
        )
        return height, width

    def check_exact(self) -> None:
        """Refuses an exact size that the model's strides do not divide."""
        if self._exact and self.largest_input() != self._size:
            raise OptionError(
                "imgsz is {}x{}; the model needs multiples of {}, as in {}x{}.".format(
                    *self._size, self._multiple, *self.largest_input()
                )
            )

    def letterbox(self, picture_size: Size, padding: str) -> Letterbox:
        shrinks = not (self._exact or any(self._fixed))
        multiple = self._multiple if shrinks else 0
        return Letterbox.fit(picture_size, self.largest_input(), multiple, padding)

    @property
    def _multiple(self) -> int:
        return max(self.largest_stride, _SMALLEST_MULTIPLE)
