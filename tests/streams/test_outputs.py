"""What a run writes, however it ends."""

import json
import os
import pty
import shutil
import signal
import subprocess
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from edgepost.sinks import annotated
from edgepost.sources.labels import read_labels
from edgepost.timing import Tally
from tests import recorded
from tests.helpers import wait_until
from tests.streams import footage
from tests.streams.footage import (
    TOY,
    lines,
    names_in,
    read_video,
    write_video,
    written,
)

ALL = "--save out --save-txt out --coco out/a.json --jsonl out/a.jsonl"


def coco():
    return json.loads(Path("out/a.json").read_text())


def test_all_outputs_at_once_agree(edgepost):
    write_video("clip.mp4", 12)
    out = edgepost(f"run clip.mp4 {TOY} {ALL} --save-conf").out
    assert out.count("clip.mp4 frame") == 1
    assert "clip.mp4 frame 0: 1 red" in out
    assert coco()[2] == {
        "image_id": "clip_2",
        "category_id": 1,
        "bbox": [64, 32, 32, 32],
        "score": pytest.approx(0.95, abs=0.05),
    }
    *label, score = Path("out/clip_2.txt").read_text().split()
    assert label == ["0", "0.25", "0.1875", "0.1", "0.125"]
    assert float(score) == pytest.approx(coco()[2]["score"], abs=1e-5)
    frames, rate = read_video("out/clip.mp4")
    assert (len(frames), len(written("out/a.jsonl")), rate) == (12, 12, 25)
    assert frames[2][64, 70:90, 1].min() > 100  # the box's green lower edge


def test_sources_with_one_stem_keep_their_own_files(edgepost):
    write_video("one/a.mp4", 2)
    write_video("two/A.avi", 3)
    for name in ("a_1.png", "7.png", "007.png"):
        shutil.copy("pictures/a.png", f"one/{name}")
    edgepost(f"run one two pictures/a.png {TOY} {ALL}")
    assert len({row["image_id"] for row in coco()}) == len(coco()) == 9
    assert len([*Path("out").glob("*.txt")]) == 9
    assert [len(read_video(f"out/{x}.mp4")[0]) for x in ("a", "A-2")] == [2, 3]
    assert coco()[0]["image_id"] == 7


def test_saving_beside_the_input_can_be_repeated_and_costs_no_input(edgepost):
    write_video("out/a.mp4", 5)
    original = Path("out/a.mp4").read_bytes()
    for _ in range(2):
        edgepost(f"run out {TOY} {ALL}")
        assert len(coco()) == 5
    saved = Path("out/a-2.mp4").read_bytes()
    edgepost(f"run out/a.mp4 out/a-2.mp4 {TOY} --save out")
    assert Path("out/a.mp4").read_bytes() == original
    assert Path("out/a-2.mp4").read_bytes() == saved
    assert len(read_video("out/a-3.mp4")[0]) == 5


def test_an_edited_picture_and_a_pipelines_input_are_kept(edgepost, gstreamer):
    write_video("a.mp4", 5)
    edgepost(f"run pictures/b.png a.mp4 {TOY} --save out")
    Path("out/b.jpg").write_bytes(Path("out/b.jpg").read_bytes() + b"edit")
    pipeline = "'filesrc location=out/a.mp4 ! decodebin'"
    edgepost(f"run pictures/b.png a.mp4 {pipeline} {TOY} --save out")
    assert names_in("out") == ["a-2.mp4", "a.mp4", "b-2.jpg", "b.jpg", "pipeline.mp4"]


def test_labels_replace_only_what_is_as_edgepost_wrote_it(edgepost):
    edgepost(f"run pictures {TOY} --save-txt out")
    edgepost(f"run pictures {TOY} --save-txt out --classes red")
    assert names_in("out") == ["a.txt"]
    Path("out/a.txt").write_text("corrected")
    assert "edited" in edgepost(f"run pictures {TOY} --save-txt out", 1).err
    assert Path("out/a.txt").read_text() == "corrected"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--coco instances.json", "would overwrite"),
        ("--coco a --jsonl ./a", "the same file"),
        ("--coco -", "name of a file"),
        ("--save-conf", "needs --save-txt"),
        ("--save rtsp://a:b@127.0.0.1/1", "rtsp:/127.0.0.1/1 is an address"),
        ("0", "needs --model"),
        ("''", "is empty"),
    ],
)
def test_wrong_outputs_are_refused(edgepost, options, message):
    Path("instances.json").write_text('{"images": []}')
    assert message in edgepost(f"run {options}", 2).err
    assert Path("instances.json").read_text() == '{"images": []}'


def test_a_run_without_detections_gives_an_empty_results_file(edgepost):
    for _ in range(2):
        edgepost("run --conf 0.99 --coco out/a.json")
    assert coco() == []


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("yolov8n", 4),
        ("yolov8n-pose", 4 + 51),
        ("yolo26n-obb", 8),
        ("yolov8n-seg", None),
    ],
)
def test_labels_of_each_task(edgepost, model, values):
    recording = min((recorded.DATA / "recordings" / model).glob("*.npz"))
    result = edgepost(f"run '{recording}' --save-txt out --coco out/a.json --jsonl -")
    (frame,), path = lines(result.out), Path("out", f"{recording.stem}.txt")
    rows = [line.split() for line in path.read_text().splitlines()]
    assert len(rows) == len(coco()) == len(frame["detections"]) > 0
    assert values is None or {len(row) for row in rows} == {1 + values}
    boxes = np.array([each["xyxy"] for each in frame["detections"]]).reshape(-1, 2, 2)
    centres = boxes.mean(axis=1) / [frame["width"], frame["height"]]
    labels = np.float32(rows) if "pose" in model else read_labels(path)
    np.testing.assert_allclose(labels[:, 1:3], centres, atol=0.03)


def test_a_live_video_lasts_as_long_as_it_took(edgepost, web, monkeypatch):
    edgepost(f"run {web}/camera {TOY} {ALL} --max-frames 70")
    times = [frame["timestamp"] for frame in written("out/a.jsonl")]
    frames, rate = read_video(*Path("out").glob("*.mp4"))
    assert len(frames) == 70
    assert 69 / rate == pytest.approx(times[-1] - times[0], rel=0.02)

    monkeypatch.setattr(annotated, "LIVE_FILE_SECONDS", 0.1)
    edgepost(f"run {web}/camera {TOY} --save parts --max-frames 70")
    parts = [len(read_video(path)[0]) for path in Path("parts").iterdir()]
    assert len(parts) > 1
    assert sum(parts) == 70


@pytest.mark.parametrize(
    ("number", "live", "status"),
    [
        (signal.SIGINT, False, 130),
        (signal.SIGTERM, False, 143),
        (signal.SIGINT, True, 0),
        (signal.SIGHUP, True, 0),
    ],
)
def test_a_signal_leaves_every_output_complete(start, web, number, live, status):
    write_video("a.mp4", 1 if live else 3000)
    process = start(f"run {f'{web}/camera' if live else 'a.mp4'} {TOY} {ALL} --json")
    out = process.stdout.read(3000)
    for _ in range(2):  # as `timeout` does
        os.killpg(process.pid, number)
    frames = json.loads(out + process.stdout.read())
    assert process.wait() == status
    assert "p99" in process.stderr.read()
    assert 5 < len(frames) < 3000
    assert len(frames) == len(lines(Path("out/a.jsonl").read_text())) == len(coco())
    assert len(frames) == len(read_video(*Path("out").glob("*.mp4"))[0])
    assert len(frames) == len([*Path("out").glob("*.txt")])


def test_ctrl_c_during_an_import_that_would_swallow_it(edgepost, monkeypatch):
    def swallowing(name):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return import_module(name)

    monkeypatch.setattr("edgepost.runtimes.import_module", swallowing)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert edgepost(f"run pictures {TOY}", status=130).err == "Aborted.\n"
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("output", ["--jsonl -", "--json", ""])
def test_a_closed_pipe_ends_the_run(start, output):
    write_video("a.mp4", 500)
    process = start(f"run pictures a.mp4 {TOY} --coco out/a.json {output}")
    process.stdout.close()
    said = process.stderr.read()
    assert process.wait() == 1
    assert said.endswith("the program that read it has ended.\n")
    assert "Traceback" not in said


def test_a_full_disk_leaves_whole_lines(start):
    write_video("a.mp4", 100)
    process = start(f"run a.mp4 {TOY} --jsonl a.jsonl", before="ulimit -f 4; ")
    assert "Cannot write a.jsonl: File too large" in process.communicate()[1]
    assert process.returncode == 1
    assert len(lines(Path("a.jsonl").read_text())) > 10


@pytest.mark.parametrize("option", ["--jsonl /dev/full", "--coco /dev/full"])
def test_a_full_disk_is_named(edgepost, option):
    assert "/dev/full: No space left" in edgepost(f"run {option}", 1).err


def test_a_video_ends_before_the_disk_is_full(edgepost, monkeypatch):
    write_video("a.mp4")
    free, usage = iter([1 << 30] * 11), shutil.disk_usage(".")
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(free=next(free, 0))
    )
    assert "the disk is full" in edgepost(f"run a.mp4 {TOY} --save out", 1).err
    assert len(read_video("out/a.mp4")[0]) == 10


@pytest.mark.parametrize(("source", "shown"), [("a.mp4", "/3000 "), ("", " frames/s")])
def test_a_terminal_shows_progress(edgepost, web, source, shown):
    write_video("a.mp4", 3000 if source else 1)
    ours, theirs = pty.openpty()
    line = footage.command(f"run {source or f'{web}/camera'} {TOY}")
    seen = bytearray()

    def watch():
        with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while data := terminal.read(1000):
                seen.extend(data)

    threading.Thread(target=watch).start()
    script = f"stty cols 100 rows 20 <&2; {line}"
    with subprocess.Popen(["bash", "-c", script], stderr=theirs) as process:
        os.close(theirs)
        try:
            wait_until(lambda: shown.encode() in seen)
        finally:
            process.terminate()
    wait_until(lambda: b"p99" in seen)


def test_percentiles_are_within_a_percent():
    times, tally = np.random.default_rng(0).lognormal(1, 1, 10_000), Tally()
    for time in times:
        tally.add({"read": time})
    for percent in (50, 99):
        expected = np.percentile(times, percent)
        assert tally.percentiles(percent) == {"read": pytest.approx(expected, rel=0.01)}
