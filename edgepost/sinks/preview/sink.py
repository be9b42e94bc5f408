"""Joins the tiles and their server to a run."""

from __future__ import annotations

from threading import Thread
from time import sleep
from typing import Callable

from edgepost.sinks.base import Result
from edgepost.sinks.preview.address import parse_address
from edgepost.sinks.preview.server import Server
from edgepost.sinks.preview.tiles import Tiles

_FAREWELL_SECONDS = 1.0


class PreviewSink:
    """Serves the page at `address`, which is PORT, HOST:PORT or empty.

    Attributes:
        url: Where the page is.
    """

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        self._tiles = Tiles()
        self._server = Server(parse_address(address), self._tiles)
        self.url = self._server.url
        self._thread = Thread(
            target=self._server.serve_forever,
            args=(0.1,),
            name="edgepost-preview",
            daemon=True,
        )
        self._thread.start()
        public = "" if self._server.private else " (open to everyone who can reach it)"
        say(f"Preview at {self.url}{public}")

    def write(self, result: Result) -> None:
        self._tiles.put(result)

    def close(self) -> None:
        if self._tiles.ended:
            return
        self._tiles.ended = True
        try:
            if self._tiles.watched:  # open pages fetch the last frames, and the news
                sleep(_FAREWELL_SECONDS)
        finally:
            self._server.shutdown()
            self._server.server_close()
            self._thread.join()
