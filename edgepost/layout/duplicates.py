"""Tells one-to-one heads from those that need NMS, by the scores alone."""

from __future__ import annotations

import numpy as np

from edgepost.layout.model import Layout
from edgepost.layout.plan import activate
from edgepost.layout.sample import Sample

_CONFIDENT = 0.4


def has_duplicates(layout: Layout, sample: Sample) -> bool | None:
    """Tells whether confident cells have a neighbour that agrees; None if unclear.

    One-to-many training lights about ten cells for each object, and one-to-one
    training silences all but one.
    """
    activation = layout.levels[0].classes.activation
    echoed: list[bool] = []
    for spec, raw in sample.score_maps(layout):
        best = activate(spec.dequantize(raw.max(axis=0)), activation)
        rows, columns = np.nonzero(best > _CONFIDENT)
        classes = raw[:, rows, columns].argmax(axis=0)
        height, width = best.shape
        neighbours = np.zeros(len(rows), np.float32)
        for down, right in [(0, -1), (0, 1), (-1, 0), (1, 0)]:
            row, column = rows + down, columns + right
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            real = spec.dequantize(raw[classes, row % height, column % width])
            neighbours = np.maximum(neighbours, activate(real, activation) * inside)
        echoed += (neighbours > best[rows, columns] / 2).tolist()
    share = np.mean(echoed) if echoed else None
    if share is not None and share > 0.6 and len(echoed) > 3:
        return True
    return False if share is not None and share < 0.3 and len(echoed) > 1 else None
