"""Finds the factor that all anchors lack on one axis, which no ratio can show.

Sizes and factors are natural logarithms, so 0.1 is about 10%.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from edgepost.types import Array

_TOLERANCE = 0.1
_FEWEST_LABELS = 5
_LEAST_LABEL_NOISE = 0.05

# The shape of the pile at the edge, as trained YOLOv5 models give it.
_OFFSET, _SPREAD, _HEIGHT, _OUTLIERS = 0.02, 0.045, 4, 0.05
_PILE = 1.5 * _SPREAD
_FACTORS = np.arange(-70, 71) / 50
_MARGINS = np.arange(-64, 256, 2)  # input pixels
# In log likelihood, of which an object in the pile gives up to 1.6.
_TO_CONFIRM, _TO_CONTRADICT = 6, 7
_SMALLEST_PILE = 6


class Factor(NamedTuple):
    """What all widths, or all heights, still lack once the anchors agree.

    Attributes:
        value: The best estimate.
        error: Its standard error; infinite while it is a guess.
        witnesses: What shows it, in words.
        wrong: True or False, once it is sure to be beyond the tolerance or within it.
    """

    value: float = 0
    error: float = np.inf
    witnesses: str = "too few boxes at the picture's edges"
    wrong: bool | None = None


def from_labels(lacks: Array) -> Factor | None:
    """Takes what each object lacks of its label's size; NaN if it has none."""
    lacks = lacks[~np.isnan(lacks)]
    if len(lacks) < _FEWEST_LABELS:
        return None
    value = float(np.median(lacks))
    spread = max(2 * float(np.median(np.abs(lacks - value))), _LEAST_LABEL_NOISE)
    error = spread / len(lacks) ** 0.5
    excess = abs(value) - _TOLERANCE
    wrong = excess > 0 if abs(excess) > 2 * error else None
    return Factor(value, error, f"{len(lacks)} labelled objects", wrong)


def from_edges(reaches: Array, log_sizes: Array) -> Factor:
    """From an object's centre, the picture's edge is at least half its size away.

    Those that the edge cuts off pile up at just that distance.

    Args:
        reaches: (N, 2), from each centre to the two edges, in pixels.
        log_sizes: (N,).
    """
    every = _lacks(reaches, log_sizes[:, None])
    rows, sides = np.nonzero(every < _FACTORS[-1])
    lacks, sizes = every[rows, sides], log_sizes[rows]
    # One object that moves along an edge is one witness.
    kinds = (sizes * 10).round() * 1000 + (lacks * 10).round() * 2 + sides
    once = np.unique(kinds, return_index=True)[1]
    lacks, sizes, reaches, sides = (
        each[once] for each in (lacks, sizes, reaches[rows, sides], sides)
    )

    likelihoods = _likelihood(lacks - _FACTORS[:, None])
    best = likelihoods.argmax()
    pile = lacks[np.abs(lacks - _FACTORS[best]) < _PILE]
    if not len(pile):
        return Factor()
    value, error = float(pile.mean()), _SPREAD / len(pile) ** 0.5
    witnesses = f"{len(pile)} boxes at the picture's edges"
    if abs(value) < _TOLERANCE:
        rival = likelihoods[np.abs(_FACTORS) > _TOLERANCE + _SPREAD].max()
        if likelihoods[best] - rival > _TO_CONFIRM:
            return Factor(value, error, witnesses, False)
    at, beyond = np.histogram(every - value, [-_PILE, _PILE, 3 * _PILE])[0]
    if len(pile) < _SMALLEST_PILE or (value > 0 and at < 1.25 * beyond):
        return Factor(value)

    # Objects also pile up along a black bar or a conveyor, but there the gap is the
    # same number of pixels for all of them, and not the same share of each.
    by_margins = sum(
        _likelihood(_lacks(reaches[own] - _MARGINS[:, None], sizes[own])).max()
        for own in (sides == 0, sides == 1)
    )
    is_sure = likelihoods[best] - by_margins > _TO_CONTRADICT
    return Factor(
        value, error, witnesses, (is_sure and abs(value) > _TOLERANCE) or None
    )


def _lacks(reaches: Array, log_sizes: Array) -> Array:
    lacks: Array = np.log(2 * np.maximum(reaches, 1e-3)) - log_sizes - _OFFSET
    return lacks


def _likelihood(gaps: Array) -> Array:
    """Sums each row. Boxes are rare beyond the edge, dense at it, and even within."""
    peak = np.exp(-0.5 * np.minimum((gaps / _SPREAD) ** 2, 50))
    density = np.where(gaps > 0, 1 + _HEIGHT * peak, _OUTLIERS + (1 + _HEIGHT) * peak)
    total: Array = np.log(density).sum(axis=1)
    return total
