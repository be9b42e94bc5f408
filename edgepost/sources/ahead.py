"""Reads files a few ahead: decoding one takes longer than an NPU's run."""

from __future__ import annotations

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable, Generator, Iterable, TypeVar

from edgepost.errors import InputError, attempt

File = TypeVar("File")
Content = TypeVar("Content")

_READERS = min(os.cpu_count() or 1, 4)


def read_ahead(
    read: Callable[[File], Content], files: Iterable[File]
) -> Generator[Content | InputError, None, None]:
    """Yields in order what each file holds, or why it cannot be read."""
    reading: deque[Future[Content | InputError]] = deque()
    with ThreadPoolExecutor(_READERS) as readers:
        for file in files:
            reading.append(readers.submit(attempt, read, file))
            if len(reading) == _READERS:
                yield reading.popleft().result()
        while reading:
            yield reading.popleft().result()
