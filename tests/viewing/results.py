"""Results to show and to track, and commands that run beside a test."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from edgepost import Postprocessor
from edgepost.detections import Detections
from edgepost.sinks.base import Result
from edgepost.sources.base import Origin, Source
from edgepost.sources.recordings import read_recording
from tests import recorded, toy_model

TASKS = ["yolov8n", "yolov8n-seg", "yolov8n-pose", "yolo26n-obb"]


class Camera(Source):
    def __init__(self, name="camera", **attributes):
        super().__init__(name, "camera")
        vars(self).update(attributes)

    def shots(self, stop):
        yield from ()


@lru_cache(maxsize=None)
def _layout(names):
    layout = recorded.load()[0]
    return replace(layout, names=names + layout.names[len(names) :])


def result(
    rows=(), stream=None, frame=0, size=(360, 640), grey=90, names=(), **details
):
    """Takes rows of corners, score and class, best first."""
    rows = np.array(rows, np.float32).reshape(-1, 6)
    found = Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int64))
    origin = Origin(stream.name if stream else f"{frame}.jpg", frame, stream, details)
    return _on_grey(origin, size, found, _layout(names), grey)


def replayed(folder, conf=0.25, frame=0, **options):
    path = recorded.named(folder)
    layout, outputs = recorded.load(path)
    box = read_recording(path).letterbox
    (found,) = Postprocessor(layout, conf=conf, **options)(outputs, letterboxes=[box])
    return _on_grey(Origin(folder, frame), box.picture_size, found, layout, 90)


def _on_grey(origin, size, found, layout, grey):
    return Result(
        origin, size, found, layout, {}, lambda: np.full((*size, 3), grey, np.uint8)
    )


def save_video(path, frames):
    """A red square that moves right a cell every other frame, and a blue one."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 30, (320, 256))
    for frame in range(frames):
        red = 64, 64 + 32 * (frame // 2 % 6), "red"
        writer.write(toy_model.picture(squares=[red, (192, 32, "blue")]))
    writer.release()


@contextmanager
def running(*command, **options):
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def running_edgepost(line, **options):
    return running(sys.executable, "-m", "edgepost", *line.split(), **options)
