import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgepost.errors import BackendError, OptionError
from tests.viewing.results import TASKS, replayed


@pytest.fixture
def sv():
    return pytest.importorskip("supervision")


@pytest.mark.parametrize("task", TASKS)
def test_supervision_gets_the_same_detections(sv, task):
    result = replayed(task)
    found = result.detections
    found.tracker_id = np.arange(len(found))
    theirs = found.to_supervision(result.layout.names)
    for name in ("xyxy", "confidence", "class_id", "mask", "tracker_id"):
        assert_array_equal(getattr(theirs, name), getattr(found, name), name)
    assert_array_equal(theirs.data.get("keypoints"), found.keypoints)
    assert theirs["class_name"].tolist() == [name for *_, name in result.rows()]
    assert len(theirs[theirs.tracker_id < 1]) == 1
    assert "class_name" not in found.to_supervision().data


@pytest.mark.parametrize("conf", [0.25, 1])
@pytest.mark.parametrize(
    ("task", "annotator"),
    [
        ("yolov8n", "BoxAnnotator"),
        ("yolov8n", "LabelAnnotator"),
        ("yolov8n-seg", "MaskAnnotator"),
        ("yolo26n-obb", "OrientedBoxAnnotator"),
    ],
)
def test_its_annotators_draw_them(sv, task, annotator, conf):
    result = replayed(task, conf)
    theirs = result.detections.to_supervision(result.layout.names)
    drawn = getattr(sv, annotator)().annotate(result.picture(), theirs)
    changed = (drawn != result.picture()).any(axis=2)
    assert changed.any() == (conf < 1)
    if annotator == "MaskAnnotator":
        assert_array_equal(changed, result.detections.mask.any(axis=0))


def test_rotated_corners_go_around_each_box(sv):
    found = replayed("yolo26n-obb").detections
    corners = found.to_supervision().data[sv.config.ORIENTED_BOX_COORDINATES]
    sides = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
    assert_allclose(sides, found.xywhr[:, [2, 3, 2, 3]], atol=1e-2)
    assert_allclose(corners.mean(axis=1), found.xywhr[:, :2], atol=1e-2)


@pytest.mark.parametrize("names", [[], "a long name of a file with labels.txt"])
def test_too_few_names_are_refused(sv, names):
    with pytest.raises(OptionError, match=r"detector\.names"):
        replayed("yolov8n").detections.to_supervision(names)


def test_without_supervision_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "supervision", None)
    with pytest.raises(BackendError, match="pip install supervision"):
        replayed("yolov8n").detections.to_supervision()
