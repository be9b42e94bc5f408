"""From raw heads to candidates, best first.

NumPy costs about a microsecond a call, so the code here counts calls: all levels go
through each step together, and whatever depends on the cell alone is tabulated.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.backends.numpy.gate import Gate
from edgepost.backends.numpy.gather import TABLE_LENGTH, TABLE_ZERO, Curve, Gather
from edgepost.detections import Detections
from edgepost.layout.options import MAX_CANDIDATES
from edgepost.layout.plan import LevelPlan, Plan
from edgepost.types import Array

_CENTRE_SIZE_TO_CORNERS = np.array(
    [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32
)


class Decoder:
    """A Plan, compiled for NumPy."""

    def __init__(self, plan: Plan) -> None:
        self.options = plan.options
        self._plan = plan
        self._gates: dict[int, Gate] = {}
        self._conf = np.array(plan.options.conf, np.float32)
        self._wanted = None if plan.wanted.all() else plan.wanted.astype(np.float32)
        levels = plan.levels
        self._gather = Gather([(lv.box, lv.objectness, lv.classes) for lv in levels])
        codes = self._gather.gives_codes
        self._box = Curve([level.box for level in levels], codes)
        self._objectness = Curve([level.objectness for level in levels], codes)
        self._classes = Curve([level.classes for level in levels], codes)
        self._table_zeros = np.repeat(
            np.arange(len(levels)) * TABLE_LENGTH + TABLE_ZERO,
            [level.cell_count for level in levels],
        )
        self._box_scale = np.concatenate([_box_scale(level) for level in levels])
        self._box_origin = np.concatenate([_box_origin(level) for level in levels])

    def candidates(self, arrays: Sequence[Array], image: int, slot: int) -> Detections:
        """Returns the best candidates above `conf`, in the order of the results."""
        gate = self._gates.get(slot) or self._gates.setdefault(slot, Gate(self._plan))
        cells = gate.open_cells(arrays, image)
        if not len(cells):
            return Detections.empty()
        raw = self._gather.rows(arrays, image, cells)
        if not self._gather.gives_codes:
            finite = np.isfinite(raw)
            if not finite.all():
                sound = finite.all(axis=1)
                cells, raw = cells[sound], raw[sound]
        zeros = self._table_zeros.take(cells)
        objectness = self._objectness(raw[:, 4], zeros)
        score = self._all_classes if self.options.multi_label else self._best_class
        rows, confidence, class_id = score(raw[:, 5:], objectness, zeros)
        box = self._box(raw[:, :4], zeros[:, None]).take(rows, axis=0)
        return Detections(self._corners(box, cells.take(rows)), confidence, class_id)

    def _best_class(
        self, classes: Array, objectness: Array, zeros: Array
    ) -> tuple[Array, Array, Array]:
        # The curves only rise, so the best code is the best class.
        best = classes.argmax(axis=1)
        scores = self._classes(classes[np.arange(len(best)), best], zeros)
        scores *= objectness
        if self._wanted is not None:
            scores *= self._wanted.take(best)
        rows = _best_first(scores, int(np.count_nonzero(scores > self._conf)))
        return rows, scores.take(rows), best.take(rows)

    def _all_classes(
        self, classes: Array, objectness: Array, zeros: Array
    ) -> tuple[Array, Array, Array]:
        scores = self._classes(classes, zeros[:, None])
        scores *= objectness[:, None]
        if self._wanted is not None:
            scores *= self._wanted
        pairs = np.flatnonzero(scores > self._conf)
        pairs = pairs.take(_best_first(scores.take(pairs), len(pairs)))
        rows, class_id = np.divmod(pairs, classes.shape[1])
        return rows, scores.take(pairs), class_id

    def _corners(self, box: Array, cells: Array) -> Array:
        size = box[:, 2:]
        size *= size
        box *= self._box_scale.take(cells, axis=0)
        box += self._box_origin.take(cells, axis=0)
        corners: Array = box.dot(_CENTRE_SIZE_TO_CORNERS)
        return corners


def _best_first(scores: Array, count: int) -> Array:
    """Returns the indices of the best `count` scores; the earlier wins a tie."""
    count = min(count, MAX_CANDIDATES)
    if len(scores) < 1000:
        return (-scores).argsort(kind="stable")[:count]
    # Scores order like their bits. With the index in the key there are no ties, and
    # NumPy's unstable selection and sort are several times quicker.
    keys = np.arange(len(scores)) - (scores.view(np.int32).astype(np.int64) << 32)
    if count < len(keys) // 2:
        keys = np.partition(keys, count)[:count]
    keys.sort()
    return keys[:count] & 0xFFFFFFFF


def _box_scale(level: LevelPlan) -> Array:
    """Per cell, the factors of x, y and the squares of width and height."""
    scale = np.hstack(
        [np.full_like(level.anchors, 2 * level.stride), 4 * level.anchors]
    )
    return scale.repeat(level.grid[0] * level.grid[1], axis=0)


def _box_origin(level: LevelPlan) -> Array:
    """Per cell, the centre and size of a box whose four values are 0."""
    rows, columns = level.grid
    origin = np.zeros((len(level.anchors), rows, columns, 4), np.float32)
    origin[..., 0] = (np.arange(columns) - 0.5) * level.stride
    origin[..., 1] = (np.arange(rows)[:, None] - 0.5) * level.stride
    return origin.reshape(-1, 4)
