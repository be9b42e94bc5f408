"""Holds a converted model to the one that it was made from."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Iterable, Sequence

import numpy as np

from edgepost.comparison import alike, long_sides, recurs
from edgepost.convert.running import Outputs
from edgepost.detections import Detections
from edgepost.errors import EdgepostError, EdgepostWarning
from edgepost.layout.model import Layout
from edgepost.layout.options import MAX_CANDIDATES
from edgepost.sources.listing import spread
from edgepost.types import Array

_ROWS_COMPARED = 250
_LOWEST_SCORE = 1e-6  # below this, a float32 sigmoid is mostly rounding
# Enough for a stock decode in float16, or with int8 weights in its DFL mean.
_PIXELS, _SHARE_OF_SIDE, _SHARE_OF_SCORE, _RADIANS = 2, 0.01, 0.05, 0.02

_CONFIDENT, _STILL_FOUND = 0.4, 0.2
_ENOUGH, _NEARLY_ALL = 0.6, 0.8
_LEAST_CORRELATION = 0.8


class StockRows:
    """Rows of a stock model, which a cut one must predict too.

    There is no threshold and no NMS, so the picture needs no objects. The rows are
    spread over the best of all classes, and over the cells of one class.
    """

    def __init__(self, layout: Layout, outputs: Outputs) -> None:
        self._expected = []
        for classes in (None, [0]):
            # Fewer than the cut model may keep, as near ties fall in another order.
            rows = _predictions(layout, outputs, classes, _LOWEST_SCORE, 20_000)
            chosen = spread(range(len(rows)), _ROWS_COMPARED)
            self._expected.append((classes, _rows(rows, chosen)))

    def recur_in(self, layout: Layout, outputs: Outputs) -> Array:
        """Tells for each row whether these outputs hold one like it."""
        verdicts = []
        for classes, expected in self._expected:
            pixels = _PIXELS + _SHARE_OF_SIDE * long_sides(expected)
            score = _LOWEST_SCORE + _SHARE_OF_SCORE * expected.confidence[:, None]
            lowest = float(expected.confidence.min(initial=1)) / 2 - _LOWEST_SCORE
            conf = max(lowest, 0)  # nothing below it can be like a row
            found = _predictions(layout, outputs, classes, conf, MAX_CANDIDATES)
            for index, like in enumerate(alike(expected, found, pixels, score)):
                pair = _rows(expected, [index]), _rows(found, like)
                verdicts.append(_same_extras(*pair))
        return np.array(verdicts, bool)


def check_detections(
    name: str,
    float_layout: Layout,
    float_outputs: Iterable[Outputs],
    layout: Layout,
    outputs: Sequence[Outputs],
) -> str:
    """Returns how a model of less precision compares, unless it is too far off."""
    verdicts: list[bool] = []
    correlations: list[float] = []
    for theirs, ours in zip(float_outputs, outputs):
        expected = theirs.decode(float_layout, conf=_CONFIDENT)
        # Without NMS, as a neighbour may win it. The scores' rise is not limited.
        found = _predictions(layout, ours, None, _STILL_FOUND, MAX_CANDIDATES)
        verdicts += recurs(expected, found, long_sides(expected) / 5, 1).tolist()
        correlations.append(_correlation(theirs, ours, layout))
    where = f"in {len(outputs)} picture(s)"
    if verdicts:
        share = float(np.mean(verdicts))
        passed = share >= _ENOUGH
        verdict = (
            f"{name[0].upper()}{name[1:]} finds {sum(verdicts)} of the float model's "
            f"{len(verdicts)} detections {where}"
        )
    else:
        share = float(np.median(correlations))
        passed = share >= _LEAST_CORRELATION
        verdict = (
            f"The float model finds nothing {where}. Over all cells, the boxes of "
            f"{name} have a correlation of {share:.3f} with its own"
        )
    remedy = (
        "Calibrate on more pictures, like those that the model will see, or leave "
        "--calibrate out."
        if any(spec.quantized for spec in layout.tensors)
        else "Its values may exceed the range of float16: try --calibrate."
    )
    if not passed:
        raise EdgepostError(f"{verdict}, so nothing was written. {remedy}")
    if share < _NEARLY_ALL:
        warnings.warn(f"{verdict}. {remedy}", EdgepostWarning, stacklevel=2)
    return f"{verdict}."


def _predictions(
    layout: Layout, outputs: Outputs, classes: list[int] | None, conf: float, most: int
) -> Detections:
    """There is no NMS, and no masks: tens of thousands would take minutes."""
    levels = tuple(replace(level, coefficients=None) for level in layout.levels)
    plain = replace(layout, levels=levels, prototypes=None, end2end=True)
    return outputs.decode(plain, classes=classes, conf=conf, max_det=most)


def _rows(found: Detections, chosen: Array | list[int]) -> Detections:
    arrays = {k: v for k, v in vars(found).items() if v is not None}
    return Detections(**{name: array[chosen] for name, array in arrays.items()})


def _same_extras(one: Detections, like: Detections) -> bool:
    same = np.ones(len(like), bool)
    if one.keypoints is not None and like.keypoints is not None:
        limits = [_PIXELS, _PIXELS, _SHARE_OF_SCORE]
        same &= (np.abs(one.keypoints - like.keypoints) <= limits).all(axis=(1, 2))
    if one.xywhr is not None and like.xywhr is not None:
        same &= np.abs(one.xywhr[:, 4] - like.xywhr[:, 4]) <= _RADIANS
    return bool(same.any())


def _variation(outputs: Outputs, layout: Layout, index: int) -> Array:
    """Returns a tensor without each channel's mean, which any model gets right."""
    values, axes = outputs.values(index), str(layout.tensors[index].axes)
    first_image = values[:1] if axes.startswith("n") else values
    cells = tuple(axis for axis, letter in enumerate(axes) if letter in "hwp")
    return np.ravel(first_image - first_image.mean(axis=cells, keepdims=True))


def _correlation(expected: Outputs, found: Outputs, layout: Layout) -> float:
    boxes = sorted({level.box.tensor for level in layout.levels})
    with np.errstate(all="ignore"):
        pair = [
            np.concatenate([_variation(each, layout, index) for index in boxes])
            for each in (expected, found)
        ]
        return float(np.nan_to_num(np.corrcoef(pair)[0, 1]))
