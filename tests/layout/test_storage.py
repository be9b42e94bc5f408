from dataclasses import replace

import pytest

from edgepost import EdgepostError, load_layout, save_layout
from tests import recorded
from tests.synthetic import ORDERS, random_export

VERSION_1 = recorded.DATA / "version1" / "layout.yaml"


@pytest.mark.parametrize("order", ORDERS)
def test_round_trip(tmp_path, order):
    layout = replace(random_export(order=order).layout(), names=("no", "007", "猫"))
    save_layout(layout, tmp_path / "layout.yaml")
    assert load_layout(tmp_path / "layout.yaml") == layout


def test_version_1_opens_whole():
    assert load_layout(VERSION_1) == recorded.load()[0]


@pytest.mark.parametrize(
    "path", sorted(VERSION_1.parent.glob("yolo*.yaml")), ids=recorded.label
)
def test_version_1_of_each_task_opens_whole(path):
    assert load_layout(path) == recorded.load(recorded.named(path.stem))[0]


def edited(tmp_path, old, new):
    assert old in VERSION_1.read_text()
    (tmp_path / "layout.yaml").write_text(VERSION_1.read_text().replace(old, new, 1))
    return tmp_path / "layout.yaml"


def test_values_stay_as_typed(tmp_path):
    path = edited(tmp_path, "[person, bicycle,", "[no, 010,")
    assert load_layout(path).names[:2] == ("no", "010")
    path = edited(tmp_path, "0.003917227033525705", "4e-3")
    assert load_layout(path).tensors[0].scale == 0.004


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", "Upgrade edgepost"),
        ("version: 1", "", "it has no version"),
        ("version: 1", "version: 1\nversion: 1", "given twice"),
        ("family: yolov5", "family: !!python/name:os.system", "not valid YAML"),
        ("levels:", "level:", "no 'levels' key"),
        ("box_coding:", "boxcoding:", "unknown key 'boxcoding'"),
        ("stride: 8", "stride: 64", "rising stride"),
        ("stride: 8", "stride: 4", "does not fit an input"),
        ("tensor: 0", "tensor: 7", "there are only 3"),
        ("channel: 5", "channel: 6", "needs 256 channels"),
        ("channel: 4", "channel: 3", "share channels"),
        ("anchor_step: 85", "anchor_step: 0", "anchors overlap"),
        ("activation: none", "activation: relu", "none, sigmoid"),
        ("activation: none", "activation: sigmoid", "another activation"),
        ("person, ", "", "80 channels; expected 79"),
        ("axes: nchw", "axes: null", "axes are not stated"),
        ("scale: 0.003917227033525705", "scale: null", "positive scale"),
    ],
)
def test_mistakes_in_an_edited_file(tmp_path, old, new, message):
    with pytest.raises(EdgepostError, match=message):
        load_layout(edited(tmp_path, old, new))
