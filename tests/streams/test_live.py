"""Cameras and streams."""

import os
import signal
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgepost import Detector, pipeline
from edgepost.addresses import with_escaped_login, without_secrets
from edgepost.runtimes.onnx import OnnxRuntime
from edgepost.sources import capture, video
from edgepost.sources.arguments import find_sources
from edgepost.sources.base import Origin, Shot, Source
from edgepost.sources.mixer import Mixer
from tests import toy_model
from tests.helpers import own_threads, wait_until
from tests.streams import footage
from tests.streams.footage import TOY, lines, place_of, places, written

PASSWORD = "s3cr@t/#?! x"


class Ticker(Source):
    """A camera whose frames come when the test says so."""

    live = drops = True

    def __init__(self, row):
        super().__init__(f"row {row}", "row")
        self.row, self.sent, self._ticks = row, 0, threading.Semaphore(0)

    def tick(self, frames):
        goal = self.sent + frames
        for _ in range(frames):
            self._ticks.release()
        wait_until(lambda: self.sent == goal)

    def shots(self, stop):
        while not stop.is_set():
            if self._ticks.acquire(timeout=0.01):
                origin = Origin(self.name, self.sent, self, {"number": self.sent})
                yield Shot(origin, footage.frame(self.sent, self.row))
                self.sent += 1


def toy(tmp_path, batch=1, **options):
    model = toy_model.save(tmp_path / "toy.onnx", batch=batch)
    return Detector(model, imgsz=320, check=False, anchors=[[32] * 6] * 3, **options)


def during_inference(monkeypatch, action):
    infer = OnnxRuntime.infer

    def slow(self, tensor, slot):
        action(len(tensor))
        return infer(self, tensor, slot)

    monkeypatch.setattr(OnnxRuntime, "infer", slow)


def served(detector, sources, frames):
    with closing(Mixer(sources, threading.Event())) as mixer:
        for source in sources:
            source.tick(1)
        return [*pipeline.serve(detector, mixer, frames)]


def test_a_frame_ages_by_two_runs_at_most(tmp_path, monkeypatch):
    """Three frames come during each run, as with 30 a second and 100 ms."""
    camera, sent_by_end = Ticker(1), []

    def run(_):
        camera.tick(3)
        sent_by_end.append(camera.sent)

    with toy(tmp_path) as detector:
        during_inference(monkeypatch, run)
        results = served(detector, [camera], 20)
    numbers = [result.origin.details["number"] for result in results]
    assert max(np.subtract(sent_by_end, numbers)) <= 2 * 3 + 1
    assert [result.origin.frame for result in results] == [*range(20)]
    assert [r.origin.frame + r.origin.details["dropped"] for r in results] == numbers
    assert numbers[-1] > 40
    assert [place_of(result.detections.xyxy[0]) for result in results] == [
        (1, number % footage.COLUMNS) for number in numbers
    ]
    assert not own_threads()


def test_a_fast_stream_takes_no_more_turns_than_a_slow_one(tmp_path, monkeypatch):
    cameras = [Ticker(row) for row in range(3)]
    with toy(tmp_path) as detector:
        during_inference(monkeypatch, lambda _: [*map(Ticker.tick, cameras, (9, 1, 1))])
        results = served(detector, cameras, 15)
    assert [*Counter(result.origin.name for result in results).values()] == [5] * 3


def test_streams_are_batched_and_a_silent_one_holds_up_none(tmp_path, monkeypatch):
    cameras, sizes = [Ticker(row) for row in range(4)], []

    def run(size):
        sizes.append(size)
        for camera in cameras[:3]:
            camera.tick(1)

    with toy(tmp_path, batch="n", streams=4) as detector:
        during_inference(monkeypatch, run)
        results = served(detector, cameras, 16)
    assert (sizes[0], max(sizes[1:])) == (4, 3)
    for result in results:
        assert place_of(result.detections.xyxy[0])[0] == result.origin.stream.row


def test_four_rtsp_streams_of_which_one_is_cut(make_camera, tmp_path):
    cameras = [make_camera(row) for row in range(4)]
    sources = find_sources([camera.url for camera in cameras])
    stop, turns, during_cut = threading.Event(), Counter(), []

    def cut():
        try:
            wait_until(lambda: min(turns[source] for source in sources) > 20)
            cameras[0].cut()
            for _ in range(3):
                before = turns.copy()
                time.sleep(1)
                during_cut.append(turns - before)
            cameras[0].start()
            goal = turns[sources[0]] + 20
            wait_until(lambda: turns[sources[0]] > goal)
        finally:
            stop.set()

    with toy(tmp_path) as detector, closing(Mixer(sources, stop)) as mixer:
        threading.Thread(target=cut).start()
        for result in pipeline.serve(detector, mixer):
            source = result.origin.stream
            assert result.origin.frame == turns[source]
            turns[source] += 1
            reds = result.picture()[16::32, 16::32, 2]
            square = np.unravel_index(reds.argmax(), reds.shape)
            assert square[0] == sources.index(source)
            assert [*map(place_of, result.detections.xyxy)] == [square]
    assert [source.reconnections for source in sources] == [1, 0, 0, 0]
    assert [set(second) for second in during_cut[1:]] == [set(sources[1:])] * 2


@pytest.mark.parametrize("board", ["cpu", "rk3588"])
def test_a_camera_that_goes_silent_is_opened_again(
    make_camera, board_decoders, edgepost, monkeypatch, board
):
    monkeypatch.setattr(capture, "PATIENCE_SECONDS", 2)
    camera = make_camera()

    def freeze():
        wait_until(lambda: written("a.jsonl"))
        camera.process.send_signal(signal.SIGSTOP)
        time.sleep(4)
        camera.process.send_signal(signal.SIGCONT)

    threading.Thread(target=freeze).start()
    options = f"--board {board} --jsonl a.jsonl --max-frames 60"
    said = edgepost(f"run {camera.url} {TOY} {options}").err
    assert "is back" in said
    assert "1 reconnection" in said


@pytest.mark.parametrize("board", ["cpu", "rk3588"])
def test_a_password_opens_the_camera_and_shows_nowhere(
    make_camera, board_decoders, start, board
):
    camera = make_camera(password=PASSWORD)
    wrong = camera.url.replace("s3cr", "s3cr-wrong")
    process = start(
        f"run '{camera.url}' '{wrong}' {TOY} --board {board} --save out "
        "--save-txt out --coco out/a.json --jsonl out/a.jsonl"
    )
    while "Trying again" not in (said := process.stderr.readline()):
        assert said
    wait_until(lambda: len(written("out/a.jsonl")) > 5)
    process.terminate()
    said += "".join(process.communicate())
    assert "Check the path, user and password" in said
    assert "by the CPU" not in said
    assert {frame["source"] for frame in written("out/a.jsonl")} == {camera.name}
    assert "s3cr" not in said
    for file in Path("out").iterdir():
        assert b"s3cr" not in os.fsencode(file) + file.read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "run {} --model toy.onnx",
        "run {}",
        "run --max-frames {}",
        "run --model {}",
        "record {} --model toy.onnx",
        "inspect {}",
        "doctor {}",
    ],
)
def test_errors_hide_passwords(start, line):
    process = start(line.format("ftp://admin:s3cr@t@127.0.0.1/live"))
    said = "".join(process.communicate())
    assert process.returncode
    assert "s3cr" not in said


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("rtsp://a:p@ss@h:554/1", "rtsp://h:554/1"),
        ("rtsp://a:12/3#4@h/1 is down", "rtsp://h/1 is down"),
        ("rtsp://a:tw@o words@h/1", "rtsp://h/1"),
        ("rtsp://a@b.org:pw@h/1", "rtsp://h/1"),
        ("http://token@h/1", "http://h/1"),
        ("http://h/a.cgi?user=a&pwd=x&n=1", "http://h/a.cgi?user=a&pwd=***&n=1"),
        ("rtsp://h/user=a_password=x_channel=1", "rtsp://h/user=a_password=***"),
        ('rtspsrc user-pw="a b" ! x', "rtspsrc user-pw=*** ! x"),
        ("x location=rtsp://h:1/a user-pw=p@ss", "x location=rtsp://h:1/a user-pw=***"),
        ("http://h:80/a?apikey=p@ss: it ended", "http://h:80/a?apikey=***: it ended"),
        ("rtsp://a:mykey=x@h/1", "rtsp://h/1"),
        ("Cannot read admin:pw@h:554/1: no", "Cannot read h:554/1: no"),
        ("http://h/clip@2x.mp4", "http://h/clip@2x.mp4"),
        ("rtsp://h:554/live", "rtsp://h:554/live"),
    ],
)
def test_secrets_are_left_out(typed, shown):
    assert without_secrets(typed) == shown


@pytest.mark.parametrize(
    ("typed", "escaped"),
    [
        ("rtsp://a:p@s#%@h/1", "rtsp://a:p%40s%23%25@h/1"),
        ("rtsp://a:p%40s@h/1", "rtsp://a:p%40s@h/1"),
        ("http://h:80/clip@2x.mp4", "http://h:80/clip@2x.mp4"),
    ],
)
def test_logins_are_escaped(typed, escaped):
    assert with_escaped_login(typed) == escaped


def test_motion_jpeg_reconnects_and_counts_on(edgepost, web):
    result = edgepost(f"run {web}/camera.mjpg {TOY} --jsonl - --max-frames 70")
    assert [frame["frame"] for frame in lines(result.out)] == [*range(70)]
    assert "is back" in result.err


def test_live_results_are_appended(edgepost, web):
    for _ in range(2):
        edgepost(f"run {web}/camera {TOY} --jsonl a.jsonl --max-frames 3")
    assert [frame["frame"] for frame in written("a.jsonl")] == [0, 1, 2] * 2


def test_a_live_pipeline_is_told_from_a_finite_one(edgepost, gstreamer):
    for live in (0, 1):
        source = f"'videotestsrc is-live={live} num-buffers=5'"
        frames = lines(edgepost(f"run {source} {TOY} --jsonl -").out)
        assert {"dropped" in frame for frame in frames} == {bool(live)}


def test_a_camera_that_is_unplugged_comes_back(edgepost, monkeypatch):
    footage.write_video("a.mp4", 1)
    real, attempts = cv2.VideoCapture, count()

    def plugged_in_by_turns(device, _):
        assert device == 3
        return real("absent.mp4" if next(attempts) % 2 else "a.mp4")

    monkeypatch.setattr(cv2, "VideoCapture", plugged_in_by_turns)
    result = edgepost(f"run 3 {TOY} --jsonl - --max-frames 2")
    assert places(lines(result.out)) == [(1, 0)] * 2
    assert "3 is back" in result.err


def test_waits_double_up_to_a_limit():
    class Stop(threading.Event):
        def wait(self, seconds):
            waits.append(seconds)
            if len(waits) == 7:
                self.set()

    waits = []
    assert not [*find_sources(["/dev/video999"])[0].shots(Stop())]
    assert waits == [0.25, 0.5, 1, 2, 4, 4, 4]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{web}/absent", "its host answers 404"),
        ("rtsp://127.0.0.1:port/a", "host or port is malformed"),
        ("/dev/video999", "it is not there"),
        ("'nosuchsrc device=/dev/a ! queue'", "device=/dev/a ! queue cannot be read"),
    ],
)
def test_a_stream_that_never_opens_fails_the_run_after_the_others(
    edgepost, web, monkeypatch, source, message
):
    monkeypatch.setattr(video, "_HOPE_SECONDS", 0)
    result = edgepost(f"run {source.format(web=web)} pictures {TOY} --jsonl -", 1)
    assert len(lines(result.out)) == 2
    assert message in result.err


def test_the_caller_gets_turns_while_every_stream_is_silent(tmp_path):
    stop, threads = threading.Event(), []

    def idle():
        threads.append(threading.current_thread())
        stop.set()

    with toy(tmp_path) as detector, closing(Mixer([Ticker(0)], stop)) as mixer:
        assert not [*pipeline.serve(detector, mixer, idle=idle)]
    assert set(threads) == {threading.current_thread()}
