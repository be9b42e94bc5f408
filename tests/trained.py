"""Real models' recorded outputs, recast as other exporters would have written them."""

from functools import lru_cache

import numpy as np

from tests import recorded
from tests.synthetic import V5_ANCHORS

STRIDES = (8, 16, 32)


def heads(folder, classes=slice(None)):
    """Returns each level's roles as (image, channel, row, column)."""
    tensors = recorded.real_values(recorded.named(folder))
    if folder.startswith("yolox"):
        roles = [(x[:, :4], x[:, 4:5], x[:, 5:][:, classes]) for x in tensors]
        return [dict(zip(("box", "objectness", "classes"), each)) for each in roles]
    step = len(tensors) // 3
    return [
        {"box": box, "classes": scores[:, classes]}
        for box, scores in zip(tensors[::step], tensors[1::step])
    ]


def as_logits(levels):
    def logit(p):
        return np.log(p.clip(1e-5, 0.9999) / (1 - p.clip(1e-5, 0.9999)))

    return [
        {role: x if role == "box" else logit(x) for role, x in level.items()}
        for level in levels
    ]


def as_distances(levels):
    """Does the DFL, as some exporters do in the graph."""

    def mean(box):
        weights = np.exp(box.reshape(1, 4, 16, *box.shape[2:]))
        return np.einsum("nsbhw,b->nshw", weights, np.arange(16)) / weights.sum(axis=2)

    return [{**level, "box": mean(level["box"])} for level in levels]


def decoded(levels, coding="xywh"):
    """Takes heads of distances, or YOLOX's, from an input of 640x640 if normalised."""
    results = []
    for level, stride in zip(levels, STRIDES):
        box = level["box"]
        cell = np.indices(box.shape[2:])[::-1]
        if "objectness" in level:
            centre, size = box[:, :2] + cell, np.exp(box[:, 2:])
        else:
            centre = cell + 0.5 + (box[:, 2:] - box[:, :2]) / 2
            size = box[:, 2:] + box[:, :2]
        pair = (
            (centre, size) if "wh" in coding else (centre - size / 2, centre + size / 2)
        )
        unit = 640 if coding.endswith("n") else 1
        results.append({**level, "box": np.hstack(pair) * stride / unit})
    return results


def picked(levels):
    """Keeps each cell's best score and its class, as DeepStream-Yolo does."""
    return [
        {
            "box": level["box"],
            "classes": level["classes"].max(axis=1, keepdims=True),
            "class_id": level["classes"].argmax(axis=1)[:, None],
        }
        for level in levels
    ]


@lru_cache(maxsize=None)
def yolov5_stock():
    """Returns the sample's [1, 25200, 85]."""
    rows = []
    for head, stride, anchors in zip(
        recorded.real_values(recorded.SAMPLE), STRIDES, V5_ANCHORS
    ):
        p = head.reshape(3, 85, *head.shape[2:]).copy()
        p[:, :2] = (2 * p[:, :2] - 0.5 + np.indices(head.shape[2:])[::-1]) * stride
        p[:, 2:4] = (2 * p[:, 2:4]) ** 2 * np.array(anchors)[..., None, None]
        rows.append(p.transpose(0, 2, 3, 1).reshape(1, -1, 85))
    return np.hstack(rows)


def expected_rows(folder):
    rows = recorded.description(recorded.named(folder))["expected"]["detections"]
    return np.array(rows, np.float32)
