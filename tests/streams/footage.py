"""Videos and cameras whose frames tell which they are: a square moves along a row."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from tests import toy_model

COLUMNS = 10
TOY = (
    "--model toy.onnx --imgsz 320 --no-check --anchors '"
    + "32,32 32,32 32,32;" * 3
    + "'"
)
SYSTEM_PYTHON = "/usr/bin/python3"


def frame(number, row=1):
    return toy_model.picture(squares=[(32 * row, 32 * (number % COLUMNS), "red")])


def place_of(xyxy):
    """Returns the row and column of a box."""
    return int(xyxy[1] + xyxy[3]) // 64, int(xyxy[0] + xyxy[2]) // 64


def places(frames):
    return [place_of(each["detections"][0]["xyxy"]) for each in frames]


def write_video(path, frames=25, row=1):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(path), codec, 25, (320, 256))
    for number in range(frames):
        writer.write(frame(number, row))
    writer.release()


def read_video(path):
    """Returns the frames, and their rate."""
    capture = cv2.VideoCapture(str(path))
    rate, frames = capture.get(cv2.CAP_PROP_FPS), []
    while (picture := capture.read()[1]) is not None:
        frames.append(picture)
    return frames, rate


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def written(path):
    """Returns the whole lines of a file that may still grow."""
    text = Path(path).read_text() if Path(path).exists() else ""
    return lines(text.rpartition("\n")[0])


def command(line):
    return f"exec '{sys.executable}' -m edgepost {line}"


class Camera:
    """A real RTSP server."""

    def __init__(self, folder, row, password=None):
        self._pattern, self.port = str(Path(folder, f"row{row}-%d.png")), 0
        self._passwords = [password] if password else []
        for number in range(COLUMNS):
            cv2.imwrite(self._pattern % number, frame(number, row))
        self.start()
        login = f"admin:{password}@" if password else ""
        self.name = f"rtsp://127.0.0.1:{self.port}/live"
        self.url = self.name.replace("//", f"//{login}")

    def start(self):
        script = Path(__file__).with_name("rtsp_server.py")
        arguments = [script, str(self.port), self._pattern, *self._passwords]
        self.process = subprocess.Popen(
            [SYSTEM_PYTHON, *arguments], stdout=subprocess.PIPE
        )
        with self.process.stdout as said:
            self.port = int(said.readline())

    def cut(self):
        self.process.kill()
        self.process.wait()


def need_rtsp_server():
    probe = "import gi; gi.require_version('GstRtspServer', '1.0')"
    check = f'{SYSTEM_PYTHON} -c "{probe}" && gst-inspect-1.0 x264enc'
    if subprocess.run(check, shell=True, capture_output=True).returncode:
        pytest.skip("needs GStreamer's RTSP server, with python3-gi and x264enc")
