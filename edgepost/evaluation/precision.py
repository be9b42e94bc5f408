"""Average precision, by faster-coco-eval.

A class's does not depend on any other. The evaluator wants a dict for each detection,
so it is given one class at a time.
"""

from __future__ import annotations

from typing import Any, Dict, NamedTuple, Sequence

import numpy as np

from edgepost.errors import BackendError

try:
    from faster_coco_eval import COCO, COCOeval_faster, mask
except ImportError as error:
    raise BackendError(
        f"Nothing can be scored: {error}. Install the eval extra, or run: "
        "pip install faster-coco-eval"
    ) from error

Row = Dict[str, Any]

_COCO_KEYPOINTS = 17


class Precision(NamedTuple):
    """Average precision over the overlaps from 0.5 to 0.95, and at 0.5."""

    map50_95: float
    map50: float


def average_precision(
    iou_type: str,
    truths: list[Row],
    found: list[Row],
    sizes: Sequence[Sequence[int]],
    sigmas: Sequence[float] | None = None,
) -> Precision | None:
    """Scores one class, unless it has nothing to find.

    Args:
        iou_type: "bbox", "segm" or "keypoints".
        truths: COCO annotations, which are given their ids here.
        found: COCO results, likewise. All of them count.
        sizes: Each picture's height and width; `image_id` is an index into it.
        sigmas: Each keypoint's tolerance; by default COCO's, or 1 over their number.
    """
    if iou_type == "keypoints" and sigmas is None:
        count = len(truths[0]["keypoints"]) // 3
        sigmas = None if count == _COCO_KEYPOINTS else [1 / count] * count
    used = sorted({row["image_id"] for rows in (truths, found) for row in rows})
    images = [{"id": i, "height": sizes[i][0], "width": sizes[i][1]} for i in used]
    evaluator = COCOeval_faster(
        _indexed(images, truths),
        _indexed(images, found),
        iou_type,
        kpt_oks_sigmas=sigmas and [*sigmas],
    )
    settings = evaluator.params
    settings.maxDets = [len(found) + 1]
    settings.areaRng, settings.areaRngLbl = [[0, np.inf]], ["all"]
    evaluator.evaluate()
    evaluator.accumulate()
    curves = np.asarray(evaluator.eval["precision"])  # by overlap first
    if curves.min() < 0:
        return None
    return Precision(float(curves.mean()), float(curves[0].mean()))


def compressed(run_lengths: Row) -> Row:
    """Returns a mask in COCO's compact form."""
    return dict(mask.frPyObjects([run_lengths], *run_lengths["size"])[0])


def _indexed(images: list[Row], rows: list[Row]) -> Any:
    for number, row in enumerate(rows, 1):  # an id of 0 would mean "not matched"
        row["id"], row["category_id"] = number, 1
    return COCO({"images": images, "annotations": rows, "categories": [{"id": 1}]})
