import pytest
from numpy.testing import assert_allclose

from edgepost import EdgepostError
from edgepost.sources.labels import label_file, read_labels, read_objects


@pytest.mark.parametrize(
    "text",
    [
        "3 0.5 0.4 0.2 0.6\n",
        "\ufeff3\t0.5  0.4 0.2 0.6 \r\n\r\n",
        "3.0 0.5 0.4 0.2 0.6 0.87",
        "3 0.4 0.1 0.6 0.1 0.5 0.7",
        "3 0.5 0.4 0.2 0.6 0.45 0.3 2 0 0 0",
        "3 0.5 0.4 0.2 0.6 0.45 0.3 1",
        "3 0.5 0.4 0.2 0.6\n3 0.5 0.4 0.2 0.6",
    ],
)
def test_boxes_polygons_and_poses_as_tools_save_them(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert_allclose(read_labels(tmp_path / "a.txt"), [[3, 0.5, 0.4, 0.2, 0.6]])


@pytest.mark.parametrize(
    "line", ["3 320 240 50 80", "cat 0.5 0.4 0.2 0.6", "3 0.5", "3 0,5 0,4 0,2 0,6"]
)
def test_a_line_that_is_no_label_is_named(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"\n{line}")
    with pytest.raises(EdgepostError, match=r"Line 2 of .*a\.txt"):
        read_labels(tmp_path / "a.txt")


def test_labels_lie_under_labels_or_beside_the_picture(tmp_path):
    picture = tmp_path / "images/val/a.jpg"
    assert label_file(picture) is None
    for path in (picture.with_suffix(".txt"), tmp_path / "labels/val/a.txt"):
        path.parent.mkdir(parents=True)
        path.touch()
        assert label_file(picture) == path


def test_keypoints_of_two_values_need_their_shape(tmp_path):
    (tmp_path / "a.txt").write_text("0 0.5 0.4 0.2 0.6 0.45 0.3 -1 -1")
    (label,) = read_objects(tmp_path / "a.txt", (2, 2))
    assert_allclose(label.keypoints, [[0.45, 0.3, 1], [-1, -1, 0]])
    with pytest.raises(EdgepostError, match="3 keypoints of 2 values"):
        read_objects(tmp_path / "a.txt", (3, 2))
