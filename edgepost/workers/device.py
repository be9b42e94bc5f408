"""A worker whose three stages all run on the GPU, each on a stream of its own.

    preprocess   [0]   [1]           [0]           [1]
    inference       [====0====][====1====][====0====][====1====]
    postprocess                [0]        [1]        [0]

Events order a slot's stages. A slot is loaded again only once its boxes are read.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Callable

import pycuda.driver as cuda

from edgepost.backends.cuda.device import Resources
from edgepost.backends.cuda.preprocess import Preprocessor
from edgepost.frames import Frame
from edgepost.layout.model import Feed
from edgepost.letterbox import Letterbox
from edgepost.runtimes.settings import Settings
from edgepost.types import Array
from edgepost.workers.base import Batch, Worker

if TYPE_CHECKING:
    from edgepost.runtimes.tensorrt.runtime import TensorRtRuntime
    from edgepost.runtimes.tensorrt.tensors import DeviceArray

_STAGES = ("preprocess", "inference", "postprocess")
_NON_BLOCKING = 1


class DeviceWorker(Worker):
    """The caller's thread enqueues the first two stages, and the finisher the third."""

    warms_up = True

    def __init__(
        self, runtime: TensorRtRuntime, settings: Settings, batch: int
    ) -> None:
        super().__init__(settings.board.big_cpus)
        self._runtime, self._gpu, self._batch = runtime, runtime.gpu, batch
        self._preprocessors: dict[int, Preprocessor] = {}
        self._resources = Resources(self._gpu)
        self._held = self._resources.held
        with self._gpu.current():
            self._held.update({stage: cuda.Stream(_NON_BLOCKING) for stage in _STAGES})

    def load(
        self, batch: Batch, frame: Frame, letterbox: Letterbox, feed: Feed
    ) -> None:
        with self._gpu.current():
            if batch.slot not in self._preprocessors:
                self._preprocessors[batch.slot] = Preprocessor(self._gpu)
            target = self._runtime.input(batch.slot, letterbox.input_size, self._batch)
            image, stream = len(batch.letterboxes), self._held["preprocess"]
            preprocess = self._preprocessors[batch.slot].enqueue
            preprocess(frame, letterbox, feed, target, image, stream)

    def start(self, batch: Batch) -> Callable[[], None]:
        stream = self._held["inference"]
        with self._gpu.current():
            stream.wait_for_event(self._mark(batch, "loaded", "preprocess"))
            self._mark(batch, "begun", "inference")
            outputs = self._runtime.enqueue(batch.slot, len(batch.letterboxes), stream)
            self._mark(batch, "inferred", "inference")
        batch.specs = self._runtime.describe()
        return partial(self._finish, batch, outputs)

    def warm_up(self, slot: int) -> None:
        with self._gpu.current():
            self._runtime.capture(slot, self._held["inference"])

    def close(self) -> None:
        super().close()
        with self._gpu.current():
            for stage in _STAGES:
                self._held[stage].synchronize()
            for preprocessor in self._preprocessors.values():
                preprocessor.close()
            self._resources.release()

    def _finish(self, batch: Batch, outputs: list[DeviceArray]) -> None:
        stream = self._held["postprocess"]
        post = batch.decoders and batch.decoders.of(batch.specs)
        with self._gpu.current():
            stream.wait_for_event(self._event(batch, "inferred"))
            if post:
                post.enqueue(
                    outputs,
                    letterboxes=batch.letterboxes,
                    stream=stream,
                    slot=batch.slot,
                )
            try:
                self._mark(batch, "done", "postprocess").synchronize()
            finally:
                if post:
                    batch.found = post.collect(batch.slot)
            for stage, begin, end in [
                ("inference", "begun", "inferred"),
                ("postprocess", "inferred", "done"),
            ]:
                since = self._event(batch, end).time_since
                batch.milliseconds[stage] = since(self._event(batch, begin))
            watch = batch.decoders and batch.decoders.watch
            if post and watch and watch.active:
                download = partial(_download, outputs)
                watch.see(post, outputs, batch.letterboxes, batch.found, download)
            if batch.keeps_outputs:
                batch.outputs = [output.download() for output in outputs]

    def _mark(self, batch: Batch, moment: str, stage: str) -> Any:
        return self._event(batch, moment).record(self._held[stage])

    def _event(self, batch: Batch, moment: str) -> Any:
        name = f"{moment} {batch.slot}"
        if name not in self._held:
            # Otherwise a waiting thread spins, on one of a board's few cores.
            self._held[name] = cuda.Event(cuda.event_flags.BLOCKING_SYNC)
        return self._held[name]


def _download(outputs: list[DeviceArray], image: int) -> list[Array]:
    return [output.download(image) for output in outputs]
