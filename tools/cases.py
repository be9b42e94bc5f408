"""What tools/benchmark.py times."""

from __future__ import annotations

from dataclasses import dataclass, replace

from workloads import Workload

_MOST_FRAMES_OF_MANY_CLASSES = 16
_MOST_FLOODED_FRAMES = 2


@dataclass(frozen=True)
class Case:
    """A model's outputs, and what is changed about them."""

    title: str
    model: str
    size: int | None = None
    dtype: str | None = None
    order: str | None = None
    classes: int | None = None
    batch: int = 1
    scene: str | None = None
    conf: float = 0.25

    def but(self, words: str, **changes: object) -> Case:
        return replace(self, title=f"{self.title}, {words}", **changes)

    def made_from(self, work: Workload) -> Workload:
        """Returns the tensors in the model's own memory order, which peers read."""
        if self.dtype:
            work = work.typed(self.dtype)
        if self.classes:
            few = self.classes < len(work.layout.names)
            work = work if few else work.first(_MOST_FRAMES_OF_MANY_CLASSES)
            work = work.with_classes(self.classes)
        if self.scene == "empty":
            work = work.emptied()
        elif self.scene:
            flooded = work.first(_MOST_FLOODED_FRAMES)
            return flooded.flooded(jammed=self.scene == "jammed")
        return (work.batched(self.batch) if self.batch > 1 else work).beyond_caches()


def _variations(case: Case) -> list[Case]:
    return [
        case,
        case.but("conf 0.05", conf=0.05),
        case.but("conf 0.001", conf=0.001),
        *(case.but(scene, scene=scene) for scene in ("empty", "flooded", "jammed")),
        *(case.but(order, order=order) for order in ("NHWC", "NC1HWC2", "CHW32")),
        *(case.but(dtype, dtype=dtype) for dtype in ("uint8", "float16", "float32")),
        case.but("1 class", classes=1),
        case.but("1,000 classes", classes=1000),
        case.but("batch 32", batch=32),
    ]


def _at_both_thresholds(*cases: Case) -> list[Case]:
    return [
        each for case in cases for each in (case, case.but("conf 0.001", conf=1e-3))
    ]


_V5 = Case("YOLOv5n", "yolov5n-heads-int8", 640)
CASES = [
    *_variations(_V5),
    _V5.but("320", size=320),
    _V5.but("1280", size=1280),
    *_variations(Case("YOLOv8n", "yolov8n-heads", dtype="int8")),
    *_at_both_thresholds(
        Case("YOLOv5n stock", "yolov5n-stock"),
        Case("YOLOv8n stock", "yolov8n-stock"),
        Case("YOLO26n", "yolo26n-heads", dtype="int8"),
        Case("YOLO26n stock", "yolo26n-stock"),
        Case("YOLOX-nano", "yolox-nano-int8"),
        Case("YOLOv8n-pose", "yolov8n-pose-heads", dtype="int8"),
        Case("YOLO26n-obb", "yolo26n-obb-heads", dtype="int8"),
        Case("YOLOv8n-seg", "yolov8n-seg-heads", dtype="int8"),
    ),
    Case("YOLOv8n-seg, NC1HWC2", "yolov8n-seg-heads", dtype="int8", order="NC1HWC2"),
    Case("YOLOv8n-seg stock", "yolov8n-seg-stock"),
]
