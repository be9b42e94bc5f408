import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from time import sleep

import cv2
import pytest

from tests.streams import footage


@pytest.fixture
def make_camera(tmp_path):
    footage.need_rtsp_server()
    made = []

    def make(row=1, password=None):
        made.append(footage.Camera(tmp_path, row, password))
        return made[-1]

    yield make
    for camera in made:
        camera.cut()


@pytest.fixture
def gstreamer():
    found = subprocess.run("gst-inspect-1.0 gdppay", shell=True, capture_output=True)
    if found.returncode:
        pytest.skip("needs GStreamer's tools and its bad plugins")


@pytest.fixture
def board_decoders(gstreamer, tmp_path, monkeypatch):
    """Gives the vendors' elements a stand-in; returns the log of pipelines."""
    standins = Path(__file__).parents[1] / "standins" / "gstreamer"
    monkeypatch.setenv("REAL_LAUNCHER", shutil.which("gst-launch-1.0"))
    monkeypatch.setenv("LAUNCH_LOG", str(tmp_path / "launched"))
    monkeypatch.setenv("PATH", str(standins), prepend=os.pathsep)
    return tmp_path / "launched"


@pytest.fixture
def start(edgepost):
    """Starts a command line as a process, in the folder of `edgepost`."""
    started = []
    hearing_signals = "env", "--default-signal"  # pytest may run under nohup

    def begin(line, before=""):
        started.append(
            subprocess.Popen(
                [*hearing_signals, "bash", "-c", before + footage.command(line)],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield begin
    for process in started:
        process.kill()
        process.wait()


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith("/camera"):
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
        self.end_headers()
        for number in range(60):
            jpeg = cv2.imencode(".jpg", footage.frame(number))[1].tobytes()
            head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
            self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
            sleep(0.01)
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path):
    """Serves the test's folder, and at /camera a Motion JPEG stream that drops."""
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(_Handler, directory=tmp_path)
    )
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()
