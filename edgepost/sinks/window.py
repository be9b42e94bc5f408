"""Shows annotated frames in windows."""

from __future__ import annotations

import ctypes
import math
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from threading import Event
from time import monotonic

import click
import cv2

from edgepost.errors import BackendError
from edgepost.sinks.base import Result
from edgepost.sinks.drawing import annotate, shrunk
from edgepost.sources.base import Source
from edgepost.types import Size

_QUIT_KEYS = (ord("q"), ord("Q"), 27)
_MODIFIER_KEYS = range(0xFFE1, 0xFFEF)  # X11's Shift to Hyper: Alt-Tab is no answer
_REFRESH_SECONDS = 1 / 60
_USUAL_SCREEN = (720, 1280)
_SCREEN_SHARE = 0.85  # the rest is for title bars and panels
_SHORTEST_SIDE = 100
_PROBE = "import cv2; cv2.namedWindow('edgepost')"
_INSTEAD = "or use --preview to watch in a browser."


@dataclass
class _Window:
    key: str
    picture_size: Size
    size: Size = _USUAL_SCREEN
    title: str = ""
    drawn: float = -math.inf


class WindowSink:
    """A window per stream, and one for all files. For the main thread alone.

    q, Esc and closing a window set `stop`.
    """

    def __init__(self, stop: Event) -> None:
        _check_display()
        self._stop, self._screen = stop, _screen_size()
        self._windows: dict[Source | None, _Window] = {}

    def write(self, result: Result) -> None:
        stream = result.origin.stream
        if self._stop.is_set():
            return
        window = self._windows.get(stream) or self._open(stream, result.size)
        if stream and monotonic() - window.drawn < _REFRESH_SECONDS:
            return
        if window.picture_size != result.size:
            window.picture_size = result.size
            self._arrange()
        cv2.imshow(window.key, annotate(shrunk(result, _drawn_size(window))))
        name = click.format_filename(result.origin.name)
        title = name if stream else f"{name} (any key: next, q: quit)"
        if title != window.title:
            window.title = title
            cv2.setWindowTitle(window.key, title)
        if stream:
            self.poll()
            window.drawn = monotonic()
        # In short waits, as Python's signal handlers run only between them.
        while not (stream or self._stop.is_set() or self._key_pressed(50)):
            pass

    def poll(self) -> None:
        """Keeps the windows responsive; call it while no frame arrives."""
        if self._windows:
            self._key_pressed(1)

    def close(self) -> None:
        if self._windows:
            self._windows.clear()
            cv2.destroyAllWindows()
            cv2.waitKey(1)

    def _key_pressed(self, milliseconds: int) -> bool:
        # waitKey gives the low byte alone, which makes a Q of the left arrow.
        code = cv2.waitKeyEx(milliseconds)
        key = code & 0xFFFF
        if key in _QUIT_KEYS or any(map(_is_closed, self._windows.values())):
            self._stop.set()
        return code != -1 and key not in _MODIFIER_KEYS

    def _open(self, stream: Source | None, picture_size: Size) -> _Window:
        """Files are read in turn, so each takes over the last one's window."""
        files = [each for each in self._windows if _is_file(each)]
        if files and _is_file(stream):
            window = self._windows[stream] = self._windows.pop(files[0])
            window.drawn = -math.inf
            return window
        window = _Window(f"edgepost {len(self._windows)}", picture_size)
        cv2.namedWindow(window.key, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        self._windows[stream] = window
        self._arrange()
        return window

    def _arrange(self) -> None:
        """Lays the windows out in a grid, none larger than its picture."""
        columns = math.ceil(math.sqrt(len(self._windows)))
        rows = math.ceil(len(self._windows) / columns)
        down, across = self._screen[0] // rows, self._screen[1] // columns
        for index, window in enumerate(self._windows.values()):
            height, width = window.picture_size
            factor = min(1, _SCREEN_SHARE * min(down / height, across / width))
            height, width = (
                max(_SHORTEST_SIDE, round(side * factor)) for side in (height, width)
            )
            window.size = height, width
            cv2.resizeWindow(window.key, width, height)
            row, column = divmod(index, columns)
            cv2.moveWindow(window.key, column * across, row * down)


def _is_file(stream: Source | None) -> bool:
    return stream is None or stream.local


def _drawn_size(window: _Window) -> Size:
    """The user may have enlarged the window."""
    with suppress(cv2.error):
        *_, width, height = cv2.getWindowImageRect(window.key)
        return max(window.size[0], height), max(window.size[1], width)
    return window.size


def _is_closed(window: _Window) -> bool:
    """Qt reports it as invisible. GTK, which lacks that property, forgets it."""
    try:
        return (
            cv2.getWindowProperty(window.key, cv2.WND_PROP_VISIBLE) == 0
            or cv2.getWindowProperty(window.key, cv2.WND_PROP_AUTOSIZE) < 0
        )
    except cv2.error:
        return True


def _check_display() -> None:
    """Opens a window in another process, since Qt aborts where it cannot."""
    try:
        probe = subprocess.run(
            [sys.executable, "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
    except subprocess.TimeoutExpired:
        complaint = b""
    else:
        if not probe.returncode:
            return
        complaint = probe.stderr
    if b"not implemented" in complaint:
        raise BackendError(
            "--show needs windows, and this OpenCV is a headless build. Replace it "
            f"with opencv-python, {_INSTEAD}"
        )
    display = os.environ.get("DISPLAY")
    found = f"no window opens on DISPLAY={display}" if display else "DISPLAY is not set"
    raise BackendError(
        f"--show needs a screen, but {found}. Run it on a desktop or through ssh -X, "
        f"{_INSTEAD}"
    )


def _screen_size() -> Size:
    """Asks Xlib, as OpenCV does not tell."""
    try:
        xlib = ctypes.CDLL("libX11.so.6")
    except OSError:
        return _USUAL_SCREEN
    xlib.XOpenDisplay.restype = ctypes.c_void_p
    display = ctypes.c_void_p(xlib.XOpenDisplay(None))
    if not display:
        return _USUAL_SCREEN
    screen = xlib.XDefaultScreen(display)
    size = xlib.XDisplayHeight(display, screen), xlib.XDisplayWidth(display, screen)
    xlib.XCloseDisplay(display)
    return size
