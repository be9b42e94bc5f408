"""A table of one cell's values: where each lies, its code, and what it stands for."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from edgepost.backends.numpy.curves import FloatCurves
from edgepost.inspection.formulas import box_terms
from edgepost.inspection.predictions import Predictions
from edgepost.inspection.table import aligned
from edgepost.layout.plan import LevelPlan, Reading, activate
from edgepost.types import Array

_COLUMNS = ("value", "tensor", "channel", "byte", "code", "real", "activated")
_TEXT_COLUMNS = 2
_LONGEST_TEXT = 24
_CLASSES_SHOWN = 3
_COEFFICIENTS_SHOWN = 2


class _Values(NamedTuple):
    reading: Reading
    offsets: Array
    raw: Array
    real: Array
    activated: Array


class CellValues:
    """What the tensors hold for one cell of a level.

    Attributes:
        anchor: The cell's, within the level.
        fields: By role.
        bins: For a distribution, each side's probabilities.
    """

    def __init__(self, predictions: Predictions, level: LevelPlan, cell: int) -> None:
        self._predictions, plan = predictions, predictions.plan
        cells = level.grid[0] * level.grid[1]
        self.anchor, self._place = divmod(cell - level.first_cell, cells)
        self.fields = {role: self._read(x) for role, x in level.readings.items()}
        self.bins = None
        box = self.fields["box"]
        if plan.coding.curve == "mean":
            weights = FloatCurves(plan).columns(box.real[None], np.array([cell]))
            weights = weights.reshape(4, -1)
            self.bins = weights / weights.sum(axis=1, keepdims=True)
            self.fields["box"] = box._replace(activated=self.bins.ravel())
        if "keypoints" in self.fields and plan.layout.has_keypoint_confidences:
            points = self.fields["keypoints"]
            owed = points.reading.field.activation
            points.activated[2::3] = activate(points.real[2::3], owed)

    def box(self) -> dict[str, float]:
        """Returns the four numbers that go into the box's formulas."""
        values = self.fields["box"].activated
        if self.bins is not None:
            values = self.bins.dot(np.arange(self.bins.shape[1]))
        return dict(zip(box_terms(self._predictions.plan.layout), values.tolist()))

    def table(self) -> list[str]:
        rows = [_COLUMNS, *(self._row(*chosen) for chosen in self._chosen())]
        return aligned(rows, _TEXT_COLUMNS)

    def _read(self, reading: Reading) -> _Values:
        address, spec = reading.address, reading.spec
        offsets = address.offsets[self.anchor] + address.cell_offsets()[self._place]
        raw = self._predictions.arrays[address.tensor].take(offsets)
        real = spec.dequantize(raw)
        if reading.table is None:
            activated = activate(real.copy(), reading.activation)
        else:
            activated = reading.table[raw.astype(int) - spec.codes()[0]]
        return _Values(reading, offsets, raw, real, activated)

    def _chosen(self) -> Iterator[tuple[str, str, int]]:
        """Yields the label, role and place in the field of each value worth showing."""
        layout = self._predictions.plan.layout
        for side, term in enumerate(box_terms(layout)):
            if self.bins is None:
                yield term, "box", side
            else:
                peak = int(self.bins[side].argmax())
                yield f"{term}, bin {peak}", "box", side * self.bins.shape[1] + peak
        if "objectness" in self.fields:
            yield "objectness", "objectness", 0
        ranked = np.argsort(-self.fields["classes"].real, kind="stable").tolist()
        for index in ranked[:_CLASSES_SHOWN]:
            name = f"class {index} {layout.names[index]}"
            yield "score" if "class_id" in self.fields else name, "classes", index
        for role in ("class_id", "row_count", "angle"):
            if role in self.fields:
                yield role.replace("_", " "), role, 0
        if "keypoints" in self.fields and layout.keypoint_shape:
            parts = ("x", "y", "confidence")[: layout.keypoint_shape[1]]
            for index, part in enumerate(parts):
                yield f"keypoint 0 {part}", "keypoints", index
        if "coefficients" in self.fields:
            count = len(self.fields["coefficients"].raw)
            for index in range(min(count, _COEFFICIENTS_SHOWN)):
                yield f"coefficient {index}", "coefficients", index

    def _row(self, label: str, role: str, index: int) -> tuple[str, ...]:
        reading, offsets, raw, real, activated = self.fields[role]
        field, name = reading.field, reading.spec.name
        # Tensors' long names differ at their ends.
        return (
            label[:_LONGEST_TEXT],
            name if len(name) <= _LONGEST_TEXT else f"...{name[3 - _LONGEST_TEXT :]}",
            str(field.channel + self.anchor * field.anchor_step + index),
            str(offsets[index] * raw.itemsize),
            _code(raw[index]),
            f"{real[index]:.5g}",
            f"{activated[index]:.5g}",
        )


def _code(raw: np.generic) -> str:
    """A float's code is its bits."""
    if raw.dtype.kind != "f":
        return str(raw)
    return f"0x{int(raw.view(f'u{raw.itemsize}')):0{2 * raw.itemsize}x}"
