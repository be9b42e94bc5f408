import json
import socket
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from edgepost.errors import OptionError
from edgepost.sinks.preview import PreviewSink, sink, tiles
from edgepost.sinks.preview.address import parse_address
from edgepost.sinks.preview.server import MOST_CONNECTIONS
from tests.helpers import own_threads
from tests.viewing.results import Camera, result


@pytest.fixture(autouse=True)
def _no_farewell(monkeypatch):
    monkeypatch.setattr(sink, "_FAREWELL_SECONDS", 0)


@pytest.fixture
def preview():
    with closing(PreviewSink("0", print)) as preview:
        yield preview


def place(preview):
    parts = urlsplit(preview.url)
    return parts.hostname, parts.port


def get(preview, path, **headers):
    with closing(HTTPConnection(*place(preview), timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response


def described(preview):
    return json.loads(get(preview, "/state").body)["tiles"]


def frame(preview, width=640):
    jpeg = get(preview, f"/frame/0?width={width}").body
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("", "127.0.0.1:8640"),
        ("80", "127.0.0.1:80"),
        (":80", "127.0.0.1:80"),
        ("0.0.0.0:0", "0.0.0.0:0"),
        ("board.local:8000", "board.local:8000"),
        ("[::1]:8000", "[::1]:8000"),
    ],
)
def test_addresses(text, address):
    assert str(parse_address(text)) == address


@pytest.mark.parametrize("text", ["65536", "-1", "board", "::1", "http://a:1", "²"])
def test_a_wrong_address_is_explained(text):
    with pytest.raises(OptionError, match="expected PORT or HOST:PORT"):
        PreviewSink(text, print)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_it_says_where_it_is(host):
    if host == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("needs IPv6")
    said = []
    with closing(PreviewSink(f"{host}:0", said.append)) as preview:
        assert said == [f"Preview at http://{host}:{place(preview)[1]}/"]
        assert b"<title>edgepost" in get(preview, "/").body


def test_beyond_loopback_it_warns_and_takes_any_name():
    said = []
    with closing(PreviewSink("0.0.0.0:0", said.append)) as preview:
        assert said == [f"Preview at {preview.url} (open to everyone who can reach it)"]
        host, port = place(preview)
        assert host == socket.gethostname().lower()
        preview.url = f"http://127.0.0.1:{port}/"
        assert get(preview, "/", Host="board.local").status == 200


def test_a_port_in_use_is_explained(preview):
    port = place(preview)[1]
    with pytest.raises(OptionError, match=f"127.0.0.1:{port}: .*in use.*--preview-at"):
        PreviewSink(str(port), print)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("LOCALHOST", 200),
        ("127.0.0.1:9000", 200),
        ("[::1]:9000", 200),
        ("other.example:8640", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example", 403),
        ("", 403),
    ],
)
def test_on_loopback_only_its_names_are_served(preview, host, status):
    preview.write(result())
    for path in ("/", "/state", "/frame/0?width=64"):
        response = get(preview, path, Host=host)
        assert response.status == status
        assert response.headers["Cross-Origin-Resource-Policy"] == "same-origin"


@pytest.mark.parametrize(
    "path", ["/frame/1?width=64", "/frame/0?width=0", "/frame/0", "/server.py"]
)
def test_other_paths_are_not_found(preview, path):
    preview.write(result())
    assert get(preview, path).status == 404


def test_only_a_frame_that_is_looked_at_is_drawn_and_only_once(preview):
    drawn = []
    for grey in (10, 20, 200):
        plain = result(grey=grey)

        def picture(plain=plain):
            drawn.append(threading.current_thread().name)
            return plain.picture()

        preview.write(replace(plain, picture=picture))
    assert described(preview)[0]["frames"] == 3
    assert not drawn
    for _ in range(2):
        assert (frame(preview, 320) == np.full((180, 320, 3), 200)).all()
    assert drawn == ["edgepost-viewer"]
    assert frame(preview, 2000).shape == (360, 640, 3)


def test_writing_goes_on_while_a_frame_is_drawn(preview):
    began, may_end = threading.Event(), threading.Event()

    def picture():
        began.set()
        may_end.wait(60)
        return result().picture()

    preview.write(replace(result(), picture=picture))
    viewer = threading.Thread(target=frame, args=(preview,))
    viewer.start()
    assert began.wait(60)
    preview.write(result(frame=1))
    assert described(preview)[0]["name"] == "1.jpg"
    assert viewer.is_alive()
    may_end.set()
    viewer.join()


def test_stuck_viewers_are_bounded_and_hold_up_nothing():
    before = own_threads()
    noise = np.random.default_rng(0).integers(0, 255, (720, 1280, 3), np.uint8)
    asking = b"GET /frame/0?width=1280 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50
    with ExitStack() as viewers, closing(PreviewSink("0", print)) as preview:
        preview.write(replace(result(size=(720, 1280)), picture=lambda: noise))
        for index in range(3 * MOST_CONNECTIONS):
            viewer = viewers.enter_context(socket.create_connection(place(preview)))
            viewer.sendall(asking if index % 8 == 0 else b"GET / HT")
        preview.write(result(grey=200))
        assert (frame(preview) == 200).all()
        assert len(own_threads() - before) <= MOST_CONNECTIONS + 1
    assert own_threads() == before


def test_rates_and_stalls(preview, monkeypatch):
    camera = Camera(dropped=7)

    def at(now, write=True):
        monkeypatch.setattr(tiles, "monotonic", lambda: now)
        if write:
            preview.write(result(stream=camera))
        (tile,) = described(preview)
        assert tile["dropped"] == 7
        return tile["state"], tile["rate"]

    assert [at(0), at(0.25), at(0.5)] == [("live", None), ("live", 4), ("live", 4)]
    assert at(4, write=False)[0] == "stalled"
    assert [at(10), at(20), at(30)] == [("live", None), ("live", 0.1), ("live", 0.1)]
    assert [at(now, write=False)[0] for now in (39, 61)] == ["live", "stalled"]


def test_a_folder_of_videos_keeps_only_its_last_tiles(preview):
    preview.write(result(stream=Camera("door")))
    for index in range(50):
        preview.write(result(stream=Camera(str(index), local=True)))
    shown = described(preview)
    assert [tile["name"] for tile in shown] == ["door", *map(str, range(41, 50))]
    assert [tile["state"] == "finished" for tile in shown] == [0, *[1] * 8, 0]
