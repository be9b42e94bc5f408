"""Layouts with no trained sample, against Ultralytics' decoder on random weights."""

import numpy as np
import pytest

from edgepost import Postprocessor, infer_layout
from tests import oracle, recorded
from tests.forms import HEAD_FORMS, as_specs, store

FIXTURES = sorted((recorded.DATA / "untrained").glob("*.npz"))
ROLES = {"obb": "angle", "pose": "keypoints", "seg": "coefficients"}
each_fixture = pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)


def check(backend, path, layout, outputs):
    fixture = np.load(path)
    rows = fixture["detections"].astype(float)
    if path.stem.endswith("obb"):
        rows[:, :4] = np.transpose(oracle.corners(*rows[:, :4].T))
    if path.stem == "yolo11-pose":  # its keypoints have no confidence
        points = rows[:, 6:].reshape(len(rows), -1, 2)
        points = np.pad(points, [(0, 0), (0, 0), (0, 1)], constant_values=1)
        rows = np.hstack([rows[:, :6], points.reshape(len(rows), -1)])
    # Ultralytics' rotated NMS is the fast kind.
    nms = "fast" if path.stem.endswith("obb") else "exact"
    (found,) = Postprocessor(layout, backend, nms=nms)(outputs)
    assert len(found) == len(rows)
    # Half-precision logits tie, and PyTorch's top-k orders ties as it likes.
    gaps = np.abs(oracle.unturned(found)[:, None] - rows[:, :4]).sum(axis=2)
    order = (gaps + (found.class_id[:, None] != rows[:, 5])).argmin(axis=1)
    oracle.assert_matches(found, rows[order])
    if "masks" in fixture:
        masks = np.unpackbits(fixture["masks"], axis=-1)[order]
        assert (found.mask != masks).sum() < masks.sum() / 1000


@each_fixture
@pytest.mark.parametrize("form", HEAD_FORMS)
def test_raw_heads(backend, path, form):
    fixture = np.load(path)
    roles = {"box": "box", "classes": "classes"}
    if "extras0" in fixture:
        roles[ROLES[path.stem.split("-")[1]]] = "extras"
    levels = [
        {role: fixture[f"{key}{level}"] for role, key in roles.items()}
        for level in range(len(fixture["strides"]))
    ]
    if form == "split" and "one-class" in path.stem:
        for level in levels:
            level["classes"] = level["sum"] = oracle.sigmoid(
                level["classes"] * np.ones(1)
            )
    stored = store(levels, form, prototypes=fixture.get("prototypes"))
    metadata = {
        "description": f"Ultralytics {path.stem} model",
        "names": list("abc"[: levels[0]["classes"].shape[1]]),
        "task": {"angle": "obb", "keypoints": "pose", "coefficients": "segment"}.get(
            list(roles)[-1], "detect"
        ),
        "end2end": path.stem.startswith(("yolov10", "yolo26")),
        "kpt_shape": fixture.get("keypoint_shape"),
    }
    layout = infer_layout(
        stored.specs, fixture["size"], stored.outputs, metadata=metadata
    )
    check(backend, path, layout, stored.outputs)


@each_fixture
def test_stock_tensors_need_no_metadata(backend, path):
    fixture = np.load(path)
    outputs = [fixture[key] for key in ("stock", "prototypes") if key in fixture]
    layout = infer_layout(as_specs(outputs), fixture["size"], outputs)
    check(backend, path, layout, outputs)
