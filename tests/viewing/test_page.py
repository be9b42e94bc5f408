"""The preview in a real browser."""

import os
import re
import shutil
import signal
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from edgepost.sinks.preview import PreviewSink, sink, tiles
from tests.helpers import wait_until
from tests.viewing.results import (
    Camera,
    result,
    running_edgepost,
    save_video,
)

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update "
    "--disable-dev-shm-usage --window-size=1440,1200"
)
GREYS = """return [...document.querySelectorAll("main canvas")].map((canvas) =>
    canvas.getContext("2d").getImageData(canvas.width - 1, 0, 1, 1).data[0])"""
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent)"


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def preview(browser, monkeypatch):
    monkeypatch.setattr(sink, "_FAREWELL_SECONDS", 0)
    monkeypatch.setattr(tiles, "_STALL_SECONDS", 600)
    with closing(PreviewSink("0", print)) as preview:
        browser.get(preview.url)
        yield preview
        browser.get("about:blank")


def texts(browser, selector):
    return browser.execute_script(TEXTS, selector)


def shows(browser, selector, *expected):
    return wait_until(lambda: texts(browser, selector) == list(expected))


def shows_greys(browser, *expected):
    return wait_until(lambda: browser.execute_script(GREYS) == list(expected))


def test_sixteen_streams_keep_moving(browser, preview):
    assert shows(browser, "#status", "Waiting for the first frame")
    cameras = [Camera(f"camera {index}") for index in range(16)]
    for first in (20, 120):
        greys = range(first, first + 16 * 4, 4)
        for camera, grey in zip(cameras, greys):
            preview.write(result(stream=camera, grey=grey))
        assert shows_greys(browser, *greys)
    assert texts(browser, ".name") == [camera.name for camera in cameras]
    assert shows(browser, "#status", "Running")
    assert all(
        re.match(r"[\d.]+ fps · 2 frames", x) for x in texts(browser, ".figures")
    )


def test_names_stay_text(browser, preview):
    name, label = "<img src=x> é\udcff.mp4", "<b>行人</b>"
    rows = [(10, 50, 90, 90, 0.9, class_id) for class_id in (1, 0, 0)]
    preview.write(result(rows, Camera(name), names=(label, "a&amp;b")))
    assert shows(browser, ".counts li", f"2 {label}", "1 a&amp;b")
    assert texts(browser, ".name") == ["<img src=x> é\ufffd.mp4"]
    assert not texts(browser, "main img, main b")


def test_a_click_enlarges_a_tile_and_another_goes_back(browser, preview):
    for name in "abcd":
        preview.write(result(stream=Camera(name), size=(1080, 1920)))
    assert shows_greys(browser, *[90] * 4)
    views = browser.find_elements("css selector", "main .view")
    views[1].click()
    assert [view.is_displayed() for view in views] == [False, True, False, False]
    canvas = views[1].find_element("tag name", "canvas")
    assert wait_until(lambda: canvas.get_property("width") > 1200)
    views[1].click()
    assert all(view.is_displayed() for view in views)


def test_a_stall_shows_and_passes(browser, preview, monkeypatch):
    camera = Camera()
    preview.write(result(stream=camera))
    assert shows(browser, ".state", "Live")
    monkeypatch.setattr(tiles, "_STALL_SECONDS", 0)
    assert shows(browser, "#status", "1 stream stalled")
    assert texts(browser, ".state")[0].startswith("Stalled for ")
    monkeypatch.setattr(tiles, "_STALL_SECONDS", 600)
    preview.write(result(stream=camera))
    assert shows(browser, ".state", "Live")


def test_the_page_outlives_runs(browser, preview, monkeypatch):
    port = str(urlsplit(preview.url).port)
    preview.write(result(stream=Camera("first"), grey=40))
    assert shows_greys(browser, 40)
    preview._server.shutdown()  # as if it were killed
    preview._server.server_close()
    assert shows(browser, ".state", "No connection")

    seen = threading.Event()
    monkeypatch.setattr(sink, "sleep", lambda _: seen.wait(60))
    monkeypatch.setattr(tiles, "_WATCHED_SECONDS", 600)
    with closing(PreviewSink(port, print)) as second:
        second.write(result(grey=80))
        assert shows_greys(browser, 80)
        second.write(result(frame=1, grey=120))
        closer = threading.Thread(target=second.close)
        closer.start()
        assert shows(browser, "#status", "The run has ended")
        assert shows_greys(browser, 120)
        seen.set()
        closer.join()
    assert texts(browser, ".name") == ["1.jpg"]


def test_another_site_cannot_show_a_frame(browser, preview):
    preview.write(result())
    load = """const [source, done] = arguments, picture = new Image();
        picture.onload = picture.onerror = (event) => done(event.type);
        picture.src = source;"""
    source = f"{preview.url}frame/0?width=64"
    assert browser.execute_async_script(load, source) == "load"
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,)).start()
        try:
            browser.get(f"http://127.0.0.1:{site.server_port}/")
            assert browser.execute_async_script(load, source) == "error"
        finally:
            site.shutdown()


def test_the_command_serves_its_frames(browser, edgepost):
    save_video("lane.avi", 200)
    options = "--model toy.onnx --imgsz 256x320 --quiet --preview-at 0"
    with running_edgepost(f"run {'lane.avi ' * 500} {options}") as process:
        browser.get(re.search(r"http\S+", process.stdout.readline())[0])
        wait_until(lambda: {"1 red", "1 blue"} <= set(texts(browser, ".counts li")))
        assert texts(browser, ".name")[0] == "lane.avi"
        wait_until(lambda: texts(browser, 'canvas[width="320"]'))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 128 + signal.SIGINT
    assert wait_until(lambda: re.search("ended|stopped", texts(browser, "#status")[0]))
    browser.get("about:blank")
