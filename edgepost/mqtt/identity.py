"""Gives a worker a client id that no other has, and that it finds again on restart."""

from __future__ import annotations

import errno
import hashlib
import socket
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Iterator

from edgepost.files import read_setting
from edgepost.mqtt.address import Address
from edgepost.mqtt.settings import setting

# Boards flashed from one image differ only in the last.
_MACHINE_FILES = Path("/etc/machine-id"), Path("/proc/device-tree/serial-number")


@contextmanager
def claimed_client_id(address: Address) -> Iterator[str]:
    """Numbers this host's workers of one subscription, taking the lowest free number.

    A restarted worker so inherits the session, and the frames, of one that died.
    """
    named = setting("WORKER")
    worker = named or socket.gethostname()
    machine = [] if named else [read_setting(file) for file in _MACHINE_FILES]
    facts = [worker, *machine, address.host, address.port, address.subscription]
    digest = hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]
    if sys.platform != "linux":
        yield f"edgepost-{worker}-{digest}-0"
        return
    # An abstract socket's name is a lock that needs no file, and dies with its process.
    with socket.socket(socket.AF_UNIX) as lock:
        slot = next(n for n in count() if _is_free(lock, f"\0edgepost-{digest}-{n}"))
        yield f"edgepost-{worker}-{digest}-{slot}"


def _is_free(lock: socket.socket, name: str) -> bool:
    try:
        lock.bind(name)
    except OSError as error:
        return error.errno != errno.EADDRINUSE
    return True
