"""Masks, keypoints and rotated boxes through the command."""

import json

import cv2
import numpy as np
import pytest

from edgepost import Postprocessor
from edgepost.detections import rotated_corners
from edgepost.letterbox import PADDING_GREY
from edgepost.sources.recordings import read_recording
from tests import recorded
from tests.helpers import loadable


def replay(edgepost, folder):
    """Returns the JSON, the library's result, and where the picture was drawn on."""
    path = recorded.named(folder)
    line = json.loads(edgepost(f"run {path} --jsonl - --save out").out)
    layout, outputs = recorded.load(path)
    letterboxes = [read_recording(path).letterbox]
    (found,) = Postprocessor(layout)(outputs, letterboxes=letterboxes)
    picture = cv2.imread(f"out/{path.stem}.jpg").astype(int)
    return line["detections"], found, np.abs(picture - PADDING_GREY).max(axis=2) > 15


def test_masks_are_polygons_and_are_tinted(edgepost):
    detections, found, drawn = replay(edgepost, "yolov8n-seg")
    assert len(detections) == 4
    for detection, mask in zip(detections, found.mask):
        filled = np.zeros(mask.shape, np.uint8)
        cv2.fillPoly(filled, [np.int32(each) for each in detection["polygons"]], 1)
        assert filled[mask].all()
        assert filled.sum() < 1.1 * mask.sum()
        assert drawn[mask].mean() > 0.9
    assert drawn[~found.mask.any(axis=0)].mean() < 0.1


def test_keypoints_are_written_and_drawn(edgepost):
    detections, found, drawn = replay(edgepost, "yolov8n-pose")
    points = np.array([detection["keypoints"] for detection in detections])
    np.testing.assert_allclose(points, found.keypoints, atol=1e-3)
    x, y = points[points[..., 2] > 0.5][:, :2].round().astype(int).T
    assert drawn[y.clip(max=1079), x.clip(max=809)].all()


def test_rotated_boxes_are_written_and_drawn(edgepost):
    detections, found, drawn = replay(edgepost, "yolo26n-obb")
    xywhr = np.array([detection["xywhr"] for detection in detections])
    np.testing.assert_allclose(xywhr, found.xywhr, atol=1e-3)
    x, y = rotated_corners(xywhr).reshape(-1, 2).round().astype(int).T
    assert drawn[y.clip(0, 359), x.clip(0, 639)].mean() > 0.9


@pytest.mark.parametrize("folder", ["yolov8n-seg", "yolov8n-pose", "yolo26n-obb"])
def test_a_frame_without_objects(edgepost, folder):
    out = edgepost(f"run {recorded.named(folder)} --conf 1 --jsonl - --save out").out
    assert json.loads(out)["detections"] == []


def test_collapsed_scores_fail_and_lost_confidences_warn(edgepost):
    assert "scale 2.558" in edgepost(f"run {recorded.COLLAPSED}", status=1).err
    result = edgepost(f"run {recorded.named('yolov8n-pose-collapsed')} --jsonl -")
    assert result.err.startswith("Warning: The keypoint confidences")
    assert len(json.loads(result.out)["detections"]) == 3


def test_options_that_settle_a_layout_reach_it(edgepost):
    pose = recorded.named("yolov8n-pose")
    options = "--task pose --keypoint-shape 17x3 --box-coding distribution"
    assert ": 3 detections" in edgepost(f"run {pose} {options} --scores classes").out
    assert ": 3 detections" not in edgepost(f"run {pose} --end2end").out
    refusal = edgepost(f"run {pose} --task segment --keypoint-shape 5x2", status=1).err
    assert "with --task segment, --keypoint-shape 5x2." in refusal


def test_every_model_of_the_corpus_runs(edgepost, corpus):
    models = sorted(filter(loadable, corpus.glob("models/*.onnx")))
    assert models
    for model in models:
        best = json.loads(edgepost(f"run --model {model} --jsonl -").out)["detections"]
        expected = {"obb": "plane", "pose": "class0"}.get(model.stem.split("-")[1])
        assert (expected or "person") in [each["name"] for each in best[:2]], model
