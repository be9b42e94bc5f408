"""Tests a reading against the values: what cannot be, and what is merely unlikely.

The tests go by role and box coding, so a new family gets them for nothing.
"""

from __future__ import annotations

from typing import Iterator

import numpy as np

from edgepost.layout.activation import BACKGROUND_LOGIT, holds_pixels
from edgepost.layout.codings import MAX_FRACTION
from edgepost.layout.plan import activate
from edgepost.layout.trial import MAX_PROBABILITY, Trial
from edgepost.types import Array

# In most cells a score is far below this. A class score that objectness has yet to
# multiply is above it, and so is any value that is no score at all.
_BACKGROUND = 0.1
_OBJECT = 0.25
_FEWEST_BOXES_TO_COMPARE = 8
_PEAK_LOGIT = 5
_SMALLEST_INPUT = 32
_FEWEST_CELLS_TO_COMPARE = 32

# It helps to choose between readings, and is no reason to refuse the only one.
SLIGHT_DOUBT = "the background scores are high"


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
    else:
        yield from _against_raw_boxes(trial)
    # A symmetric range reaches down to -1.
    if trial.has("score_sum") and (trial.extremes("score_sum") or (0, 0))[0] < -2:
        yield "the score sum would be negative"
    if "class_id" in trial.data and not _whole(trial, "class_id"):
        yield "the class numbers are not whole"
    if trial.layout.keypoint_coding in ("pixels", "normalised"):
        confidences = trial.seen_confidences()
        if confidences and not trial.within_unit("keypoints", confidences):
            yield "the keypoints' confidences lie outside 0..1"


def doubts(trial: Trial) -> Iterator[str]:
    """Yields what no trained model shows under the right reading."""
    if not trial.data:
        return
    if not trial.has("class_id"):
        yield from _doubts_about_scores(trial)
    if trial.coding.decoded:
        yield from _doubts_about_decoded_boxes(trial)
        yield from _doubts_about_last_column(trial)
    elif trial.coding.unit == "anchor":
        yield from _doubts_about_anchors(trial)
    else:
        yield from _doubts_about_raw_boxes(trial)
    if trial.has("angle"):
        logits = np.median(trial.data["angle"].typical) < BACKGROUND_LOGIT
        if logits or _look_like_scores(trial, "angle").all():
            yield "the angles look like scores"
    if trial.layout.keypoint_shape:
        verdicts = _look_like_scores(trial, "keypoints")
        if verdicts.reshape(trial.layout.keypoint_shape)[:, :2].any():
            yield "some keypoint coordinates look like scores"
        if trial.layout.keypoint_coding == "pixels" and _huddled(trial, "keypoints"):
            yield "the keypoints do not reach across the input"


def _against_decoded_boxes(trial: Trial) -> Iterator[str]:
    capacity = trial.capacity("box")
    if not trial.data and capacity and MAX_FRACTION < capacity[1] < 2 * _SMALLEST_INPUT:
        yield "the boxes' range suits neither pixels nor fractions of the input"
    boxes = _boxes_in_use(trial)
    sizes = boxes[2:] if trial.coding.centred else boxes[2:] - boxes[:2]
    if boxes.size and (sizes < 0).any(axis=0).mean() > 0.2:
        yield "many boxes would have a negative size"
    beyond_fractions = (trial.seen("box") or (0, 0))[1] > MAX_FRACTION
    if beyond_fractions and _dense(trial) and _huddled(trial, "box"):
        yield "the boxes do not reach across the input"


def _against_raw_boxes(trial: Trial) -> Iterator[str]:
    capacity, seen = trial.capacity("box"), trial.seen("box")
    if trial.is_narrow("box") or (
        seen and trial.within_unit("box", seen) and _dense(trial)
    ):
        yield "the raw box values all lie within 0..1"
    has_bins = trial.coding.curve == "mean"
    if has_bins and not seen and capacity and capacity[1] < _PEAK_LOGIT:
        yield "the range is too narrow for one bin to stand out"
    has_own_range = trial.specs("box") != trial.specs("classes")
    if has_own_range and not seen and capacity and capacity[0] < -2 * capacity[1]:
        yield "the boxes' range is mostly negative, as that of class logits is"


def _against_anchors(trial: Trial) -> Iterator[str]:
    """All anchors of a level see the same picture, so their centres are spread alike.

    In a wrong split, one block's centres are another's class scores.
    """
    first = trial.layout.levels[0]
    for centres in _centres_by_anchor(trial):
        low, high = np.percentile(activate(centres, first.box.activation), [25, 75], 2)
        if (low.max(axis=0) - high.min(axis=0)).max() > 0.25:
            yield (
                f"the data does not look like {len(centres)} anchors; if the model "
                "has another number, pass them as anchors="
            )
    if len(first.anchors) == 1 and first.box.activation != first.classes.activation:
        yield "raw boxes beside probabilities, with one box per cell, are YOLOX's"


def _doubts_about_scores(trial: Trial) -> Iterator[str]:
    score = trial.typical_best("classes")
    if trial.has("objectness"):
        score *= trial.typical_best("objectness")
    if score > _BACKGROUND:
        yield "most cells would hold an object" if score > _OBJECT else SLIGHT_DOUBT
    if trial.has("score_sum") and trial.typical_best("score_sum") > _OBJECT:
        yield "the score sum is high in most cells"


def _doubts_about_anchors(trial: Trial) -> Iterator[str]:
    for centres in _centres_by_anchor(trial)[:1]:
        off = (np.median(centres, 2) < _BACKGROUND) & (centres.min(axis=2) >= 0)
        if off[-1].all() and np.median(centres[0]) > _BACKGROUND:
            yield "the last anchor's centres look like scores"


def _doubts_about_raw_boxes(trial: Trial) -> Iterator[str]:
    curve, typical = trial.coding.curve, trial.data["box"].typical
    if _look_like_scores(trial, "box").any():
        yield "some box values look like scores"
    if _rises_down_the_image(trial.data["box"].blocks[0].real(1)):
        yield "the raw box values look like coordinates"
    if curve == "mean":
        left, top, right, bottom = typical.mean(axis=1).reshape(4, -1)
        if max(np.abs(left - right).max(), np.abs(top - bottom).max()) > 1.5:
            yield "the bins of opposite sides are not alike"
    elif curve == "exp":
        if _dense(trial) and np.abs(np.median(typical[:2], 1) - 0.5).max() > 0.35:
            yield "the centres are not spread around the middle of their cells"
        activation = trial.layout.levels[0].classes.activation
        if np.median(activate(trial.data["classes"].typical, activation).sum(0)) > 3:
            yield "most cells would be of several classes, as when they hold anchors"
    elif (typical < 0).mean() > 0.1:
        yield "many distances are negative"


def _doubts_about_decoded_boxes(trial: Trial) -> Iterator[str]:
    boxes = _boxes_in_use(trial)
    enough = boxes.shape[1] >= _FEWEST_BOXES_TO_COMPARE
    if trial.coding.centred and enough and (boxes[2:] > boxes[:2]).mean() > 0.9:
        yield "the centres and sizes look like corners"


def _doubts_about_last_column(trial: Trial) -> Iterator[str]:
    """Tells class numbers from a score or an angle, in rows of six."""
    width = sum(len(values.low) for values in trial.data.values())
    role = next(r for r in ("class_id", "angle", "classes") if trial.has(r))
    if width != 6 or trial.specs(role)[0].quantized:
        return
    # With one class, YOLOv5 may score it 1 in every row.
    all_ones = trial.data[role].low[-1] == trial.data[role].high[-1] == 1
    if role == "class_id" and all_ones and not trial.layout.end2end:
        yield "every row would be of class 1"
    if role != "class_id" and not all_ones and _whole(trial, role):
        yield "the last column holds only whole numbers"


def _centres_by_anchor(trial: Trial) -> list[Array]:
    """Returns (anchor, x or y, cell) for each level that has cells enough."""
    if not trial.data:
        return []
    blocks = iter(trial.data["box"].blocks)
    levels = [
        [next(blocks).real(slice(2)) for _ in lv.anchors] for lv in trial.layout.levels
    ]
    return [np.array(x) for x in levels if x[0].shape[1] >= _FEWEST_CELLS_TO_COMPARE]


def _boxes_in_use(trial: Trial) -> Array:
    boxes = trial.data["box"].blocks[0].real() if trial.data else np.empty((4, 0))
    in_use: Array = boxes[:, boxes.any(axis=0)]
    return in_use


def _dense(trial: Trial) -> bool:
    """Tells a network's own boxes from rows that are mostly blank."""
    return bool(trial.data["box"].typical.any(axis=0).mean() > 0.5)


def _huddled(trial: Trial, role: str) -> bool:
    return bool(0 < trial.data[role].high.max() < _SMALLEST_INPUT)


def _rises_down_the_image(values: Array) -> bool:
    finest = values[: len(values) * 2 // 3]  # in a flat tensor too
    if len(finest) < _FEWEST_CELLS_TO_COMPARE or finest.min() == finest.max():
        return False
    return bool(np.corrcoef(finest, np.arange(len(finest)))[0, 1] > 0.9)


def _whole(trial: Trial, role: str) -> bool:
    column = trial.data[role].blocks[0].real(-1)
    slack = trial.step(role) if trial.specs(role)[0].quantized else 0
    return bool(np.abs(column - column.round()).max() <= slack and column.min() >= -1)


def _look_like_scores(trial: Trial, role: str) -> Array:
    """Tells for each channel whether it is a probability that is mostly off."""
    data, step = trial.data[role], trial.step(role)
    off = np.median(data.typical, axis=1) < _BACKGROUND
    verdicts: Array = off & (data.low >= -step) & (data.high <= MAX_PROBABILITY + step)
    return verdicts & _dense(trial)
