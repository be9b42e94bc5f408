"""Real windows, on a virtual screen with a window manager."""

import shutil
import signal
import subprocess
import sys

import pytest

from tests.helpers import ROOT, wait_until
from tests.viewing.results import running, running_edgepost, save_video

HEIGHT, WIDTH = 600, 800
STREAMS = """
import threading
from edgepost.sinks.window import WindowSink
from tests.viewing.results import Camera, result

stop = threading.Event()
windows = WindowSink(stop)
sizes = {"wide é": (2160, 3840), "tall": (3000, 500), "\\udcff": (9, 9)}
for name, size in sizes.items():
    windows.write(result(stream=Camera(f"camera {name}"), size=size))
print("shown", flush=True)
while not stop.wait(0.01):
    windows.poll()
windows.close()
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs X11")


@pytest.fixture(scope="module")
def screen():
    if not all(map(shutil.which, ["Xvfb", "openbox", "xdotool"])):
        pytest.skip("needs Xvfb, openbox and xdotool")
    server = f"Xvfb -displayfd 1 -noreset -screen 0 {WIDTH}x{HEIGHT}x24".split()
    with running(*server) as xvfb, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", f":{xvfb.stdout.readline().strip()}")
        patch.setenv("LC_ALL", "C.UTF-8")
        patch.delenv("QT_QPA_PLATFORM", raising=False)
        with running("openbox", "--startup", "echo ready") as manager:
            manager.stdout.readline()
            yield


def xdotool(*arguments):
    done = subprocess.run(
        ["xdotool", *arguments], capture_output=True, text=True, timeout=60
    )
    return done.stdout.splitlines()


def window(title):
    return wait_until(lambda: xdotool("search", "--onlyvisible", "--name", title))[0]


def press(key, title):
    xdotool("windowactivate", "--sync", window(title), "key", key)


def edges(title):
    lines = xdotool("getwindowgeometry", "--shell", window(title))
    x, y, width, height = (int(line.partition("=")[2]) for line in lines[1:5])
    return x, y, x + width, y + height


@pytest.mark.parametrize("key", ["q", "Escape", "alt+F4"])
def test_streams_share_the_screen_until_the_user_quits(screen, key):
    with running(sys.executable, "-c", STREAMS, cwd=ROOT) as process:
        assert process.stdout.readline() == "shown\n"

        def side_by_side():
            wide, tall, tiny = map(
                edges, ["camera wide", "camera tall", "camera [^wt]"]
            )
            apart = wide[2] <= tall[0] and wide[3] <= tiny[1]
            return apart and tall[2] <= WIDTH and tiny[3] <= HEIGHT

        assert wait_until(side_by_side)
        assert process.poll() is None
        press(key, "camera tall")
        assert process.wait(60) == 0


def test_pictures_wait_for_a_key_in_one_window(screen, edgepost):
    with running_edgepost("run pictures --model toy.onnx --show") as process:
        first = window(r"a\.png")
        press("shift", r"a\.png")
        press("Left", r"a\.png")
        assert window(r"b\.png") == first
        press("space", r"b\.png")
        assert process.wait(60) == 0


@pytest.mark.parametrize("how", ["alt+F4", signal.SIGTERM])
def test_the_wait_for_a_key_can_be_ended(screen, edgepost, how):
    line = f"run {'pictures ' * 50} --model toy.onnx --show"
    with running_edgepost(line) as process:
        if how == "alt+F4":
            press(how, r"a\.png")
        else:
            window(r"a\.png")
            process.send_signal(how)
        assert process.wait(60) == (0 if how == "alt+F4" else 128 + how)
        assert 0 < process.stdout.read().count(".png") < 100


def test_videos_play_in_turn_in_one_window(screen, edgepost):
    save_video("short.avi", 3)
    save_video("long.avi", 200)
    line = f"run short.avi {'long.avi ' * 500} --model toy.onnx --show --quiet"
    with running_edgepost(line) as process:
        shown = window(r"long\.avi")
        assert xdotool("search", "--onlyvisible", "--name", r"\.avi") == [shown]
        press("q", r"long\.avi")
        assert process.wait(60) == 0


@pytest.mark.parametrize("stale", [False, True])
def test_without_a_display_it_points_to_the_preview(edgepost, monkeypatch, stale):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    if stale:
        monkeypatch.setenv("DISPLAY", ":54321")
    error = edgepost("run --show", status=1).err
    assert "--preview" in error
    assert ("DISPLAY=:54321" if stale else "DISPLAY is not set") in error
