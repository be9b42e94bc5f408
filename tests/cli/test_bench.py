import json
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from edgepost.bench import files, turns
from edgepost.masks import MaskLogits
from edgepost.sources.listing import Entry
from tests.recorded import named


def report(edgepost, line):
    return json.loads(edgepost(f"bench --json --seconds 0.01 {line}").out)


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a second."""
    monkeypatch.setattr(turns, "perf_counter", count().__next__)


@pytest.mark.parametrize("board", ["cpu", "jetson"])
def test_the_sample_needs_no_model(edgepost, request, monkeypatch, board):
    if board == "jetson":
        request.getfixturevalue("cuda")
    monkeypatch.setattr(turns, "_MOST_FRAMES", 2)
    data = report(edgepost, f"--board {board}")
    assert data["backend"] == {"cpu": "numpy", "jetson": "cuda"}[board]
    assert (data["input_hw"], data["files"]) == ([640, 640], 1)
    assert data["median_detections"] == 4
    ((stage, times),) = data["milliseconds"].items()
    assert stage == "postprocess"
    assert 0 < times["median"] <= times["p99"]


def test_the_options_of_a_run_apply(edgepost):
    assert report(edgepost, "--classes cat")["median_detections"] == 1


def test_a_model_is_timed_by_stage_and_as_a_stream(edgepost, ticking):
    data = report(edgepost, "pictures --model toy.onnx --seconds 10")
    assert [*data["milliseconds"]] == [
        "preprocess",
        "inference",
        "postprocess",
        "total",
    ]
    assert (data["model"], data["files"], data["calls"]) == ("toy.onnx", 2, 4)
    assert data["stream_fps"] > 0
    text = edgepost("bench --model toy.onnx --seconds 0.01").out
    for words in ("median", "p99", "inference", "frames a second", "more --seconds"):
        assert words in text


def test_a_slow_model_gets_only_the_pictures_that_there_is_time_for(edgepost, ticking):
    assert report(edgepost, "pictures --model toy.onnx --seconds 5")["files"] == 1


def test_recordings_may_differ_in_size(edgepost):
    edgepost("record pictures --model toy.onnx --out takes")
    assert report(edgepost, "takes --seconds 1")["files"] == 2
    assert " and other sizes: " in edgepost("bench takes --seconds 1").out


def test_a_models_masks_are_built(edgepost, corpus, ticking, monkeypatch):
    built = []
    monkeypatch.setattr(MaskLogits, "stack", lambda logits: built.append(logits))
    data = report(edgepost, f"--model {corpus}/models/yolov8n-seg-heads.onnx")
    assert len(built) == data["calls"] + 1  # and the stream's one frame


def test_slow_recordings_are_not_all_gone_through(edgepost, ticking):
    assert report(edgepost, "--seconds 10")["calls"] == 4


def test_the_first_files_are_spread_and_memory_is_bounded():
    entries = [Entry(Path(str(number)), number) for number in range(6400)]
    read = files.read_some(entries, lambda path: int(path.name), lambda _: 32 << 20)
    assert [*read.values()] == [0, 3200, 1600, 4800]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        (f"{named('yolov8n')} {named('yolo26n')}", 1, "different models"),
        ("pictures", 1, "not a recording"),
        ("clip.mp4 --model toy.onnx", 1, "is a video"),
        (f"{named('yolov8n').parent} --model toy.onnx", 1, "need no --model"),
        ("--batch 2", 2, "needs --model"),
        ("--seconds nan", 2, "--seconds"),
    ],
    ids=["two models", "no model", "video", "recordings", "batch", "seconds"],
)
def test_mistakes_are_named(edgepost, line, status, words):
    assert words in edgepost(f"bench {line}", status).err


def test_contenders_take_turns_after_a_warm_up(ticking):
    calls = []
    both = [(calls.append, [["a"], ["b"]]), (calls.append, [["c"]])]
    assert [*turns.rounds(both, 0, fewest=2)] == [[[1e3, 1e3], [1e3]]] * 2
    assert "".join(calls) == "abc" * 3


def test_a_rate_counts_up_to_the_last_result(ticking):
    assert turns.frame_rate(iter, "ab", seconds=4) == 4 / 6


def test_frames_are_copied_until_no_cache_holds_them():
    frames = [[np.full(10 << 20, number, np.int8)] for number in range(2)]
    copies = [array for (array,) in turns.more_than_a_cache(frames)]
    assert [array[0] for array in copies] == [0, 1] * 4
    assert len({array.ctypes.data for array in copies}) == 8
