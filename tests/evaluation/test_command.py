import json
import shutil
import sys
from pathlib import Path

import cv2
import pytest

from tests import toy_model
from tests.evaluation.sets import write, write_coco
from tests.helpers import python

COCO = "set/annotations/instances_val.json"
HALF = pytest.approx(51 / 101)  # of COCO's 101 steps of recall
RECORD = "record set/images/val --model toy.onnx --imgsz 320 --out taken"


def by_class(report):
    return {each["name"]: each["map50_95"] for each in report["per_class"]}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("yolov5n-stock.onnx", (0.3334, 0.5110)),
        ("yolov5n-heads-int8.onnx --imgsz 640x640", (0.3052, 0.4962)),
    ],
)
def test_trained_models_score_as_with_their_own_code(scored, corpus, model, expected):
    data, model = corpus / "coco48/data.yaml", f"{corpus}/models/{model}"
    report = scored("--conf 0.001 --iou 0.6", data, model)
    assert (report["map50_95"], report["map50"]) == pytest.approx(expected, abs=0.003)
    assert (report["pictures"], report["objects"]) == (48, 350)


@pytest.mark.parametrize("data", ["set/data.yaml", COCO])
def test_a_perfect_model_scores_1(scored, data):
    report = scored(data=data)
    assert (report["map50_95"], report["map50"]) == (1, 1)
    assert by_class(report) == {"red": 1, "blue": 1}
    assert (report["pictures"], report["objects"]) == (3, 3)
    assert "%" not in report["err"]


def test_the_table_and_the_defaults(scored, edgepost):
    line = "eval --model toy.onnx --imgsz 320 --data set/data.yaml"
    rows = [row.split() for row in edgepost(line).out.splitlines()]
    assert rows[0] == ["Boxes", "Objects", "mAP50-95", "mAP50"]
    assert rows[3] == ["all", "3", "1.0000", "1.0000"]
    settings = json.loads(edgepost(f"{line} --json").out)["settings"]
    assert [settings[key] for key in ("conf", "iou", "multi_label", "nms")] == [
        *(0.001, 0.7, True, "exact")
    ]


def test_a_box_on_a_background_picture_costs_unless_it_is_on_a_crowd(scored):
    cv2.imwrite("set/images/val/empty.png", toy_model.picture())
    shutil.copy("set/images/val/empty.png", "set/images/val/0.png")
    assert by_class(scored()) == {"red": pytest.approx(2 / 3), "blue": 1}

    def add(data):
        data["images"].append({"id": 0, "file_name": "0.png"})

    assert scored(data=write_coco(COCO, add))["map50"] < 1
    crowd = {"image_id": "0", "category_id": 7, "bbox": [0, 0, 320, 256], "iscrowd": 1}
    write_coco(COCO, lambda data: (add(data), data["annotations"].append(crowd)))
    assert scored(data=COCO)["map50"] == 1


def test_the_objects_of_an_unreadable_picture_are_missed(scored):
    write("set/images/val/a.png", "no picture")
    report = scored(status=1)
    assert by_class(report) == {"red": HALF, "blue": 1}
    assert report["unread"] == 1
    assert "a.png cannot be read" in report["err"]


def test_a_picture_of_another_size_than_was_labelled_is_not_scored(scored):
    cv2.imwrite("set/images/val/a.png", toy_model.picture(zoom=2))
    report = scored(data=COCO, status=1)
    assert "is 640x512, but its annotations are for 320x256" in report["err"]
    assert by_class(report)["red"] == HALF


def test_a_model_that_finds_nothing_scores_0(scored):
    assert by_class(scored("--conf 0.9999")) == {"red": 0, "blue": 0}


def test_classes_narrows_the_mean(scored):
    assert by_class(scored("--classes blue")) == {"blue": 1}


@pytest.mark.parametrize("data", ["set/data.yaml", COCO])
def test_recordings_need_no_pictures(scored, edgepost, data):
    edgepost(RECORD)
    shutil.rmtree("set/images")
    for suffix in (".npz", ".json"):  # the picture's name is inside
        Path(f"taken/a{suffix}").rename(f"taken/other{suffix}")
    report = scored(data=data, model="taken")
    assert (report["map50_95"], report["pictures"]) == (1, 3)


@pytest.mark.parametrize("model", ["taken/a", "taken/a.json", "taken/a*"])
def test_recordings_are_named_as_in_run(scored, edgepost, model):
    edgepost(RECORD)
    assert scored("--recorded-only", model=model)["pictures"] == 1


def test_a_picture_without_a_recording(scored, edgepost):
    edgepost(RECORD)
    Path("taken/a.npz").unlink()
    report = scored(model="taken", status=1)
    assert "no recording of a.png" in report["err"]
    assert by_class(report)["red"] == HALF
    report = scored("--recorded-only --against toy.onnx --imgsz 320", model="taken")
    assert (report["map50"], report["against"]["map50"]) == (1, 1)
    assert report["pictures"] == 2


def test_a_recording_that_could_be_of_two_pictures_is_refused(scored, edgepost):
    edgepost(RECORD)
    write("set/images/val/deeper/a.png")
    assert "could be of" in scored(model="taken", status=1)["err"]


def test_against_gives_the_difference_per_class(scored, edgepost):
    def blind_to_blue(stride):
        weights, bias = toy_model.head(stride)
        weights[6] = 0
        return weights, bias

    toy_model.save("worse.onnx", make_head=blind_to_blue)
    report = scored("--against toy.onnx", model="worse.onnx --imgsz 320")
    assert (report["map50"], report["against"]["map50"]) == (0.5, 1)
    assert by_class(report["difference"]) == {"red": 0, "blue": -1}
    line = "eval --model worse.onnx --against toy.onnx --imgsz 320 --data set/data.yaml"
    last = edgepost(f"{line} --conf 0.1").out.splitlines()[3]
    assert last.split()[:5] == ["all", "3", "0.5000", "1.0000", "-0.5000"]


def test_options_that_suit_one_model_of_two(scored):
    toy_model.save("fixed.onnx", size=(256, 320))
    report = scored("--against fixed.onnx --batch 1", model="toy.onnx --imgsz 320x320")
    assert "fixed.onnx has another, fixed input size" in report["err"]
    assert report["against"]["map50"] == 1
    own = "--against toy.onnx --against-options '--imgsz 640'"
    assert scored(own)["against"]["map50"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--against-options=--batch=2", "needs --against"),
        ("--against toy.onnx --against-options '--conf 1'", "In --against-options"),
        ("--recorded-only", "needs a folder of recordings"),
        ("--images set", "--images is for COCO JSON"),
        ("--model taken", "--imgsz is for running a model"),
    ],
)
def test_options_that_cannot_apply_are_refused(scored, options, message):
    write("taken/a.npz")
    assert message in scored(options, status=2)["err"]


def test_two_models_must_have_the_same_classes(scored):
    toy_model.save("other.onnx", names={0: "red", 1: "green"})
    assert "'blue'" in scored("--against other.onnx", status=1)["err"]


def test_too_many_detections_are_refused_at_once(scored, monkeypatch):
    monkeypatch.setattr("edgepost.evaluation.limits.MAX_DETECTIONS", 600)
    assert "--max-det 200" in scored(model="absent.onnx", status=1)["err"]


def test_a_terminal_gets_a_progress_bar(scored, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "0/3" in scored()["err"]


def test_the_missing_extra_is_named():
    ran = python(
        "import sys; sys.modules['faster_coco_eval'] = None; from edgepost.cli import "
        "main; main(['eval', '--model', 'a.onnx', '--data', 'a.yaml'])"
    )
    assert ran.stderr.startswith("Error: Nothing can be scored")
    assert "eval extra" in ran.stderr
