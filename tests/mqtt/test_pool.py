"""Whole `edgepost run` processes around one broker."""

import subprocess
import sys

import cv2
import pytest

from tests import toy_model
from tests.helpers import wait_until
from tests.mqtt.broker import png

FRAMES = 1000


def squares_of(number):
    """Returns a red and a blue square, at places that no other frame has."""
    cells = zip(divmod(number, 32), (64, 192), ("red", "blue"))
    return [
        (top + 32 * (cell // 8), 64 + 32 * (cell % 8), colour)
        for cell, top, colour in cells
    ]


def frames(numbers):
    return [
        (f"frames/{n}", png(toy_model.picture((384, 384), squares_of(n))))
        for n in numbers
    ]


def squares_in(answer):
    def corner(low, high):
        return round((low + high) / 2 - 16)

    boxes = [(*each["xyxy"], each["name"]) for each in answer["detections"]]
    return sorted((corner(y0, y1), corner(x0, x1), n) for x0, y0, x1, y1, n in boxes)


@pytest.fixture
def run(broker, tmp_path):
    """Starts a process; its `err()` is its standard error so far."""
    model, started = toy_model.save(tmp_path / "toy.onnx", size=(384, 384)), []

    def start(*arguments):
        command = [sys.executable, "-m", "edgepost", "run", "--model", model]
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as err:
            process = subprocess.Popen(
                [*command, *arguments], stdout=subprocess.DEVNULL, stderr=err
            )
        process.err = log.read_text
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
        print(process.err())


def test_no_frame_is_unanswered_when_a_worker_dies_and_the_broker_restarts(broker, run):
    peer = broker.start().peer("results")
    arguments = broker.url("share=boards/frames/+"), "--publish", broker.url("results")
    victim, survivor = run(*arguments), run(*arguments)
    wait_until(lambda: broker.count("Sending SUBACK to") == 2)

    def answered():
        return {int(answer["id"]) for answer in list(peer.heard)}

    for frame in frames(range(300)):
        peer.post(*frame)
    wait_until(lambda: len(answered()) >= 50)
    victim.kill()
    victim.wait()
    peer.send_all(frames(range(300, 700)))
    successor = run(*arguments)
    wait_until(lambda: broker.count("Received SUBSCRIBE from") == 3)
    broker.stop()
    broker.start()
    peer.send_all(frames(range(700, FRAMES)))

    wait_until(lambda: answered() == set(range(FRAMES)), 180)
    for answer in list(peer.heard):
        assert squares_in(answer) == squares_of(int(answer["id"]))
    for worker in (survivor, successor):
        worker.terminate()
        worker.wait(60)
        assert "Cannot publish" not in worker.err()


def test_a_bad_frame_is_answered_and_the_run_goes_on(broker, run):
    peer = broker.start().peer("results")
    run(broker.url("frames/#"), "--publish", broker.url("results"))
    peer.send_all([("frames/bad", b"no picture")])
    peer.send_all(frames([7]))
    wait_until(lambda: broker.count("Received PUBACK from") == 2)
    wait_until(lambda: len(peer.heard) == 2)
    bad, good = peer.heard
    assert (bad["id"], good["id"]) == ("bad", "7")
    assert "cannot be read as a picture" in bad["error"]
    assert squares_in(good) == squares_of(7)


def test_a_refused_result_ends_a_worker_that_waits_for_frames(broker, run):
    rules = "topic readwrite frames/#\n"
    settings = {**broker.with_users({"ann": "a"}, rules), "allow_anonymous": "true"}
    peer = broker.start(**settings).peer()
    worker = run(broker.url("frames/+"), "--publish", broker.url("results"))
    peer.send_all(frames([0]))
    assert worker.wait(60) != 0
    assert "Allow this user to write" in worker.err()
    assert not broker.count("Received PUBACK from")


def test_publishes_the_results_of_files(broker, run, tmp_path):
    peer, picture = broker.start().peer("results"), tmp_path / "a.png"
    cv2.imwrite(str(picture), toy_model.picture((384, 384), squares_of(40)))
    assert run(picture, "--publish", broker.url("results")).wait(60) == 0
    (answer,) = wait_until(lambda: peer.heard)
    assert (answer["source"], squares_in(answer)) == (str(picture), squares_of(40))
