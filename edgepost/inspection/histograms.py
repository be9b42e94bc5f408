"""Histograms of the codes in each field, or of the values in a float one."""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple

import numpy as np

from edgepost.inspection.canvas import (
    BLUE,
    INK,
    MUTED,
    NORMAL,
    ORANGE,
    RED,
    RULE,
    SMALL,
    WASH,
    Canvas,
    Colour,
    text_width,
)
from edgepost.inspection.predictions import Predictions
from edgepost.layout.plan import Reading
from edgepost.layout.precision import too_coarse
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array

_BINS = 256
_LEFT, _TOP, _BARS_HEIGHT, _HEIGHT = 42, 40, 84, 158
_TICK_SPACING = 80
_PLACES = "keypoint x, y"
_SCORES = ("objectness", "classes", "score", "keypoint confidence")


class Histogram(NamedTuple):
    """One field's raw values, at the levels that store them alike."""

    field: str
    where: str
    spec: TensorSpec
    logits: bool
    collapsed: bool
    raw: Array


def histograms(predictions: Predictions) -> Iterator[list[Histogram]]:
    """Yields for each field one histogram, or one per level if their scales differ."""
    plan = predictions.plan
    for name, readings, channels in _fields(predictions):
        each = [
            Histogram(
                name,
                f"stride {level.stride}",
                reading.spec,
                reading.field.activation == "sigmoid" and name != _PLACES,
                name in _SCORES and bool(too_coarse(plan.layout, reading.field)),
                _raw(predictions, reading)[channels].ravel(),
            )
            for level, reading in zip(plan.levels, readings)
        ]
        specs = [reading.spec for reading in readings]
        storages = {(x.dtype, x.quantized and (x.scale, x.zero_point)) for x in specs}
        if len(storages) == 1:
            raw = np.concatenate([histogram.raw for histogram in each])
            each = [each[0]._replace(where="all levels" * (len(each) > 1), raw=raw)]
        yield each


def chart(histogram: Histogram, width: int) -> Canvas:
    """Draws a histogram, with its counts on a log axis."""
    canvas, spec = Canvas(width, _HEIGHT), histogram.spec
    counts, reals = _counted(histogram)
    end = canvas.text(histogram.field + " (logits)" * histogram.logits, _LEFT, 13) + 10
    canvas.text(histogram.where, end, 13, NORMAL, MUTED, room=width - end)
    note, alarming = _note(histogram, counts)
    canvas.text(note, _LEFT, 31, SMALL, RED if alarming else MUTED, room=width - _LEFT)
    # A range that ends at 0 has clipped nothing there: scores are never below it.
    ends = [end for end in (0, _BINS - 1) if spec.quantized and reals[end]]
    _bars(canvas, counts, ends, RED if histogram.collapsed else BLUE)

    bottom, span = _TOP + _BARS_HEIGHT, width - _LEFT
    rows = {"real": [f"{round(real, 6) + 0:.4g}" for real in reals.tolist()]}
    if spec.quantized:
        rows = {"code": list(map(str, spec.codes())), **rows}
    step = next((n for n in (32, 64) if n * span >= _TICK_SPACING * _BINS), 128)
    ticks = [*range(0, _BINS, step), _BINS - 1]
    for line, (name, labels) in enumerate(rows.items()):
        baseline = bottom + 16 + 14 * line
        canvas.text(name, _LEFT - 6, baseline, SMALL, MUTED, 1)
        for tick in ticks:
            x = _LEFT + (tick + 0.5) * span / _BINS
            canvas.fill(int(x), bottom, 1, 4, MUTED)
            x = max(x, _LEFT + text_width(labels[tick], SMALL) / 2)
            canvas.text(labels[tick], x, baseline, SMALL, INK, 0.5)
    return canvas


def _fields(predictions: Predictions) -> Iterator[tuple[str, list[Reading], Array]]:
    """Yields what deserves a histogram: its name, its readings and their channels."""
    plan = predictions.plan
    for role, field in plan.layout.levels[0].fields.items():
        readings, channels = plan.readings(role), np.arange(field.count)
        if role == "keypoints" and plan.layout.keypoint_shape:
            per_point = channels.reshape(plan.layout.keypoint_shape)
            yield _PLACES, readings, per_point[:, :2]
            if per_point.shape[1] == 3:
                yield "keypoint confidence", readings, per_point[:, 2]
        elif role == "classes" and plan.layout.levels[0].class_id:
            yield "score", readings, channels
        elif role not in ("score_sum", "row_count"):
            yield role.replace("_", " "), readings, channels
    if masks := plan.prototypes:
        yield "prototypes", [masks], np.arange(masks.field.count)


def _raw(predictions: Predictions, reading: Reading) -> Array:
    """Returns the first image's values as (channel, anchor, row, column)."""
    address = reading.address
    array = predictions.arrays[address.tensor]
    anchors = range(len(address.offsets))
    raw = np.stack([address.planes(array, anchor=anchor) for anchor in anchors], 1)
    if predictions.plan.layout.levels[0].row_count and address.grid[0] == 1:
        return raw[..., predictions.candidates.cells]
    return raw


def _counted(histogram: Histogram) -> tuple[Array, Array]:
    """Returns each bin's count and real value."""
    spec, raw = histogram.spec, histogram.raw
    if spec.quantized:
        counts = np.bincount(raw.view(np.uint8), minlength=_BINS)
        return counts[spec.codes()], spec.dequantize(spec.codes())
    finite = raw[np.isfinite(raw)].astype(np.float64)
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    span = high - low or 1
    bins = ((finite - low) * ((_BINS - 1) / span)).round().astype(int)
    return np.bincount(bins, minlength=_BINS), np.linspace(low, low + span, _BINS)


def _note(histogram: Histogram, counts: Array) -> tuple[str, bool]:
    """Returns how the values are stored, and whether that has ruined them."""
    spec = histogram.spec
    if not spec.quantized:
        lost = histogram.raw.size - int(counts.sum())
        return spec.dtype + f", {lost} values are not finite" * bool(lost), bool(lost)
    codes = int(np.count_nonzero(counts))
    used = f"{spec.dtype}, step {spec.scale:.3g}, {codes} code" + "s" * (codes != 1)
    if histogram.collapsed:
        return f"collapsed: {used}", True
    return used + f", {counts[-1]} at the top" * bool(counts[-1]), False


def _bars(canvas: Canvas, counts: Array, ends: list[int], colour: Colour) -> None:
    bottom, span = _TOP + _BARS_HEIGHT, canvas.width - _LEFT
    decades = max(math.ceil(math.log10(max(counts.max(), 1))), 1)

    def height(count: float) -> int:
        # A count of 1 needs a bar too.
        return round((math.log10(count) + 0.5) / (decades + 0.5) * _BARS_HEIGHT)

    canvas.fill(_LEFT, _TOP, span, _BARS_HEIGHT, WASH)
    for power in range(0, decades + 1, 1 + decades // 4):
        y = bottom - height(10**power)
        label = f"{10 ** (power % 3)}{['', 'k', 'M', 'G'][power // 3]}"
        canvas.fill(_LEFT, y, span, 1, RULE)
        canvas.text(label, _LEFT - 6, y + 4, SMALL, MUTED, 1)
    edges = [index * span // _BINS for index in range(_BINS + 1)]
    for index in sorted(np.flatnonzero(counts).tolist(), key=lambda each: each in ends):
        # The end bars are widened, as they are the ones to see.
        thickness = max(edges[index + 1] - edges[index], 4 if index in ends else 1)
        x, tall = _LEFT + min(edges[index], span - thickness), height(counts[index])
        canvas.fill(
            x, bottom - tall, thickness, tall, ORANGE if index in ends else colour
        )
    canvas.fill(_LEFT, bottom, span, 1, MUTED)
