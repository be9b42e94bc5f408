"""The tests that `run` and `Detector` make by themselves."""

import json
import re
import shlex
import warnings
from dataclasses import replace
from pathlib import Path

import pytest

from edgepost import Detector, EdgepostError, EdgepostWarning
from edgepost.files import SAMPLE
from edgepost.findings.anchors import AnchorTest
from edgepost.layout.metadata import brief
from edgepost.sources.recordings import read_recording
from tests import recorded, scenes, toy_model
from tests.scenes import CUSTOM, V7

CROWD = recorded.named("yolov5n-logits")


@pytest.fixture
def looks(monkeypatch):
    """Holds the candidates of each frame on which anchors are tested."""
    calls, add = [], AnchorTest.add
    monkeypatch.setattr(AnchorTest, "add", lambda *a: (calls.append(a[2]), add(*a)))
    return calls


def written():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def test_a_contradiction_stops_the_run_before_that_frame(edgepost):
    scenes.write("v7", scenes.recordings(V7))
    error = edgepost("run v7 --jsonl out.jsonl", status=1).err
    stopped_at = int(re.search(r"v7/(\d+)\.npz: The anchors, assumed", error)[1])
    assert 0 < len(written()) == stopped_at < 24
    assert "Warning" not in error

    (advice,) = re.findall(r"--anchors '[^']+'", error)
    assert edgepost(f"run v7 {advice} --jsonl out.jsonl -q").err == ""
    assert len(written()) == 48
    assert edgepost("run v7 --no-check -q").err == ""


def test_wrong_ratios_stop_it_at_once(edgepost):
    scenes.write("custom", scenes.recordings(CUSTOM))
    error = edgepost("run custom --jsonl -", status=1)
    assert (error.out, "differ in size" in error.err) == ("", True)
    assert shlex.split(error.err.partition("So far ")[2])[0] == "--anchors"


def test_settled_anchors_cost_nothing_more(edgepost, looks):
    scenes.write("v5", scenes.recordings())
    assert edgepost("run v5 v5 v5 v5 -q").err == ""
    assert 3 < len(looks) < 48


def test_a_scene_that_never_settles_is_looked_at_seldom(make_npu, looks):
    npu = make_npu([SAMPLE], log=False)
    detector = Detector(npu.model, "rk3588")
    assert sum(map(len, detector.stream([npu.frame(0)] * 400))) == 1600
    with pytest.warns(EdgepostWarning, match="not confirmed"):
        detector.close()
    assert 128 < len(looks) < 140


def test_a_run_that_ends_unsettled_says_so(edgepost):
    assert edgepost(f"run {CROWD}").err.count("are not confirmed") == 1
    assert edgepost("run").err == ""


def test_stated_anchors_are_the_last_word(edgepost):
    result = edgepost(f"run {CROWD} --anchors '{CUSTOM.reshape(3, 6).tolist()}'")
    assert result.err.startswith("Warning: The anchors give boxes of the wrong size")


def test_a_detector_stays_stopped(make_npu):
    blank = read_recording(CROWD)
    for head in blank.outputs:
        head.reshape(3, 85, -1)[:, 4] = -128
    wrong = read_recording(CROWD)
    for head in wrong.outputs:
        head.reshape(3, 85, -1)[::2, 2:4] -= 10
    npu = make_npu([blank, wrong])
    with Detector(npu.model, "rk3588") as detector:
        results = detector.stream([npu.frame(0), npu.frame(1)])
        assert len(next(results)) == 0
        with pytest.raises(EdgepostError, match=r"wrong size.*anchors=\[\["):
            next(results)
        with pytest.raises(EdgepostError, match="wrong size"):
            detector(npu.frame(1))
    with Detector(npu.model, "rk3588", check=False) as detector:
        assert len(detector(npu.frame(1))) > 0


def test_the_right_image_of_a_batch_is_fetched_from_the_gpu(plans, tmp_path, looks):
    model = toy_model.save(tmp_path / "toy.onnx", (256, 320), zero_point=0, batch=2)
    with Detector(model, "jetson") as detector:
        list(detector.stream([toy_model.picture(squares=()), toy_model.picture()]))
    (square,) = looks[-1].corners
    assert (square[:2] + square[2:]).tolist() == [2 * 112, 2 * 80]


def test_anchors_are_tested_on_outputs_that_lie_on_the_gpu(plans, tmp_path, looks):
    model = toy_model.save(tmp_path / "toy.onnx", (256, 320), zero_point=0)
    detector = Detector(model, "jetson")
    assert len(detector(toy_model.picture(squares=()))) == 0
    assert len(detector(toy_model.picture())) == 1
    with pytest.warns(EdgepostWarning, match="not confirmed"):
        detector.close()
    assert len(looks) == 2


@pytest.mark.parametrize("board", ["cpu", "jetson"])
def test_a_run_that_finds_nothing_gives_its_best_score(edgepost, cuda, board):
    folder = recorded.DATA / "recordings/yolov5n-sigmoid"
    frames = f"{folder}/blank {folder}/000000000139 {folder}/blank --board {board}"
    rows = recorded.description(folder / "000000000139.npz")["expected"]["detections"]
    warning = edgepost(f"run {frames} --conf 0.95").err
    assert f"3 frame(s) at --conf 0.95. The best score was {rows[0][4]:.3g}," in warning
    assert "not among --classes" in edgepost(f"run {frames} --classes zebra").err
    assert "Nothing was found" not in edgepost(f"run {frames}").err


def test_the_start_up_picture_is_no_part_of_the_run(tmp_path):
    model = toy_model.save(tmp_path / "toy.onnx")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Detector(model).close()
    detector = Detector(model)
    detector(toy_model.picture(squares=()))
    with pytest.warns(EdgepostWarning, match=r"1 frame.*below 0\.001"):
        detector.close()


def test_a_model_that_cannot_reach_conf_is_refused(edgepost):
    frame = read_recording(recorded.named("yolov8n"))
    specs = [replace(s, scale=0.0008) if s.shape[1] == 80 else s for s in frame.specs]
    scenes.write("low", [replace(frame, specs=specs)])
    assert "nothing can score above --conf 0.25" in edgepost("run low", status=1).err
    assert "Warning: The calibrated range" in edgepost("run low --conf 0.1").err


def test_a_model_built_for_another_input_range_is_refused(make_npu):
    npu = make_npu([SAMPLE], std=1)
    with pytest.raises(
        EdgepostError, match="std 1, but yolov5 takes mean 0 and std 255"
    ):
        Detector(npu.model, "rk3588")


def test_an_rknn_file_carries_its_anchors_and_names(make_npu):
    layout = replace(recorded.load()[0], anchors_assumed=False, names=("a",) * 80)
    npu = make_npu([SAMPLE], custom_string=brief(layout, 1024))
    with Detector(npu.model, "rk3588") as detector:
        assert (detector.layout.anchors_assumed, detector.names[5]) == (False, "a")
