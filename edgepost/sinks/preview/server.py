"""The preview's HTTP server.

Every answer is short and the page asks again, because browsers allow six connections
to a host, and because a viewer that stops reading then has nothing queued for it.
"""

from __future__ import annotations

import errno
import json
import re
import socket
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer
from threading import Thread
from typing import Any

from edgepost.errors import OptionError
from edgepost.sinks.preview.address import Address, host_in, is_loopback
from edgepost.sinks.preview.tiles import Tiles

MOST_CONNECTIONS = 32
_WIDEST = 3840
_FRAME = re.compile(r"/frame/(\d{1,9})\?width=([1-9]\d{0,4})")
_FILES = {
    "/": ("page.html", "text/html; charset=utf-8"),
    "/page.css": ("page.css", "text/css; charset=utf-8"),
    "/page.js": ("page.js", "text/javascript; charset=utf-8"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ADVICE = {
    errno.EADDRINUSE: "Stop what uses it, or give --preview-at another port, or 0.",
    errno.EACCES: "Name a port from 1024 up.",
}


class Server(TCPServer):
    """A thread per connection. When they are too many, the oldest makes room.

    Attributes:
        private: Whether it listens on loopback.
    """

    allow_reuse_address = sys.platform != "win32"  # there it shares a port in use
    request_queue_size = MOST_CONNECTIONS

    def __init__(self, address: Address, tiles: Tiles) -> None:
        self.tiles = tiles
        self._host = address.host.lower()
        self._connections: list[tuple[Thread, socket.socket]] = []
        try:
            options = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
            self.address_family, *_, place = min(options, key=lambda each: each[0])
            super().__init__(place, _Handler)  # type: ignore[arg-type]
        except (OSError, UnicodeError) as error:
            advice = _ADVICE.get(
                getattr(error, "errno", 0),
                "Name an address of this machine, or 0.0.0.0 for all of them.",
            )
            reason = getattr(error, "strerror", error)
            raise OptionError(
                f"The preview cannot listen on {address}: {reason}. {advice}"
            ) from None
        host, port = self.socket.getsockname()[:2]
        self.private = is_loopback(host)
        everywhere = host in ("0.0.0.0", "::")
        shown = socket.gethostname() if everywhere else address.host
        self.url = f"http://{Address(shown, port)}/"

    def welcomes(self, host_header: str) -> bool:
        """Keeps out sites whose own name leads here. Tunnels may change the port."""
        host = host_in(host_header)
        return not self.private or is_loopback(host) or host == self._host

    def process_request(self, request: Any, client_address: Any) -> None:
        self._keep_newest(MOST_CONNECTIONS - 1)
        thread = Thread(
            target=self._serve,
            args=(request, client_address),
            name="edgepost-viewer",
            daemon=True,
        )
        thread.start()
        self._connections.append((thread, request))

    def server_close(self) -> None:
        super().server_close()
        self._keep_newest(0)

    def _serve(self, request: socket.socket, client_address: Any) -> None:
        with request, suppress(OSError):  # the viewer has left
            self.finish_request(request, client_address)

    def _keep_newest(self, count: int) -> None:
        self._connections = [each for each in self._connections if each[0].is_alive()]
        while len(self._connections) > count:
            thread, connection = self._connections.pop(0)
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 30

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self.server.welcomes(self.headers.get("Host", "")):
            self._refuse(
                HTTPStatus.FORBIDDEN,
                "This preview is private. Open it as localhost or 127.0.0.1.",
            )
        elif path in _FILES:
            name, kind = _FILES[path]
            self._answer(Path(__file__).with_name(name).read_bytes(), kind)
        elif path == "/state":
            state = json.dumps(self.server.tiles.describe())
            self._answer(state.encode(), "application/json")
        elif frame := _FRAME.fullmatch(self.path):
            self._answer_with_frame(int(frame[1]), min(int(frame[2]), _WIDEST))
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _answer_with_frame(self, number: int, width: int) -> None:
        jpeg = self.server.tiles.jpeg(number, width)
        if jpeg is None:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such stream.")
        else:
            self._answer(jpeg, "image/jpeg")

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._answer(why.encode(), "text/plain; charset=utf-8", status)

    def _answer(
        self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK
    ) -> None:
        self.send_response(status)
        about_body = {"Content-Type": kind, "Content-Length": str(len(body))}
        for name, value in {**_HEADERS, **about_body}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
