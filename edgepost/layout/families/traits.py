"""What a family's name tells that its tensors do not."""

from __future__ import annotations

from typing import NamedTuple

from edgepost.layout.model import Feed


class Family(NamedTuple):
    """`end2end`: its raw heads are one-to-one. `keypoints`: their raw coding."""

    feed: Feed = Feed()
    end2end: bool = False
    keypoints: str = "half_offsets"


FAMILIES = {
    "yolov5": Family(),
    "yolov6": Family(),
    "yolov7": Family(),
    "yolox": Family(feed=Feed(255, "bgr", "after")),
    "yolov8": Family(),
    "yolov9": Family(),
    "yolo11": Family(),
    "yolov10": Family(end2end=True),
    "yolo26": Family(end2end=True, keypoints="offsets"),
}

ANCHORED = ("yolov5", "yolov7")
ANCHOR_FREE = ("yolov8", "yolov9", "yolo11", "yolov6", "yolov10", "yolo26")
