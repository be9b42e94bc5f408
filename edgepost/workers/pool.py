"""Hands out the workers' slots, to any number of threads."""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Callable, Sequence

from edgepost.errors import EdgepostError
from edgepost.frames import Frame, sample_frame
from edgepost.layout.heads import coarsest_stride
from edgepost.layout.model import Feed, Layout
from edgepost.letterbox import Letterbox
from edgepost.runtimes.base import HostRuntime, Runtime
from edgepost.runtimes.settings import Settings
from edgepost.runtimes.sizing import InputSizing
from edgepost.timing import Stopwatch
from edgepost.workers.base import Batch, Worker
from edgepost.workers.decoders import Decoders
from edgepost.workers.host import HostWorker

CLOSED = "This Detector is closed. Make a new one."


class Pool:
    """A batch is opened, loaded frame by frame, and then started or dropped.

    A slot comes back as soon as its batch is finished, whether or not anyone has
    fetched the result. So no user of the pool can hold up another.

    Attributes:
        batch_size: The most frames in a batch.
        depth: The number of slots.
        sizing: Chooses each frame's input size.
        feed: What the model wants of its frames.
        decoders: None until the layout is known.
    """

    def __init__(self, runtimes: Sequence[Runtime], settings: Settings) -> None:
        self.batch_size = settings.batch_within(runtimes[0].batches)
        self.sizing = InputSizing(runtimes[0].sizes, settings.imgsz)
        self._metadata = runtimes[0].metadata
        known = settings.layout or self._metadata.layout
        self.feed = known.feed if known else Feed()
        self.decoders: Decoders | None = None
        workers = [_worker(each, settings, self.batch_size) for each in runtimes]
        self._free = {
            worker: [*range(index * worker.slots, (index + 1) * worker.slots)]
            for index, worker in enumerate(workers)
        }
        self.depth = sum(worker.slots for worker in workers)
        self._changed = threading.Condition()
        self._closed = False
        self._process = os.getpid()

    def letterbox(self, frame: Frame) -> Letterbox:
        return self.sizing.letterbox(frame.size, self.feed.padding)

    def open(self, keeps_outputs: bool = False) -> Batch:
        """Waits for a slot, and takes one of the worker with the least to do."""
        self.check_open()  # a fork may have copied the lock while it was held
        with self._changed:
            self._changed.wait_for(lambda: self._closed or any(self._free.values()))
            self.check_open()
            worker = max(self._free, key=lambda each: len(self._free[each]))
            return Batch(worker, self._free[worker].pop(), self.decoders, keeps_outputs)

    def load(self, batch: Batch, frame: Frame, letterbox: Letterbox) -> None:
        with batch.worker.lock:
            self.check_open()
            watch = Stopwatch(batch.milliseconds)
            batch.worker.load(batch, frame, letterbox, self.feed)
            watch.lap("preprocess")
        batch.pictures.append(frame.picture)
        batch.letterboxes.append(letterbox)

    def start(self, batch: Batch) -> Future[Batch]:
        with batch.worker.lock:
            self.check_open()
            finish = batch.worker.start(batch)
            batch.started = True
            return batch.worker.finisher.submit(self._finish, batch, finish)

    def drop(self, batch: Batch) -> None:
        """Gives back the slot of a batch, unless that has been started."""
        if not batch.started:
            self._give_back(batch)

    def run(self, frame: Frame, letterbox: Letterbox, keeps_outputs: bool) -> Batch:
        """Takes one frame all the way."""
        batch = self.open(keeps_outputs)
        try:
            self.load(batch, frame, letterbox)
            return self.start(batch).result()
        finally:
            self.drop(batch)

    def probe(self) -> Batch:
        """Runs the bundled picture at the largest size, and keeps the outputs.

        A real picture shows the shapes, the activations and whether objects get
        duplicates.
        """
        frame, size = sample_frame(), self.sizing.largest_input()
        return self.run(frame, Letterbox.fit(frame.size, size), keeps_outputs=True)

    def adopt(self, layout: Layout) -> None:
        """Sizes and feeds later frames as the layout says."""
        self.sizing.largest_stride = (
            coarsest_stride(layout) or self._metadata.largest_stride or 0
        )
        self.sizing.check_exact()
        self.feed = layout.feed

    def warm_up(self, probe: Batch) -> None:
        """Runs a full batch through each slot of the workers that gain by it."""
        frame, letterbox = Frame.of(probe.pictures[0]), probe.letterboxes[0]
        batches = [self.open() for _ in range(self.depth)]
        for batch in batches:
            if batch.worker.warms_up:
                for _ in range(self.batch_size):
                    self.load(batch, frame, letterbox)
                self.start(batch).result()
                batch.worker.warm_up(batch.slot)
            self.drop(batch)

    def check_open(self) -> None:
        if self._closed:
            raise EdgepostError(CLOSED)
        if os.getpid() != self._process:
            raise EdgepostError(
                "This Detector was made in another process, and a fork copies neither "
                "its threads nor its device. Make one in each process that needs it."
            )

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        with ExitStack() as closing:
            for worker in self._free:
                with worker.lock:  # a load or a start that is under way ends first
                    closing.callback(worker.close)

    def _finish(self, batch: Batch, finish: Callable[[], None]) -> Batch:
        try:
            finish()
        finally:
            self._give_back(batch)
        return batch

    def _give_back(self, batch: Batch) -> None:
        with self._changed:
            self._free[batch.worker].append(batch.slot)
            self._changed.notify()


def _worker(runtime: Runtime, settings: Settings, batch_size: int) -> Worker:
    if isinstance(runtime, HostRuntime):
        return HostWorker(runtime, settings, batch_size)
    from edgepost.runtimes.tensorrt.runtime import TensorRtRuntime
    from edgepost.workers.device import DeviceWorker

    assert isinstance(runtime, TensorRtRuntime)
    return DeviceWorker(runtime, settings, batch_size)
