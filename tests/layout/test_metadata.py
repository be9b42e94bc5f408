import pytest

from edgepost import EdgepostError, infer_layout
from edgepost.layout.metadata import Metadata, metadata_of, read_metadata
from tests import trained
from tests.forms import store

PROPERTIES = {
    "description": "Ultralytics YOLO26n-pose model trained on coco.yaml",
    "stride": "32",
    "task": "pose",
    "imgsz": "[384, 640]",
    "names": "{0: 'no', 1: '007'}",
    "end2end": "True",
    "kpt_shape": "[17, 3]",
}
YAML = """\
description: Ultralytics YOLO26n-pose model trained on coco.yaml
stride: 32
task: pose
imgsz:
- 384
- 640
names:
  0: no
  1: 007
end2end: true
kpt_shape: [17, 3]
"""
EXPECTED = Metadata(("no", "007"), "yolo26", "pose", True, (17, 3), (384, 640), 32)


def test_properties_and_the_file_beside_a_model_say_the_same(tmp_path):
    model = tmp_path / "model.onnx"
    assert metadata_of(model, PROPERTIES) == EXPECTED
    assert metadata_of(model) == Metadata()
    (tmp_path / "metadata.yaml").write_bytes(
        YAML.replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert metadata_of(model) == EXPECTED
    assert metadata_of(model, {"names": "['own']"}).names == ("own",)


def test_properties_of_other_exporters_are_passed_over():
    junk = dict.fromkeys(PROPERTIES, "__import__('os')")
    assert read_metadata(junk) == Metadata(task="__import__('os')")


@pytest.mark.parametrize(
    ("text", "message"),
    [("- a list", "is not metadata"), ("names: {0: a, 2: b}", "no name for class 1")],
)
def test_a_damaged_file_is_named(tmp_path, text, message):
    (tmp_path / "metadata.yaml").write_text(text)
    with pytest.raises(EdgepostError, match=rf"metadata\.yaml.*{message}"):
        metadata_of(tmp_path / "model.param")


def layout_of(levels, sample=True, **arguments):
    stored = store(levels, "fused")
    return infer_layout(
        stored.specs, None, stored.outputs if sample else None, **arguments
    )


def test_the_tensors_win_over_metadata_from_before_the_cut():
    stale = {**PROPERTIES, "names": str(list(map(str, range(80))))}
    layout = layout_of(trained.heads("yolov8n", slice(20)), metadata=stale)
    assert (layout.task, layout.box_coding) == ("detect", "distribution")
    assert (len(layout.names), layout.names[0]) == (20, "class0")
    assert not layout.end2end


def test_metadata_settles_what_the_tensors_leave_open():
    metadata = {"names": list("abcdefghijklmnopqrst"), "end2end": True}
    levels = trained.heads("yolov8n", slice(20))
    layout = layout_of(levels, sample=False, metadata=metadata, logits=False)
    assert (layout.family, layout.end2end, layout.names[19]) == ("yolov10", True, "t")


@pytest.mark.parametrize(
    ("arguments", "end2end"),
    [
        ({}, False),
        ({"family": "yolov10"}, True),
        ({"family": "yolo26", "end2end": False}, False),
    ],
)
def test_the_user_says_whether_nms_applies(arguments, end2end):
    assert layout_of(trained.heads("yolov8n"), **arguments).end2end == end2end
