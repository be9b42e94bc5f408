"""COCO's conventions for category ids, masks and results."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from edgepost.detections import Detections
from edgepost.layout.names import default_names
from edgepost.masks import MaskLogits
from edgepost.types import Array, Size, Window

_UNUSED_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_COCO_IDS = tuple(each for each in range(1, 91) if each not in _UNUSED_IDS)


def category_ids(names: Sequence[str]) -> Sequence[int]:
    """Returns each class's id: COCO's own for its classes, or else counted from 1."""
    coco = default_names(len(_COCO_IDS))
    # Label files differ in a few spellings, such as "motorbike" and "sofa".
    alike = sum(name.casefold() == known for name, known in zip(names, coco))
    is_coco = len(names) == len(coco) and alike > len(coco) // 2
    return _COCO_IDS if is_coco else range(1, len(names) + 1)


def result_rows(
    found: Detections, image_id: int | str, categories: Sequence[int]
) -> list[dict[str, Any]]:
    """Returns one picture's part of a results file."""
    boxes = found.xyxy.astype(float)
    boxes[:, 2:] -= boxes[:, :2]
    rows = [
        {
            "image_id": image_id,
            "category_id": categories[class_id],
            "bbox": box,
            "score": score,
        }
        for class_id, box, score in zip(
            found.class_id.tolist(),
            boxes.round(3).tolist(),
            found.confidence.astype(float).round(5).tolist(),
        )
    ]
    if found.keypoints is not None:
        for row, points in zip(rows, found.keypoints.astype(float).round(3)):
            row["keypoints"] = points.ravel().tolist()
    if masks := found.mask_logits:
        for row, segmentation in zip(rows, segmentations(masks)):
            row["segmentation"] = segmentation
    return rows


def segmentations(masks: MaskLogits) -> Iterator[dict[str, Any]]:
    """Yields each mask as uncompressed run lengths."""
    for window, patch in masks.patches():
        counts = _run_lengths(patch, window, masks.size)
        yield {"size": list(masks.size), "counts": counts}


def _run_lengths(patch: Array, window: Window, size: Size) -> list[int]:
    """Counts runs of outside and inside in turn, down each column of the picture."""
    height, width = size
    columns = np.zeros((patch.shape[1], height), bool)
    columns[:, window[0]] = patch.T
    changes = np.flatnonzero(np.diff(columns.ravel(), prepend=False, append=False))
    ends = changes + window[1].start * height
    lengths = np.diff(ends[ends < height * width], prepend=0, append=height * width)
    return [*lengths.tolist()]
