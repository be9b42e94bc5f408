"""A careful user's script: threshold raw values, decode the rest, OpenCV's NMS."""

from __future__ import annotations

from math import floor, log
from typing import Sequence

import cv2
import numpy as np

from edgepost import Layout
from edgepost.layout.model import Field, Level
from edgepost.types import Array


class SparseScript:
    """For boxes alone, from NCHW heads or a stock tensor."""

    def __init__(self, layout: Layout, conf: float, iou: float) -> None:
        self._layout, self._conf, self._iou = layout, conf, iou
        self._levels = [
            (level, np.float32(level.anchors), self._raw_threshold(level))
            for level in layout.levels
        ]

    def __call__(self, outputs: Sequence[Array]) -> Array:
        parts = [self._decoded(outputs, *level) for level in self._levels]
        rows = np.concatenate(parts)
        if self._layout.end2end:
            return rows[np.argsort(-rows[:, 4], kind="stable")[:300]]
        if not len(rows):
            return rows
        boxes = rows[:, :4].astype(float)
        boxes[:, 2:] -= boxes[:, :2]
        boxes[:, :2] -= boxes[:, :2].min()  # OpenCV mixes up classes below zero
        kept = cv2.dnn.NMSBoxesBatched(
            boxes, rows[:, 4], rows[:, 5].astype(np.int32), self._conf, self._iou
        )
        return rows[np.asarray(kept, int)[:300]]

    def _raw_threshold(self, level: Level) -> float:
        field, value = level.objectness or level.classes, self._conf
        spec = self._layout.tensors[field.tensor]
        if field.activation == "sigmoid":
            value = log(value / (1 - value))
        return floor(value / spec.scale + spec.zero_point) if spec.quantized else value

    def _decoded(
        self, outputs: Sequence[Array], level: Level, anchors: Array, threshold: float
    ) -> Array:
        def planes(field: Field) -> Array:
            """As (anchor, channel, cell)."""
            tensor = outputs[field.tensor]
            if self._layout.tensors[field.tensor].axes == "npc":
                tensor = tensor.transpose(0, 2, 1)
            elif tensor.ndim == 4:
                tensor = tensor.reshape(level.boxes_per_cell, -1, tensor[0, 0].size)
            return tensor[:, field.channel : field.channel + field.count]

        classes = planes(level.classes)
        gated = planes(level.objectness)[:, 0] if level.objectness else classes.max(1)
        anchor, cell = np.nonzero(gated > threshold)
        if not len(cell):
            return np.empty((0, 6), np.float32)
        scores = classes[anchor, :, cell]
        if level.class_id:
            score, label = scores[:, 0], planes(level.class_id)[0, 0, cell]
        elif self._layout.end2end:
            row, label = np.nonzero(scores > threshold)
            score, anchor, cell = scores[row, label], anchor[row], cell[row]
        else:
            score, label = scores.max(1), scores.argmax(1)
        score = self._real(level.classes, score)
        if level.objectness:
            score = score * self._real(level.objectness, gated[anchor, cell])
        box = self._real(level.box, planes(level.box)[anchor, :, cell])
        if level.stride:
            place = np.stack(
                np.divmod(cell, outputs[level.box.tensor].shape[3])[::-1], 1
            )
            box = self._placed(box, place, level.stride, anchors, anchor)
        if self._layout.box_coding in ("anchor", "exponential", "xywh"):
            half = box[:, 2:] / 2
            box = np.hstack([box[:, :2] - half, box[:, :2] + half])
        return np.column_stack([box, score, label]).astype(np.float32)

    def _real(self, field: Field, raw: Array) -> Array:
        spec, values = self._layout.tensors[field.tensor], raw.astype(np.float32)
        if spec.quantized:
            values = (values - spec.zero_point) * np.float32(spec.scale)
        return 1 / (1 + np.exp(-values)) if field.activation == "sigmoid" else values

    def _placed(
        self, box: Array, place: Array, stride: int, anchors: Array, anchor: Array
    ) -> Array:
        coding = self._layout.box_coding
        if coding == "anchor":
            centre = (box[:, :2] * 2 - 0.5 + place) * stride
            return np.hstack([centre, (box[:, 2:] * 2) ** 2 * anchors[anchor]])
        if coding == "exponential":
            return np.hstack([box[:, :2] + place, np.exp(box[:, 2:])]) * stride
        if coding == "distribution":
            weights = np.exp(box.reshape(len(box), 4, -1))
            box = weights @ np.arange(weights.shape[2], dtype="f4") / weights.sum(2)
        return np.hstack([place + 0.5 - box[:, :2], place + 0.5 + box[:, 2:]]) * stride
