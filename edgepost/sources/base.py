"""The contract between sources and the rest of a run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import PurePath
from threading import Event
from time import perf_counter, strftime
from typing import Any, Callable, Generator, Iterable, Mapping, Union

from edgepost.errors import InputError
from edgepost.types import Array

USUAL_RATE = 30.0  # frames a second, for a video that does not tell


@dataclass(frozen=True, eq=False)
class Origin:
    """Which frame of which source something is about.

    Attributes:
        name: The file, or the stream without its secrets.
        frame: Its place among the frames served, from 0.
        stream: The video, stream or topic; None for a file that is one frame.
        details: Further keys for JSON outputs.
        done: To be called once every output has the frame's result.
    """

    name: str
    frame: int
    stream: Source | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    done: Callable[[], None] = lambda: None

    @property
    def stem(self) -> str:
        """What output files are named after. No live run takes another's names."""
        if not (stream := self.stream):
            return PurePath(self.name).stem
        return f"{stream.stem}-{stream.started}" if stream.live else stream.stem


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame's BGR pixels, which the source never touches again."""

    origin: Origin
    picture: Array
    milliseconds: dict[str, float] = field(default_factory=dict)
    arrived: float = field(default_factory=perf_counter)


class UnreadableFrameError(InputError):
    """A frame that arrived and cannot be decoded. Its sender waits for an answer."""

    def __init__(self, message: str, origin: Origin) -> None:
        super().__init__(message)
        self.origin = origin


Shots = Generator[Union[Shot, InputError], None, None]


class Source(ABC):
    """Where frames come from. Making one opens nothing.

    Attributes:
        name: What to call it, without secrets.
        stem: What to name its output files after.
        local: Whether it is files on this machine, which are read one after another.
        live: Whether it has no end and cannot be read again. Some know only once open.
        drops: Whether a new frame replaces one that still waits.
        rate: Its frames a second, if known.
        count: Its frames, if known.
        unreachable: Why it cannot be opened, while it has never given a frame.
        dropped: How many frames were replaced.
        reconnections: How often it came back.
    """

    local = False
    live = False
    drops = False
    rate: float | None = None
    count: int | None = None
    unreachable: InputError | None = None
    dropped = 0
    reconnections = 0

    def __init__(self, name: str, stem: str) -> None:
        self.name, self.stem = name, stem
        self.started = strftime("%Y%m%d-%H%M%S")

    def files(self) -> Iterable[str]:
        """Returns the paths that it reads."""
        return ()

    @abstractmethod
    def shots(self, stop: Event) -> Shots:
        """Yields frames on a thread of its own, and ends soon after `stop` is set.

        An error that it yields is reported, and the run goes on. One that it raises
        ends the run.
        """

    def close(self) -> None:  # noqa: B027 (most end with their frames)
        """Called after the outputs are complete, and so after the last `done`."""
