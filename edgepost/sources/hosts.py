"""Asks a stream's host what OpenCV does not tell."""

from __future__ import annotations

import socket
import string
from http.client import HTTPException
from urllib import request
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

_PORTS = {"http": 80, "https": 443, "rtmp": 1935, "rtsp": 554, "rtsps": 322}
_PLAYLISTS = (".m3u", ".m3u8", ".mpd", ".sdp")
_ENDLESS_BYTES = 2**31 - 1  # cameras claim this length, or more
_SECONDS = 2


def is_web_file(url: str) -> bool:
    """Tells whether a server gives the length of the picture or video at a URL."""
    try:
        kind, length = _head_of(url)
    except (HTTPException, OSError, ValueError):
        return False
    is_list = urlsplit(url).path.lower().endswith(_PLAYLISTS) or "mpegurl" in kind
    return 0 < length < _ENDLESS_BYTES and not is_list and "multipart" not in kind


def why_closed(url: str) -> str:
    """Returns the likely reason that a stream cannot be opened."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in _PORTS:
            return "it gave no video"
        address = parts.hostname, parts.port or _PORTS[parts.scheme]
        socket.create_connection(address, timeout=_SECONDS).close()
        if parts.scheme.startswith("http"):
            return f"its host sends {_head_of(url)[0]}, which gave no video"
    except HTTPError as error:
        error.close()
        return f"its host answers {error.code}. Check the path, user and password"
    except OSError as error:
        return f"its host cannot be reached ({error.strerror or error})"
    except (HTTPException, ValueError):
        return "its host or port is malformed"
    return "its host answers, but gave no video. Check the path, user and password"


def _head_of(url: str) -> tuple[str, int]:
    """Returns the type and the length, by GET: cameras often lack HEAD."""
    parts, logins = urlsplit(url), request.HTTPPasswordMgrWithDefaultRealm()
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if parts.username:
        login = unquote(parts.username), unquote(parts.password or "")
        logins.add_password(None, bare.partition("?")[0], *login)
    opener = request.build_opener(
        request.HTTPDigestAuthHandler(logins), request.HTTPBasicAuthHandler(logins)
    )
    escaped = quote(bare, safe=string.punctuation)
    with opener.open(escaped, timeout=_SECONDS) as answer:
        return answer.headers.get_content_type(), answer.length or 0
