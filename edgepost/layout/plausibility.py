"""Tests a reading against the values: what cannot be, and what is merely unlikely.

The tests go by role and box coding, so a new family gets them for nothing.
"""

from __future__ import annotations

from typing import Iterator

import numpy as np

from edgepost.layout.activation import holds_pixels
from edgepost.layout.codings import MAX_FRACTION
from edgepost.layout.plan import activate
from edgepost.layout.trial import MAX_PROBABILITY, Trial
from edgepost.types import Array

# In most cells a score is far below this. A class score that objectness has yet to
# multiply is above it, and so is any value that is no score at all.
_BACKGROUND = 0.03
_PEAK_LOGIT = 5
_SMALLEST_INPUT = 32
_FEWEST_CELLS_TO_COMPARE = 32


def contradictions(trial: Trial) -> Iterator[str]:
    """Yields what rules the reading out."""
    if any(spec.dtype in ("int32", "int64") for spec in trial.specs("classes")):
        yield "the scores would be whole numbers"
    if trial.coding.decoded:
        yield from _against_decoded_boxes(trial)
    elif holds_pixels(trial, "box"):
        yield "the raw box values are as large as pixel coordinates"
    elif trial.coding.unit == "anchor":
        yield from _against_anchors(trial)
    elif _boxes_are_probabilities(trial):
        yield "the raw box values all lie within 0..1"
    elif trial.coding.curve == "mean" and _lacks_room_for_a_peak(trial):
        yield "the range is too narrow for one bin to stand out"
    if trial.has("score_sum") and (trial.extremes("score_sum") or (0, 0))[0] < -0.1:
        yield "the score sum would be negative"
    if "class_id" in trial.data and not _whole(trial, "class_id"):
        yield "the class numbers are not whole"
    if "keypoints" in trial.data:
        yield from _against_keypoints(trial)


def doubts(trial: Trial) -> Iterator[str]:
    """Yields what no trained model shows under the right reading."""
    if not trial.data:
        return
    if not trial.has("class_id"):
        score = trial.typical_best("classes")
        if trial.has("objectness"):
            score *= trial.typical_best("objectness")
        if score > _BACKGROUND:
            yield "most cells would hold an object"
    yield from _doubts_about_boxes(trial)
    yield from _doubts_about_last_column(trial)
    if trial.has("score_sum") and trial.typical_best("score_sum") > 4 * _BACKGROUND:
        yield "the score sum is high in most cells"
    if trial.has("angle") and _look_like_scores(trial, "angle").all():
        yield "the angles look like scores"
    if trial.has("keypoints"):
        count, values = trial.layout.keypoint_shape or (0, 0)
        if _look_like_scores(trial, "keypoints").reshape(count, values)[:, :2].any():
            yield "some keypoint coordinates look like scores"


def _against_decoded_boxes(trial: Trial) -> Iterator[str]:
    capacity = trial.capacity("box")
    if not trial.data and capacity and MAX_FRACTION < capacity[1] < 2 * _SMALLEST_INPUT:
        yield "the boxes' range suits neither pixels nor fractions of the input"
    boxes = _boxes_in_use(trial)
    sizes = boxes[2:] if trial.coding.centred else boxes[2:] - boxes[:2]
    if boxes.size and (sizes < 0).any(axis=0).mean() > 0.2:
        yield "many boxes would have a negative size"


def _against_anchors(trial: Trial) -> Iterator[str]:
    """All anchors of a level see the same picture, so their centres are spread alike.

    In a wrong split, one block's centres are another's class scores.
    """
    if not trial.data:
        return
    blocks = iter(trial.data["box"].blocks)
    for level in trial.layout.levels:
        values = np.array([next(blocks)[:2] for _ in level.anchors])
        centres = activate(values, level.box.activation)
        low, high = np.percentile(centres, [25, 75], axis=2)
        apart = (low.max(axis=0) - high.min(axis=0)).max() > 0.25
        if apart and values.shape[2] >= _FEWEST_CELLS_TO_COMPARE:
            yield (
                f"the data does not look like {len(level.anchors)} anchors; if the "
                "model has another number, pass them as anchors= or --anchors"
            )
    first = trial.layout.levels[0]
    if len(first.anchors) == 1 and first.box.activation != first.classes.activation:
        yield "raw boxes beside probabilities, with one box per cell, are YOLOX's"


def _against_keypoints(trial: Trial) -> Iterator[str]:
    layout = trial.layout
    if layout.keypoint_coding not in ("pixels", "normalised"):
        return
    confidences = (
        trial.seen("keypoints", slice(2, None, 3)) if _has_confidence(trial) else None
    )
    if confidences and not trial.within_unit("keypoints", confidences):
        yield "the keypoints' confidences lie outside 0..1"
    seen = trial.seen("keypoints")
    if (
        layout.keypoint_coding == "pixels"
        and trial.within_unit("keypoints", seen or (0, 0))
        and trial.seen("box")
    ):
        yield "the keypoints do not reach across the input"


def _has_confidence(trial: Trial) -> bool:
    return (trial.layout.keypoint_shape or (0, 0))[1] == 3


def _boxes_are_probabilities(trial: Trial) -> bool:
    capacity, seen = trial.capacity("box"), trial.seen("box")
    if capacity and max(map(abs, capacity)) <= MAX_PROBABILITY:
        return True
    return bool(seen and trial.within_unit("box", seen) and _dense(trial))


def _lacks_room_for_a_peak(trial: Trial) -> bool:
    capacity = trial.capacity("box")
    return not trial.data and capacity is not None and capacity[1] < _PEAK_LOGIT


def _doubts_about_boxes(trial: Trial) -> Iterator[str]:
    coding, typical = trial.coding, trial.data["box"].typical
    if coding.curve == "mean":
        left, top, right, bottom = typical.mean(axis=1).reshape(4, -1)
        if max(np.abs(left - right).max(), np.abs(top - bottom).max()) > 1.5:
            yield "the bins of opposite sides are not alike"
    elif coding.curve == "exp":
        if _dense(trial) and np.abs(np.median(typical[:2], 1) - 0.5).max() > 0.35:
            yield "the centres are not spread around the middle of their cells"
        activation = trial.layout.levels[0].classes.activation
        if np.median(activate(trial.data["classes"].typical, activation).sum(0)) > 3:
            yield "most cells would be of several classes, as when they hold anchors"
    elif coding.unit == "stride" and (typical < 0).mean() > 0.1:
        yield "many distances are negative"
    elif coding.decoded:
        boxes = _boxes_in_use(trial)
        if coding.centred and boxes.size and (boxes[2:] > boxes[:2]).mean() > 0.9:
            yield "the centres and sizes look like corners"
        if coding.unit == "pixel" and _dense(trial) and boxes.max() < _SMALLEST_INPUT:
            yield "the boxes do not reach across the input"


def _doubts_about_last_column(trial: Trial) -> Iterator[str]:
    """Tells class numbers 0 and 1 from a score, in rows of six."""
    spec = trial.specs("classes")[0]
    if not trial.coding.decoded or spec.channels != 6 or spec.quantized:
        return
    role = next(r for r in ("class_id", "angle", "classes") if trial.has(r))
    # With one class, YOLOv5 may score it 1 in every row.
    all_ones = trial.data[role].low[-1] == trial.data[role].high[-1] == 1
    if role == "class_id" and all_ones and not trial.layout.end2end:
        yield "every row would be of class 1"
    if role != "class_id" and not all_ones and _whole(trial, role):
        yield "the last column holds only whole numbers"


def _boxes_in_use(trial: Trial) -> Array:
    boxes = trial.data["box"].blocks[0] if trial.data else np.empty((4, 0))
    in_use: Array = boxes[:, boxes.any(axis=0)]
    return in_use


def _dense(trial: Trial) -> bool:
    """Tells a network's raw boxes from rows that are mostly blank."""
    return bool(trial.data["box"].typical.any(axis=0).mean() > 0.5)


def _whole(trial: Trial, role: str) -> bool:
    column = trial.data[role].blocks[0][-1]
    spec = trial.specs(role)[0]
    slack = trial.step(role) if spec.quantized else 0
    return bool(np.abs(column - column.round()).max() <= slack and column.min() >= -1)


def _look_like_scores(trial: Trial, role: str) -> Array:
    """Tells for each channel whether it is a probability that is mostly off."""
    data, step = trial.data[role], trial.step(role)
    off = np.median(data.typical, axis=1) < _BACKGROUND
    verdicts: Array = off & (data.low >= -step) & (data.high <= MAX_PROBABILITY + step)
    return verdicts & _dense(trial)
