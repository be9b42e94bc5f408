"""`edgepost inspect` on each kind of file."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgepost import load_layout
from edgepost.board import find_board
from edgepost.files import SAMPLE, SAMPLE_PICTURE
from edgepost.sources.recordings import read_recording
from tests import recorded, scenes, toy_model

RKNN = recorded.DATA / "rknn"


def report(edgepost, arguments, status=0):
    return json.loads(edgepost(f"inspect {arguments} --json", status).out)


def found(data):
    return {finding["code"]: finding["severity"] for finding in data["findings"]}


@pytest.mark.parametrize("path", recorded.DECODABLE, ids=recorded.label)
def test_a_healthy_recording_is_explained_without_an_error(edgepost, path):
    data = report(edgepost, f"{path} --cell best")
    keys = ("name", "shape", "dtype", "scale", "zero_point")
    assert [[tensor[key] for key in keys] for tensor in data["tensors"]] == [
        [output[key] for key in keys]
        for output in recorded.description(path)["outputs"]
    ]
    assert data["layout"]["family"] == recorded.load(path)[0].family
    assert all(each["evidence"] for each in data["evidence"])
    assert all(finding["fix"] for finding in data["findings"])
    assert not found(data).keys() & {"saturation", "score-flood", "score-sum-unsafe"}
    edgepost(data["command"].partition(" ")[2])


def test_the_text_shows_tensors_evidence_channels_and_the_command(edgepost):
    text = " ".join(edgepost(f"inspect {SAMPLE} --cell 2,2,9,4").out.split())
    for part in [
        "output0 1x255x80x80 int8 NCHW 0.00391723 -128 0 to 0.9989",
        "scores probabilities (the values run from 0 to",
        "anchor 0 is 0-84",
        "Cell 2,2,9,4: stride 32",
        f"edgepost run {SAMPLE}",
    ]:
        assert part in text


def test_an_rknn_file_is_read_without_an_npu(edgepost):
    data = report(edgepost, f"{RKNN}/heads_2.5.0.rknn --images pictures")
    assert [tensor["shape"][2] for tensor in data["tensors"]] == [8, 4, 2]
    assert (data["layout"]["box_coding"], len(data["layout"]["names"])) == ("anchor", 2)
    assert "Input 'images': 64x64, mean 0, std 255" in data["facts"]
    assert found(data) == {"not-run": "warning", "anchors-unsettled": "warning"}
    error = edgepost(f"inspect {RKNN}/heads_2.5.0.rknn --plot a.png", status=1).err
    assert "was not run" in error


def test_on_the_board_an_rknn_file_is_run_too(edgepost, make_npu, monkeypatch):
    board = find_board("rk3588")
    monkeypatch.setattr("edgepost.inspection.models.find_board", lambda: board)
    model = make_npu([SAMPLE]).model
    data = report(edgepost, f"{model} --board rk3588 --images pictures --cell best")
    assert "on the NPU" in data["facts"][-1]
    assert data["cell"][-1] == report(edgepost, f"{SAMPLE} --cell best")["cell"][-1]


def test_an_onnx_model_is_run_on_the_pictures(edgepost):
    Path("pictures/c.png").write_text("no picture")
    data = report(edgepost, "toy.onnx --images pictures --cell best --plot plot.png")
    assert data["tensors"][0]["zero_point"] == toy_model.ZERO_POINT
    assert data["cell"][0].startswith("Cell 2,0,")
    assert found(data)["unreadable"] == "warning"
    assert cv2.imread("plot.png").shape[1] > 1000
    assert data["command"] == "edgepost run PICTURES --model toy.onnx"


def test_an_engine_is_run_through_tensorrt(edgepost, plans):
    model = toy_model.save(Path("float.onnx"), (256, 320), "logits")
    Path("toy.engine").write_bytes(plans.make_plan(model))
    data = report(edgepost, "toy.engine")
    assert [tensor["shape"][2] for tensor in data["tensors"]] == [32, 16, 8]
    assert "TensorRT" in data["facts"][0]


@pytest.fixture
def dumps(edgepost):
    """Saves the sample's tensors in each way, and returns their scales as options."""
    frame = read_recording(SAMPLE)
    np.savez("all.npz", *frame.outputs)
    Path("all.bin").write_bytes(b"".join(x.tobytes() for x in frame.outputs))
    for index, output in enumerate(frame.outputs):
        np.save(f"{index}.npy", output)
        output.transpose(0, 2, 3, 1).tofile(f"{index}.bin")
    return f"--scale {','.join(str(s.scale) for s in frame.specs)} --zero-point -128"


@pytest.mark.parametrize(
    "files",
    [
        "all.npz",
        "0.npy 1.npy 2.npy --imgsz 640",
        "all.bin --shape 1x255x80x80,1x255x40x40,1x255x20x20",
        "0.bin 1.bin 2.bin --shape 1,80,80,255 --shape '(1, 40, 40, 255); 1x20x20x255'",
    ],
)
def test_dumps_read_as_their_recording_does(edgepost, dumps, files):
    data = report(edgepost, f"{files} {dumps} --images {SAMPLE_PICTURE} --cell best")
    expected = report(edgepost, f"{SAMPLE} --cell best")
    assert data["cell"][-3:] == expected["cell"][-3:]


def test_a_dump_without_its_scales_asks_for_them(edgepost, dumps):
    data = report(edgepost, "all.npz", status=1)
    assert (found(data), data["layout"]) == ({"missing-scale": "error"}, None)
    assert data["tensors"][2]["shape"] == [1, 255, 20, 20]


def test_a_written_layout_is_found_beside_the_model(edgepost):
    edgepost("inspect toy.onnx --write-layout toy.layout.yaml")
    path = Path("toy.layout.yaml")
    path.write_text(path.read_text().replace("red", "apple"))
    assert "apple" in edgepost("run pictures --model toy.onnx").out
    assert "layout file beside it" in edgepost("inspect toy.onnx").out
    assert "--overwrite" in edgepost(f"inspect toy.onnx --write-layout {path}", 1).err
    assert "apple" in path.read_text()


def test_fitted_anchors_go_into_the_layout_file(edgepost):
    scenes.write("custom", scenes.recordings(scenes.CUSTOM))
    data = report(edgepost, "custom --write-layout fitted.yaml", status=1)
    assert found(data) == {"anchors-mismatch": "error"}
    assert all(0 < anchor["error"][0] < 0.05 for anchor in data["fitted_anchors"])
    anchors = [level.anchors for level in load_layout("fitted.yaml").levels]
    np.testing.assert_allclose(anchors, scenes.CUSTOM, rtol=0.08)
    assert edgepost(data["command"].partition(" ")[2] + " --quiet").err == ""
    assert found(report(edgepost, "custom --layout fitted.yaml")) == {}


def test_coco_labels_confirm_a_trained_model(edgepost, corpus):
    model = corpus / "models/yolov5n-heads-int8.onnx"
    data = report(edgepost, f"{model} --images {corpus}/coco48 --family yolov7", 1)
    assert "labelled objects" in data["findings"][0]["message"]
    fitted = [anchor["size"] for anchor in data["fitted_anchors"]]
    np.testing.assert_allclose(fitted, scenes.V5.reshape(-1, 2), rtol=0.05)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing.onnx", 1, "Cannot read missing.onnx"),
        ("pictures/a.png", 1, "no kind of model"),
        ("junk.rknn", 1, "junk.rknn shows no outputs"),
        ("half.rknn", 1, "half.rknn is truncated"),
        ("junk.onnx", 1, "junk.onnx cannot be loaded"),
        ("toy.onnx --scale 1", 2, "describes its own tensors"),
        ("toy.onnx junk.onnx", 2, "one model at a time"),
        ("toy.onnx --cell 1,2", 2, "neither a cell"),
        ("toy.onnx --cell 9,0,0,0", 2, "2,0-2,0-19,0-19"),
        ("toy.onnx --plot toy.onnx", 2, "expected a .png"),
        ("toy.onnx --images pictures --plot pictures/b.png", 1, "pictures/b.png"),
        (f"{SAMPLE} {recorded.COLLAPSED}", 2, "different models"),
    ],
)
def test_bad_input_gets_a_clear_error(edgepost, arguments, status, message):
    for name in ("junk.rknn", "junk.onnx"):
        shutil.copy("pictures/a.png", name)
    Path("half.rknn").write_bytes((RKNN / "i8_2.5.0.rknn").read_bytes()[:40000])
    before = Path("pictures/b.png").read_bytes()
    assert message in edgepost(f"inspect {arguments}", status).err
    assert Path("pictures/b.png").read_bytes() == before


def test_a_name_cannot_steer_the_terminal(edgepost):
    np.savez("odd.npz", **{"\x1b[2Jname": np.zeros((1, 7, 9), np.float32)})
    text = edgepost("inspect odd.npz").out
    assert "\x1b" not in text
    assert r"\x1b[2Jname" in text


@pytest.mark.parametrize("name", ["sample", "sample.json", "s*", ""])
def test_recordings_are_named_as_in_run(edgepost, name):
    assert report(edgepost, SAMPLE.parent / name)["file"] == str(SAMPLE)
