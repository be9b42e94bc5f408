"""What can be scored: boxes, masks and keypoints, each as COCO's rows."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from edgepost.coco import segmentations
from edgepost.detections import Detections
from edgepost.evaluation.dataset import Dataset, Truth
from edgepost.evaluation.precision import Row, compressed
from edgepost.layout.model import Layout
from edgepost.types import Array, Size

# The share of its box that a person's mask fills, on average in COCO.
_AREA_PER_BOX = 0.53
# Numbers of up to seven characters, of which the last is from 0 to O.
_COMPRESSED = re.compile(r"(?:[P-o]{0,6}[0-O])+")


class Boxes:
    """Upright boxes. The other measures differ from it where they say so.

    Attributes:
        name: Its word in a report.
        iou_type: The evaluator's word for it.
        limit: COCO's most detections of a class that count in a picture.
    """

    name, iou_type, limit = "boxes", "bbox", 100

    def shapes(self, found: Detections, kept: Array, contested: Array) -> Array:
        """Returns what must be remembered of the detections at `kept`.

        Those that are not `contested` have no object of their class to overlap.
        """
        boxes = found.xyxy[kept]
        boxes[:, 2:] -= boxes[:, :2]
        return boxes

    def of_shape(self, shape: Any, size: Size) -> tuple[str, Any]:
        """Returns the key and the value for a detection's row."""
        return self.iou_type, shape

    def of_truth(self, truth: Truth, scale: Array, size: Size) -> Row:
        """Returns an object's row; `scale` turns its x and y into pixels."""
        box = (np.reshape(truth.box, (2, 2)) * scale).ravel().tolist()
        return {"bbox": box, "area": box[2] * box[3], "iscrowd": int(truth.crowd)}

    def is_crowded(self, dataset: Dataset) -> bool:
        """Tells whether COCO's limit would keep even a perfect model from 1."""
        return any(
            max(Counter(t.category for t in truths if not t.crowd).values(), default=0)
            > self.limit
            for truths in (picture.truths for picture in dataset.pictures)
        )


class Masks(Boxes):
    """Instance masks, in the picture's pixels."""

    name, iou_type = "masks", "segm"

    def shapes(self, found: Detections, kept: Array, contested: Array) -> Array:
        shapes = np.full(len(kept), None, object)
        if logits := found.mask_logits:
            chosen = kept[contested].tolist()
            needed = replace(
                logits,
                crops=[logits.crops[index] for index in chosen],
                bounds=[logits.bounds[index] for index in chosen],
                boxes=[logits.boxes[index] for index in chosen],
            )
            for place, runs in zip(np.flatnonzero(contested), segmentations(needed)):
                shapes[place] = compressed(runs)["counts"]
        return shapes

    def of_shape(self, shape: Any, size: Size) -> tuple[str, Any]:
        return "segmentation", {"size": size, "counts": shape} if shape else _NO_MASK

    def of_truth(self, truth: Truth, scale: Array, size: Size) -> Row:
        row = super().of_truth(truth, scale, size)
        outline: Any = truth.outline
        if outline is None:  # a crowd may have only a box
            x, y, width, height = truth.box
            corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
            outline = [corners * (width, height) + (x, y)]
        if isinstance(outline, list):
            # Tracing a stray point far outside would take gigabytes.
            far = 2 * max(size)
            outline = [(p * scale).clip(-far, far).ravel().tolist() for p in outline]
        return {**row, "segmentation": outline}


class Keypoints(Boxes):
    """Keypoints, which overlap by object keypoint similarity."""

    name, iou_type, limit = "keypoints", "keypoints", 20

    def __init__(self, count: int) -> None:
        self._count = count

    def shapes(self, found: Detections, kept: Array, contested: Array) -> Array:
        if found.keypoints is None:
            return np.zeros((0, 3 * self._count), np.float32)
        return found.keypoints[kept].reshape(-1, 3 * self._count)

    def of_truth(self, truth: Truth, scale: Array, size: Size) -> Row:
        row = super().of_truth(truth, scale, size)
        points = np.zeros((self._count, 3))
        if truth.keypoints is not None:
            points = truth.keypoints * [*scale, 1]
        return {
            **row,
            "area": truth.area or row["area"] * _AREA_PER_BOX,
            "keypoints": points.ravel().tolist(),
            "num_keypoints": int((points[:, 2] > 0).sum()),
        }


_NO_MASK = compressed({"size": [1, 1], "counts": [1]})


def choose_measures(
    layout: Layout, dataset: Dataset, categories: Sequence[int]
) -> tuple[list[Boxes], list[str]]:
    """Returns what both the model and the data set have, and a note on what is not."""
    scored = set(categories)
    pairs = [
        (truth, picture.size)
        for picture in dataset.pictures
        for truth in picture.truths
        if truth.category in scored
    ]
    if layout.task == "obb":
        return [Boxes()], [
            "Only the upright boxes around the rotated ones were scored, and not their "
            "angles. This is not the mAP of DOTA or Ultralytics."
        ]
    if layout.task == "segment":
        if lacking := sum(not _has_mask(truth, size) for truth, size in pairs):
            return [Boxes()], [
                f"Only boxes were scored: {lacking} of the {len(pairs)} objects have "
                "no usable mask."
            ]
        return [Boxes(), Masks()], []
    if layout.keypoint_shape:
        count = layout.keypoint_shape[0]
        points = [truth.keypoints for truth, _ in pairs if truth.keypoints is not None]
        fits = all(len(each) == count for each in points)
        if not (fits and any(each[:, 2].any() for each in points)):
            return [Boxes()], [
                f"Only boxes were scored: the objects do not have {count} keypoints."
            ]
        return [Boxes(), Keypoints(count)], []
    return [Boxes()], []


def _has_mask(truth: Truth, size: Size | None) -> bool:
    if not isinstance(truth.outline, dict):
        return truth.crowd or truth.outline is not None
    counts = truth.outline.get("counts")
    if size is None or truth.outline.get("size") != [*size]:
        return False
    if isinstance(counts, list):
        are_runs = all(isinstance(run, int) and run >= 0 for run in counts)
        return are_runs and sum(counts) == size[0] * size[1]
    return isinstance(counts, str) and bool(_COMPRESSED.fullmatch(counts))
