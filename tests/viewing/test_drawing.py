import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgepost.sinks import drawing
from edgepost.sinks.drawing import annotate, shrunk
from tests.viewing.results import TASKS, replayed, result

BOX = 100, 100, 300, 300, 0.9, 0
HAS_FONT_FILES = hasattr(cv2, "FontFace")


@pytest.fixture(autouse=True)
def _forget_fonts():
    yield
    drawing._legible.cache_clear()


def drawn(name, tracker_id=None):
    one = result([BOX], names=(name,))
    one.detections.tracker_id = None if tracker_id is None else np.array([tracker_id])
    return annotate(one)


@pytest.mark.parametrize(
    ("tracker_id", "label"), [(0, "#0 cat"), (12, "#12 cat"), (-1, "cat")]
)
def test_the_label_starts_with_the_id(tracker_id, label):
    assert_array_equal(drawn("cat", tracker_id), drawn(label))
    assert (drawn("cat", tracker_id) == drawn("cat")).all() == (tracker_id < 0)


def test_masks_are_tinted_and_nothing_else():
    segmented = replayed("yolov8n-seg")
    picture = segmented.picture()
    drawing._tint_masks(picture, segmented.detections)
    masks = segmented.detections.mask
    assert_array_equal((picture != 90).any(axis=2), masks.any(axis=0))
    colour = np.array(drawing._colour(segmented.detections.class_id[0]))
    first_alone = picture[masks[0] & (masks.sum(axis=0) == 1)]
    assert np.abs(first_alone - (colour + 90) / 2).max() <= 1


@pytest.mark.parametrize("task", TASKS)
def test_a_shrunk_result_is_the_same_scene(task):
    large = replayed(task)
    large.detections.tracker_id = np.arange(len(large.detections))
    small = shrunk(large, (large.size[0] // 3, 10000))
    factor = small.size[0] / large.size[0]
    assert annotate(small).shape == (*small.size, 3)
    assert_allclose(small.detections.xyxy, large.detections.xyxy * factor, atol=1)
    assert_array_equal(small.detections.tracker_id, large.detections.tracker_id)
    if large.detections.mask_logits:
        shares = [x.detections.mask.mean(axis=(1, 2)) for x in (small, large)]
        assert_allclose(*shares, atol=0.003)
    assert shrunk(large, (10000, 10000)) is large


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 2)])
def test_odd_pictures_are_drawn(size):
    small = shrunk(result([BOX], size=size), (100, 100))
    assert annotate(small).shape == (*small.size, 3)


@pytest.mark.skipif(not HAS_FONT_FILES, reason="needs OpenCV 5")
@pytest.mark.parametrize("names", [("café", "cafe"), ("行人", "汽车")])
def test_other_letters_are_drawn(names):
    if names[0] == "行人" and not drawing._font_file("行人"):
        pytest.skip("needs a Chinese font")
    assert (drawn(names[0]) != drawn(names[1])).any()


def test_without_a_font_the_class_is_numbered(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert_array_equal(drawn("\U00013000"), drawn("class0"))


def test_opencv_4_leaves_accents_out(monkeypatch):
    monkeypatch.delattr(cv2, "FontFace", raising=False)
    assert_array_equal(drawn("Fußgänger"), drawn("Fussganger"))
    assert_array_equal(drawn("行人"), drawn("class0"))
