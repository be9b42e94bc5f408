"""Streams: order, bounds, failures and endings."""

import gc
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice, repeat
from queue import Queue

import numpy as np
import pytest

from edgepost import Detector, EdgepostError
from edgepost.files import SAMPLE
from tests import toy_model
from tests.helpers import ROOT, own_threads, python
from tests.test_detector import SQUARE_ANCHORS


@pytest.fixture(
    params=[
        ("cpu", {}),
        ("cpu", {"workers": 3}),
        ("jetson", {}),
        ("jetson", {"workers": 2}),
    ],
    ids=str,
)
def make(request, tmp_path):
    board, settings = request.param
    if board == "jetson":
        request.getfixturevalue("plans")
    model = toy_model.save(tmp_path / "toy.onnx", zero_point=0, batch="n")
    options = {"imgsz": (32, 256), "anchors": SQUARE_ANCHORS, **settings}
    return lambda **more: Detector(model, board, **{**options, **more})


def frame(number, rows=32):
    """Each frame shows its number, modulo 8, by the place of its square."""
    return toy_model.picture((rows, 256), [(0, number % 8 * 32, "red")])


def number_in(found):
    (box,) = found.xyxy
    return round(box[0] / 32)


@pytest.mark.parametrize("batch", [1, 3])
def test_results_keep_to_their_frames_though_the_source_reuses_its_buffer(make, batch):
    def camera(buffer=frame(0)):  # noqa: B008
        for number in range(20):
            buffer[:] = frame(number)
            yield buffer

    with make(batch=batch) as detector:
        found = [*detector.stream(camera())]
    assert [*map(number_in, found)] == [number % 8 for number in range(20)]


def test_a_batch_ends_where_the_size_changes(make):
    frames = [frame(n, rows) for n, rows in enumerate([64, 64, 128, 64, 64, 64, 64])]
    with make(batch=3, imgsz=256) as detector:
        traces = [*detector.traces(frames)]
    assert [number_in(trace.detections) for trace in traces] == [*range(7)]
    assert all(trace.picture is each for trace, each in zip(traces, frames))


def test_a_result_does_not_wait_for_the_next_frame(make):
    requests = Queue()
    with make() as detector:
        stream = detector.stream(frame(n) for n in iter(requests.get, None))
        for number in range(3):
            requests.put(number)
            assert number_in(next(stream)) == number
        requests.put(None)
        assert [*stream] == []


def test_an_endless_source_is_read_only_a_little_ahead(make):
    numbers = count()
    with make() as detector:
        stream = detector.stream(map(frame, numbers))
        assert len([*islice(stream, 5)]) == 5
        time.sleep(0.3)
        assert next(numbers) <= 5 + 8


def test_calls_from_inside_a_stream_and_from_other_threads(make):
    with make() as detector, ThreadPoolExecutor(4) as threads:
        for number, found in enumerate(detector.stream(map(frame, range(6)))):
            others = threads.map(detector, map(frame, range(5)))
            assert [*map(number_in, others)] == [*range(5)]
            assert number_in(found) == number_in(detector(frame(number))) == number


@pytest.mark.parametrize("batch", [1, 2])
def test_failures_come_after_the_frames_before_them(make, batch):
    def breaking():
        yield from map(frame, range(3))
        raise OSError("unplugged")

    with make(batch=batch) as detector:
        for frames, error, message in [
            (breaking, OSError, "unplugged"),
            (
                lambda: [*map(frame, range(3)), None, frame(4)],
                EdgepostError,
                "cv2.imread",
            ),
        ] * 4:
            stream = detector.stream(frames())
            assert [*map(number_in, islice(stream, 3))] == [0, 1, 2]
            with pytest.raises(error, match=message):
                next(stream)


def test_what_is_no_sequence_of_frames(make):
    with make() as detector:
        for frames in (frame(0), "video.mp4", 0):
            with pytest.raises(EdgepostError, match="list or generator of pictures"):
                next(detector.stream(frames))
        stacked = np.stack([frame(1), frame(2)])
        assert [*map(number_in, detector.stream(stacked))] == [1, 2]


def test_closing_ends_streams_and_threads(make):
    before, detector = own_threads(), make()
    stream = detector.stream(repeat(frame(1)))
    next(stream)
    detector.close()
    assert own_threads() <= before
    with pytest.raises(EdgepostError, match="closed"):
        list(stream)
    with pytest.raises(EdgepostError, match="closed"):
        detector(frame(1))


def test_a_source_is_left_alone_once_the_loop_has_ended(make):
    reading = threading.Event()

    def slow():
        while True:
            reading.set()
            time.sleep(0.05)
            reading.clear()
            yield frame(0)

    with make() as detector:
        for _ in detector.stream(slow()):
            break
        assert not reading.is_set()


@pytest.mark.parametrize("way", [{}, {"zero_copy": True}, {"runtime": "rknnlite"}])
def test_an_abandoned_stream_releases_every_context(make_npu, no_collector, way):
    before, npu = own_threads(), make_npu([SAMPLE], delay_ms=5)
    stream = Detector(npu.model, "rk3588", **way).stream(repeat(npu.frame(0)))
    next(stream)
    assert len(npu.live_contexts()) == 3
    del stream
    assert not npu.live_contexts()
    assert own_threads() <= before


def test_a_detector_that_its_own_thread_collects_is_released(make_npu):
    npu = make_npu([SAMPLE])
    doomed = Detector(npu.model, "rk3588")
    doomed.cycle, finisher = doomed, next(iter(doomed._pool._free)).finisher
    del doomed
    finisher.submit(gc.collect).result()
    for thread in threading.enumerate():
        if thread.name == "closing edgepost":
            thread.join()
    assert not npu.live_contexts()


ENDLESS = """
import itertools, sys, numpy, edgepost
detector = edgepost.Detector(*sys.argv[1:])
stream = detector.stream(itertools.repeat(numpy.zeros((32, 64, 3), "u1")))
for number, _ in enumerate(stream):
    if number == 3:
        print("running", flush=True)
"""


@pytest.mark.parametrize("board", ["rk3588", "jetson"])
def test_ctrl_c_ends_a_program_cleanly(request, tmp_path, board):
    if board == "jetson":
        request.getfixturevalue("plans")
        model = toy_model.save(tmp_path / "toy.onnx", (32, 64), zero_point=0)
    else:  # the fixture checks that no context is left
        model = request.getfixturevalue("make_npu")([SAMPLE], delay_ms=5).model
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS, model, board],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as program:
        assert program.stdout.readline() == "running\n"
        program.send_signal(signal.SIGINT)
        errors = program.communicate(timeout=60)[1]
    assert program.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in errors.splitlines()
    assert errors.count("Traceback") == 1


def test_a_forked_child_is_refused_and_leaves_the_contexts_alone(make_npu):
    npu = make_npu([SAMPLE])
    ran = python(
        "import os, sys, edgepost\n"
        "from edgepost.frames import sample_frame\n"
        f"detector = edgepost.Detector('{npu.model}', 'rk3588')\n"
        "if os.fork():\n"
        "    os.wait()\n"
        "print(len(detector(sample_frame().pixels)))"
    )
    assert "Make one in each process" in ran.stderr
    assert int(ran.stdout) > 0
