"""Both backends against the answers of each model's own code, on real frames."""

import numpy as np
import pytest

from edgepost import Postprocessor
from tests import recorded
from tests.oracle import assert_matches

each_recording = pytest.mark.parametrize("path", recorded.YOLOV5, ids=recorded.label)


@pytest.mark.filterwarnings("ignore:The keypoint confidences")
@pytest.mark.parametrize("path", recorded.DECODABLE, ids=recorded.label)
def test_default_settings(backend, path):
    layout, outputs = recorded.load(path)
    (found,) = Postprocessor(layout, backend)(outputs)
    recorded.assert_expected(found, path)


@each_recording
def test_yolov5_in_the_very_order_of_its_own_code(backend, path):
    layout, outputs = recorded.load(path)
    (found,) = Postprocessor(layout, backend)(outputs)
    assert_matches(found, recorded.description(path)["expected"]["detections"], 2e-4)


@pytest.mark.filterwarnings("ignore:The keypoint confidences")
def test_every_recording_of_the_corpus(backend, corpus):
    paths = sorted(corpus.glob("recordings/*/*.npz"))
    assert paths
    for path in paths:
        if recorded.label(path) != recorded.label(recorded.COLLAPSED):
            layout, outputs = recorded.load(path)
            recorded.assert_expected(Postprocessor(layout, backend)(outputs)[0], path)


def test_a_score_sum_below_the_scores_loses_nothing(backend):
    path = recorded.named("yolov8n")
    layout, outputs = recorded.load(path)
    for score_sum in outputs[2::3]:
        score_sum.fill(-128)
    recorded.assert_expected(Postprocessor(layout, backend)(outputs)[0], path)


@each_recording
def test_accuracy_test_settings(backend, path):
    layout, outputs = recorded.load(path)
    post = Postprocessor(layout, backend, conf=0.001, iou=0.6, multi_label=True)
    (found,) = post(outputs)
    expected = recorded.description(path)["expected_multi_label"]["detections"]
    ours = np.column_stack([found.xyxy, found.confidence * 100, found.class_id])
    theirs = np.array(expected).reshape(-1, 6) * [1, 1, 1, 1, 100, 1]
    missing = [row for row in theirs if np.abs(ours - row).max(axis=1).min() > 1e-3]
    assert len(ours) == len(theirs)
    # YOLOv5 shifts classes apart in float32, which moves a few overlaps across 0.6.
    assert len(missing) <= 3


@each_recording
@pytest.mark.parametrize("nms", ["exact", "fast"])
def test_backends_agree_bit_for_bit(cuda, path, nms):
    layout, outputs = recorded.load(path)
    on_cpu, on_gpu = (
        Postprocessor(layout, backend, conf=0.01, nms=nms)(outputs)[0]
        for backend in ("numpy", "cuda")
    )
    for name in ("xyxy", "confidence", "class_id"):
        array = getattr(on_cpu, name)
        assert getattr(on_gpu, name).dtype == array.dtype
        np.testing.assert_array_equal(getattr(on_gpu, name), array)
