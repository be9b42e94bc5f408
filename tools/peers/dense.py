"""The demo script: dequantize everything, decode every cell, then threshold."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost import Layout
from edgepost.types import Array


class DenseScript:
    """Plain NumPy in float32, with a greedy NMS loop per class."""

    def __init__(self, layout: Layout, conf: float, iou: float) -> None:
        self._layout, self._conf, self._iou = layout, conf, iou

    def __call__(self, outputs: Sequence[Array]) -> Array:
        levels = []
        for level in self._layout.levels:
            spec, codes = (
                self._layout.tensors[level.box.tensor],
                outputs[level.box.tensor],
            )
            values = codes.astype(np.float32, copy=False)
            if spec.quantized:
                values = (values - spec.zero_point) * np.float32(spec.scale)
            if level.classes.activation == "sigmoid":
                values = 1 / (1 + np.exp(-values))
            rows, columns = codes.shape[2:]
            p = values.reshape(len(level.anchors), -1, rows, columns).transpose(
                0, 2, 3, 1
            )
            grid = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
            centre = (p[..., :2] * 2 - 0.5 + grid.astype(np.float32)) * level.stride
            half = (p[..., 2:4] * 2) ** 2 * np.float32(level.anchors)[:, None, None] / 2
            scores = p[..., 5:].reshape(-1, level.classes.count)
            score = scores.max(axis=1) * p[..., 4].ravel()
            boxes = np.concatenate([centre - half, centre + half], -1).reshape(-1, 4)
            cells = np.column_stack([boxes, score, np.float32(scores.argmax(axis=1))])
            levels.append(cells[score > self._conf])
        cells = np.concatenate(levels)
        cells = cells[np.argsort(-cells[:, 4], kind="stable")]
        kept = [
            index
            for label in np.unique(cells[:, 5])
            for index in self._greedy(cells, np.flatnonzero(cells[:, 5] == label))
        ]
        return cells[sorted(kept)[:300]]

    def _greedy(self, cells: Array, waiting: Array) -> list[int]:
        areas = (cells[:, 2] - cells[:, 0]) * (cells[:, 3] - cells[:, 1])
        kept = []
        while len(waiting):
            best, waiting = waiting[0], waiting[1:]
            kept.append(best)
            low = np.maximum(cells[best, :2], cells[waiting, :2])
            high = np.minimum(cells[best, 2:4], cells[waiting, 2:4])
            shared = np.maximum(high - low, 0).prod(axis=1)
            waiting = waiting[
                shared <= self._iou * (areas[best] + areas[waiting] - shared)
            ]
        return kept
