import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepost import Detections, EdgepostError, Letterbox
from tests import recorded

sides = st.integers(1, 2000)


@pytest.mark.parametrize("path", recorded.YOLOV5, ids=recorded.label)
def test_matches_the_letterbox_of_yolov5(path):
    data = recorded.description(path)
    box = Letterbox.fit(tuple(data["image_hw"]), tuple(data["input_hw"]))
    ours = {"gain": box.gain, "pad_left": box.pad_left, "pad_top": box.pad_top}
    assert ours == pytest.approx(data["letterbox"])


def test_inverts_with_the_padding_that_was_applied():
    box = Letterbox.fit((1571, 3775), (1280, 1280), multiple=32)
    assert (box.input_size, box.pad_left, box.pad_top) == ((544, 1280), 0, 5)
    corners = np.float32([[1000, 500, 3000, 1500]])
    inside = corners * np.float32(1280 / 3775) + np.float32([0, 5, 0, 5])
    found = box.restore(Detections(inside, np.ones(1), np.zeros(1)))
    np.testing.assert_allclose(found.xyxy, corners, atol=1e-3)


@given(sides, sides, st.sampled_from([0, 32, 64]))
def test_the_picture_lies_where_the_padding_says(height, width, multiple):
    box = Letterbox.fit((height, width), (320, 320), multiple)
    padded = box.apply(np.full((height, width, 3), 255, np.uint8))
    rows, columns = np.nonzero(padded[..., 2] != 114)
    assert padded.shape[:2] == box.input_size
    assert max(box.input_size) == 320
    assert (rows.min(), columns.min()) == (box.pad_top, box.pad_left)
    assert box.input_size[0] - 1 - rows.max() - box.pad_top in (0, 1)
    assert box.input_size[1] - 1 - columns.max() - box.pad_left in (0, 1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Letterbox.fit((720, 1280, 3), (640, 640)),
        lambda: Letterbox.fit((720, 1280), 640),
        lambda: Letterbox.fit((720, 1280), (640, 640)).apply(None),
        lambda: Letterbox.fit((720, 1280), (640, 640)).apply(np.zeros((9, 9, 3), "u1")),
    ],
)
def test_mistakes(mistake):
    with pytest.raises(EdgepostError, match=r"height, width|shape is"):
        mistake()
