"""A worker whose runtime blocks a thread: the NPU's, ONNX Runtime and ncnn."""

from __future__ import annotations

from typing import Callable

from edgepost.errors import InputError
from edgepost.frames import Frame
from edgepost.layout.model import Feed
from edgepost.letterbox import Letterbox
from edgepost.runtimes.base import HostRuntime
from edgepost.runtimes.inputs import InputBuffer
from edgepost.runtimes.settings import Settings
from edgepost.timing import Stopwatch
from edgepost.types import Array
from edgepost.workers.base import Batch, Worker, own_thread


class HostWorker(Worker):
    """Has a thread that only runs the model, so that the next run never waits."""

    def __init__(self, runtime: HostRuntime, settings: Settings, batch: int) -> None:
        cpus = settings.board.big_cpus
        super().__init__(cpus)
        self._runtime, self._settings = runtime, settings
        self._runner = own_thread(cpus)
        self._images = max(batch, runtime.batches.start)
        self._inputs: dict[int, InputBuffer] = {}

    def load(
        self, batch: Batch, frame: Frame, letterbox: Letterbox, feed: Feed
    ) -> None:
        if frame.interface:
            frame = self._downloaded(frame)
        buffer, size = self._inputs.get(batch.slot), letterbox.input_size
        if not buffer or buffer.size != size:
            buffer = InputBuffer(self._runtime.input_form, self._images, size)
            self._inputs[batch.slot] = buffer
        buffer.fill(len(batch.letterboxes), frame, letterbox, feed)

    def start(self, batch: Batch) -> Callable[[], None]:
        fewest = self._runtime.batches.start
        tensor = self._inputs[batch.slot].first(len(batch.letterboxes), fewest)
        running = self._runner.submit(self._infer, batch, tensor)
        return lambda: _decode(batch, running.result())

    def close(self) -> None:
        self._runner.shutdown()
        super().close()
        self._inputs.clear()

    def _infer(self, batch: Batch, tensor: Array) -> list[Array]:
        clock = Stopwatch(batch.milliseconds)
        outputs = self._runtime.infer(tensor, batch.slot % self.slots)
        clock.lap("inference")
        batch.specs = self._runtime.describe()
        if len(tensor) > (count := len(batch.letterboxes)):
            return [output[:count] for output in outputs]
        return outputs

    def _downloaded(self, frame: Frame) -> Frame:
        if self._settings.board.backend != "cuda":
            raise InputError(
                "The picture is in GPU memory, but the board is "
                f"{self._settings.board.name}. Copy it to the host, or choose "
                "board='jetson'."
            )
        from edgepost.backends.cuda.device import find_gpu
        from edgepost.backends.cuda.frames import downloaded

        return downloaded(frame, find_gpu(self._settings.device))


def _decode(batch: Batch, outputs: list[Array]) -> None:
    if batch.decoders:
        clock, post = Stopwatch(batch.milliseconds), batch.decoders.of(batch.specs)
        post.enqueue(outputs, letterboxes=batch.letterboxes, slot=batch.slot)
        batch.found = post.collect(batch.slot)
        clock.lap("postprocess")
        if (watch := batch.decoders.watch) and watch.active:
            watch.see(post, outputs, batch.letterboxes, batch.found)
    if batch.keeps_outputs:
        batch.outputs = [output.copy() for output in outputs]
