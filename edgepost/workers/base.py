"""The contract between the pool and its workers."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Callable, Sequence

from edgepost.detections import Detections
from edgepost.frames import Frame
from edgepost.layout.model import Feed
from edgepost.layout.tensors import TensorSpec
from edgepost.letterbox import Letterbox
from edgepost.types import Array
from edgepost.workers.decoders import Decoders

THREAD_NAME = "edgepost"


@dataclass(eq=False)
class Batch:
    """Frames of one input size, on their way through one of a worker's slots.

    Attributes:
        worker: It runs them.
        slot: A number that no other worker has.
        decoders: None stops at the raw outputs.
        keeps_outputs: Whether to fill `outputs`.
        pictures: As the caller gave them.
        letterboxes: One per picture.
        milliseconds: Each stage's time, for all pictures together.
        started: Whether it has been handed to the worker.
        specs: Those of the run's outputs.
        found: The result, once finished.
        outputs: Copies in host memory.
    """

    worker: Worker
    slot: int
    decoders: Decoders | None
    keeps_outputs: bool
    pictures: list[Any] = field(default_factory=list)
    letterboxes: list[Letterbox] = field(default_factory=list)
    milliseconds: dict[str, float] = field(default_factory=dict)
    started: bool = False
    specs: Sequence[TensorSpec] = ()
    found: list[Detections] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)


class Worker(ABC):
    """Drives one runtime. While one slot's batch runs, the others' come and go.

    Attributes:
        slots: How many batches it holds at once.
        warms_up: Whether each slot needs a run, and then `warm_up`, to reach its speed.
        lock: Held around `load` and `start`.
        finisher: The thread that waits for results.
    """

    slots = 2
    warms_up = False

    def __init__(self, cpus: Sequence[int]) -> None:
        self.lock = threading.Lock()
        self.finisher = own_thread(cpus)

    @abstractmethod
    def load(
        self, batch: Batch, frame: Frame, letterbox: Letterbox, feed: Feed
    ) -> None:
        """Pre-processes the batch's next frame. Its pixels are free afterwards."""

    @abstractmethod
    def start(self, batch: Batch) -> Callable[[], None]:
        """Starts inference, and returns the call that waits and finishes the batch."""

    def warm_up(self, slot: int) -> None:  # noqa: B027 (most have nothing to do)
        """Prepares a slot that has just run a picture."""

    def close(self) -> None:
        """Waits for all work. The runtime may be unloaded afterwards."""
        self.finisher.shutdown()


def own_thread(cpus: Sequence[int]) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, THREAD_NAME, keep_to, (cpus,))


def keep_to(cpus: Sequence[int]) -> None:
    """Keeps the calling thread to those of `cpus` that it may use, if there are any."""
    if cpus and hasattr(os, "sched_setaffinity"):
        with suppress(OSError):
            os.sched_setaffinity(0, os.sched_getaffinity(0) & set(cpus))
