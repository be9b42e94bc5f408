import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgepost.files import SAMPLE
from tests import recorded

TOY = "--model toy.onnx --imgsz 320"


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def names(frame):
    return [detection["name"] for detection in frame["detections"]]


def test_no_arguments_replay_the_sample(edgepost):
    out = edgepost("run").out
    assert re.findall(r"^  ([a-z ]+?) +0\.\d\d ", out, re.M) == [
        "person",
        "cat",
        "cup",
        "dining table",
    ]
    assert re.search(r"postprocess \d+\.\d\d ms", out)
    assert re.search(r"bundled sample.*--model", out)


@pytest.mark.parametrize(
    ("board", "backend"), [("rk3588", "numpy"), ("jetson", "cuda")]
)
def test_jsonl_on_standard_output_is_alone_and_in_picture_pixels(
    edgepost, cuda, board, backend
):
    result = edgepost(f"run --board {board} --jsonl - --save out")
    (frame,) = lines(result.out)
    assert f"Board {board}, {backend} backend" in result.err
    assert list(frame) == ["source", "frame", "width", "height", "detections"]
    assert (frame["frame"], frame["width"], frame["height"]) == (0, 1280, 720)
    assert frame["detections"][0] == {
        "xyxy": pytest.approx([15.983, 23.511, 512.33, 711.799], abs=2e-3),
        "score": 0.754817,
        "class_id": 0,
        "name": "person",
    }


def test_json_is_one_document(edgepost):
    frames = json.loads(edgepost(f"run pictures {TOY} --json").out)
    assert [names(frame) for frame in frames] == [["red"], ["blue"]]
    assert list(frames[0]["milliseconds"]) == [
        "read",
        "preprocess",
        "inference",
        "postprocess",
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--conf 0.73", ["person", "cat"]),
        ("--max-det 1", ["person"]),
        ("--classes 'dining table,15' --classes cup", ["cat", "cup", "dining table"]),
        ("--agnostic", ["person", "cat", "cup"]),
        ("--multi-label --conf 0.4", ["person", "cat", "cup", "dining table"]),
    ],
)
def test_options_reach_the_backend(edgepost, options, expected):
    assert names(lines(edgepost(f"run --jsonl - {options}").out)[0]) == expected


@pytest.mark.parametrize(
    "anchors", ["1,1 1,1 1,1; 1,1 1,1 1,1; 32,32 1,1 1,1", str([[32] * 6] * 3)]
)
def test_anchors_and_names(edgepost, anchors):
    Path("labels.txt").write_text("apple\nsky\n")
    result = edgepost(
        f"run pictures/a.png {TOY} --anchors '{anchors}' "
        "--names labels.txt --jsonl a/b.jsonl"
    )
    (found,) = lines(Path("a/b.jsonl").read_text())[0]["detections"]
    assert (found["xyxy"], found["name"]) == ([192, 128, 256, 192], "apple")
    assert "assumed" not in result.err
    assert "assumed" in edgepost(f"run pictures/a.png {TOY}").err


def test_a_folder_of_recordings_needs_no_pictures(edgepost):
    folder = recorded.DATA / "recordings/yolov5n-sigmoid"
    frames = lines(
        edgepost(f"run '{folder}' '{folder}/blank' --jsonl - --save out").out
    )
    assert [len(frame["detections"]) for frame in frames] == [10, 15, 0, 0]
    assert len(list(Path("out").iterdir())) == 4


def test_save_draws_on_the_picture(edgepost):
    edgepost("run --save out")
    original = cv2.imread(str(SAMPLE.with_suffix(".jpg"))).astype(int)
    change = np.abs(cv2.imread("out/sample.jpg") - original)
    assert change[100:700, 512].mean() > 40  # the person's right edge
    assert change[100:700, 480].mean() < 5


def test_save_replaces_only_its_own_pictures(edgepost):
    shutil.copy("pictures/b.png", "pictures/a.jpg")
    Path("b.jpg").write_bytes(b"precious")
    for _ in range(2):
        edgepost(f"run pictures {TOY} --save .")
    assert sorted(map(str, Path().glob("*.jpg"))) == [
        "a-2.jpg",
        "a.jpg",
        "b-2.jpg",
        "b.jpg",
    ]
    assert Path("b.jpg").read_bytes() == b"precious"
    before = Path("a.jpg").read_bytes()
    edgepost(f"run a.jpg {TOY} --save .")
    assert Path("a.jpg").read_bytes() == before


def test_saving_into_the_source_folder_can_be_repeated(edgepost):
    command = f"run pictures {TOY} --jsonl - --save {Path('pictures').resolve()}"
    first = edgepost(command).out
    files = set(Path("pictures").iterdir())
    assert edgepost(command).out == first
    assert set(Path("pictures").iterdir()) == files
    assert len(lines(edgepost(f"run pictures {TOY} --jsonl - --save out").out)) == 4


def test_an_unreadable_picture_fails_the_run_but_not_the_others(edgepost):
    Path("pictures/aa.jpg").write_text("not a picture")
    result = edgepost(f"run pictures {TOY} --jsonl -", status=1)
    assert [frame["frame"] for frame in lines(result.out)] == [0, 2]
    assert "aa.jpg cannot be read" in result.err
    assert "1 of 3 files" in result.err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--conf 1.5", 2, "from 0 to 1"),
        ("--iou nan", 2, "from 0 to 1"),
        ("--board pi", 2, "expected auto"),
        ("--classes unicorn", 2, "'unicorn'"),
        ("--imgsz 320", 2, "needs --model"),
        ("--anchors big", 2, "not a list"),
        ("--layout x.yaml --family yolov7", 2, "already states"),
        ("pictures --model toy.onnx --imgsz big", 2, "not a size"),
        (f"pictures {TOY} --jsonl pictures/a.png", 2, "would overwrite"),
        ("--jsonl labels.txt", 2, "would overwrite"),
        ("--json --jsonl -", 2, "both need standard output"),
        ("--names labels.txt", 1, "holds 1 class name"),
        ("--layout labels.txt", 1, "not a layout"),
        ("nowhere", 1, "No such file"),
        ("pictures", 1, "PICTURES --model"),
        ("pictures/a.png", 1, "PICTURES --model"),
        (f". {TOY}", 1, "holds no pictures"),
        (f"'{SAMPLE}' {TOY}", 1, "is a recording"),
        ("pictures --model nowhere.onnx", 1, "No such file"),
        ("pictures --model labels.txt", 1, "no kind of model"),
        ("pictures --model broken.onnx", 1, "cannot be loaded"),
    ],
)
def test_errors_are_clear_and_lose_nothing(edgepost, arguments, status, message):
    Path("labels.txt").write_text("one")
    Path("kept.jsonl").write_text("an earlier run")
    Path("broken.onnx").write_bytes(Path("toy.onnx").read_bytes()[:500])
    assert message in edgepost(f"run --jsonl kept.jsonl {arguments}", status).err
    assert Path("kept.jsonl").read_text() == "an earlier run"


def test_jsonl_replaces_earlier_results(edgepost):
    for _ in range(2):
        edgepost("run --jsonl found.json")
    assert len(lines(Path("found.json").read_text())) == 1


def test_classes_takes_a_number_as_a_name_where_it_is_one(edgepost):
    Path("digits.txt").write_text("\n".join(map(str, range(1, 81))))
    result = edgepost("run --names digits.txt --classes 16 --jsonl -")
    assert names(lines(result.out)[0]) == ["16"]
