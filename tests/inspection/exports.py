"""A layout and outputs of every kind that the views must show."""

import warnings
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from edgepost import infer_layout
from edgepost.sources.recordings import read_recording
from tests import recorded, synthetic, trained
from tests.forms import MAP_ORDERS, as_specs, store

SIZE = (640, 640)
BUS = trained.expected_rows("yolov8n")


def collapsed():
    layout, _ = recorded.load(recorded.named("yolov8n-stock-normalized"))
    recording = read_recording(recorded.COLLAPSED)
    tensors = (recording.specs[0].with_axes("ncp"),)
    return replace(layout, tensors=tensors, box_coding="xywh"), recording.outputs


def inferred(*outputs, size=SIZE, **options):
    outputs = [np.ascontiguousarray(output) for output in outputs]
    return infer_layout(as_specs(outputs), size, outputs, **options), outputs


def _anchored(order, dtype):
    batch = 1 if order == "apc" else 2
    export = synthetic.random_export(order=order, dtype=dtype, logits=True, batch=batch)
    return export.layout(), export.outputs


def _yolov8(form, order, dtype):
    stored = store(trained.heads("yolov8n"), form, order, dtype)
    return infer_layout(stored.specs, SIZE, stored.outputs), stored.outputs


def _beside_raw_heads():
    heads = [np.zeros((1, 3, n, n, 85), "f4") for n in (80, 40, 20)]
    return inferred(trained.yolov5_stock(), *heads)


def _plugin():
    rows = np.tile(BUS, (1, 20, 1))
    rows[:, 5:, 4] = 0.99
    classes = rows[..., 5].astype("i4")
    return inferred(np.int32([[5]]), rows[..., :4], rows[..., 4], classes)


def _end_to_end(size):
    return inferred(np.pad(BUS, [(0, 300 - len(BUS)), (0, 0)])[None], size=size)


def _untrained_stock(name):
    fixture = np.load(recorded.DATA / "untrained" / f"{name}.npz")
    outputs = [fixture[key] for key in ("stock", "prototypes") if key in fixture]
    return inferred(*outputs, size=fixture["size"])


def _untrained_heads(name, role, **options):
    fixture = np.load(recorded.DATA / "untrained" / f"{name}.npz")
    keys = {"box": "box", "classes": "classes", role: "extras"}
    levels = [
        {k: fixture[f"{v}{level}"] for k, v in keys.items()} for level in range(3)
    ]
    outputs = store(levels).outputs
    return inferred(*outputs, size=fixture["size"], family="yolov8", **options)


_MAKERS = {
    **{
        f"{name} stock": partial(_untrained_stock, name)
        for name in ("yolo11-seg", "yolo26-pose", "yolov8-obb", "yolov8-p6")
    },
    "raw angles": partial(_untrained_heads, "yolov8-obb", "angle", task="obb"),
    "raw keypoints": partial(_untrained_heads, "yolov8-pose", "keypoints", task="pose"),
    "raw places": partial(_untrained_heads, "yolo11-pose", "keypoints", task="pose"),
    **{recorded.label(x): partial(recorded.load, x) for x in recorded.DECODABLE},
    **{
        f"anchored {order} {dtype}": partial(_anchored, order, dtype)
        for order in synthetic.ORDERS
        for dtype in ("uint8", "float16")
    },
    **{f"v8 {x}": partial(_yolov8, "fused", x, "int8") for x in MAP_ORDERS},
    **{f"v8 {x}": partial(_yolov8, x, "nchw", "float32") for x in ("rows", "columns")},
    "v5 stock": _beside_raw_heads,
    "end to end": partial(_end_to_end, SIZE),
    "end to end, no size": partial(_end_to_end, None),
    "plugin": _plugin,
}
EVERY_KIND = list(_MAKERS)


@lru_cache(maxsize=None)
def export(kind):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The keypoint confidences")
        return _MAKERS[kind]()
