"""A layout beside what is known of its values: a sample's, or else their range."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgepost.layout.codings import BOX_CODINGS, BoxCoding
from edgepost.layout.model import Layout
from edgepost.layout.plan import activate
from edgepost.layout.sample import Sample, Values
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array

# Calibration may leave the range of a probability tensor a little wider than 0..1.
MAX_PROBABILITY = 1.1
_FLOAT_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Trial:
    """`data` holds the sample's values by role, and is empty without a sample."""

    layout: Layout
    data: dict[str, Values]

    @classmethod
    def of(cls, layout: Layout, sample: Sample | None) -> Trial:
        return cls(layout, sample.fields(layout) if sample else {})

    @property
    def coding(self) -> BoxCoding:
        return BOX_CODINGS[self.layout.box_coding]

    def has(self, role: str) -> bool:
        return role in self.layout.levels[0].fields

    def specs(self, role: str) -> list[TensorSpec]:
        tensors = {level.fields[role].tensor: None for level in self.layout.levels}
        return [self.layout.tensors[index] for index in tensors]

    def step(self, role: str) -> float:
        """Returns how far quantization or rounding may have moved a value."""
        steps = [spec.scale or 0 for spec in self.specs(role) if spec.quantized]
        return max([_FLOAT_SLACK, *steps])

    def capacity(self, role: str) -> tuple[float, float] | None:
        """Returns the lowest and highest value that 8-bit tensors can hold."""
        specs = self.specs(role)
        if not all(spec.quantized for spec in specs):
            return None
        ends = np.array([spec.dequantize(spec.codes()[[0, -1]]) for spec in specs])
        return float(ends.min()), float(ends.max())

    def seen(
        self, role: str, channels: slice = slice(None)
    ) -> tuple[float, float] | None:
        """Returns the sample's lowest and highest value, unless all are about 0."""
        if role not in self.data:
            return None
        low = float(self.data[role].low[channels].min())
        high = float(self.data[role].high[channels].max())
        return (low, high) if low < high or abs(low) > self.step(role) else None

    def extremes(self, role: str) -> tuple[float, float] | None:
        return self.seen(role) or self.capacity(role)

    def seen_confidences(self) -> tuple[float, float] | None:
        """The same for the keypoints' third values, if they have any."""
        has_any = self.layout.has_keypoint_confidences
        return self.seen("keypoints", slice(2, None, 3)) if has_any else None

    def is_narrow(self, role: str) -> bool:
        """Tells whether 8-bit tensors can hold nothing much beyond -1..1."""
        capacity = self.capacity(role)
        return capacity is not None and max(map(abs, capacity)) <= MAX_PROBABILITY

    def within_unit(self, role: str, extremes: tuple[float, float]) -> bool:
        """Tells whether values from one extreme to the other can be probabilities."""
        step = self.step(role)
        return extremes[0] >= -step and extremes[1] <= max(1 + step, MAX_PROBABILITY)

    def typical_best(self, role: str) -> float:
        """Returns the median over cells of a field's greatest activated value."""
        best: Array = np.median(self.data[role].typical.max(axis=0), keepdims=True)
        return float(activate(best, self.layout.levels[0].fields[role].activation)[0])
