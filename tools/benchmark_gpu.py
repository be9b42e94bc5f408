"""Times the Jetson pipeline on a GPU, beside each of its stages and a demo script.

STOCK is a stock YOLOv5 ONNX export. Its raw heads run in fp16 in the stand-in engine,
through PyTorch; the script replays the same CUDA graph as edgepost does.
"""

from __future__ import annotations

import gc
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator

import click
import cv2
import pycuda.driver as cuda
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[1] / "tests/standins/tensorrt"))

import plans
from peers.demo import DemoScript
from rates import Contender, check_agreement, frame_rates, print_table, video

from edgepost import Detector, Layout, Letterbox, Postprocessor
from edgepost.backends.cuda.device import Resources, find_gpu
from edgepost.backends.cuda.preprocess import Preprocessor
from edgepost.board import find_board
from edgepost.frames import Frame
from edgepost.runtimes import load_model
from edgepost.runtimes.settings import Settings
from edgepost.types import Array
from tests.synthetic import V5_ANCHORS

SIZE = 640, 640


@click.command(help=__doc__)
@click.argument("stock", type=click.Path(exists=True, path_type=Path))
@click.option("--batch", "batches", default=[1, 8, 16], multiple=True)
@click.option("--size", default=(1080, 1920), nargs=2, help="Height and width.")
@click.option("--seconds", default=1.0, help="The length of a turn.")
@click.option("--rounds", default=5)
def main(
    stock: Path, batches: list[int], size: tuple[int, int], seconds: float, rounds: int
) -> None:
    frames = video(size)
    on_gpu = [torch.from_numpy(frame).cuda() for frame in frames]
    for batch in batches:
        with ExitStack() as stack:
            model = Path(stack.enter_context(tempfile.TemporaryDirectory()), "v5.onnx")
            plans.cut_heads(stock, model, SIZE, batch)
            Detector(
                model, "jetson"
            ).close()  # what loads once does not count as memory
            detector, memory = _measured(model, frames)
            stack.enter_context(detector)
            stack.enter_context(find_gpu(0).current())
            stages = _Stages(model, detector.layout, frames[0], batch, stack)
            alone = stages.each_alone()
            contenders = {
                "edgepost": detector.stream,
                "edgepost, frames on the GPU": partial(_instead, detector, on_gpu),
                **alone,
            }
            if batch == 1:
                script = DemoScript(detector.layout, stages.from_host_to_host)
                check_agreement(detector(frames[0]), script(frames[0]))
                contenders["edgepost, a call per frame"] = partial(map, detector)
                contenders["Demo script"] = partial(map, script)
            rates = frame_rates(contenders, frames, seconds, rounds)
        bases = {"the slowest stage": min(rates[name] for name in alone)}
        if batch == 1:
            bases["demo"] = rates["Demo script"]
        print(f"\n{detector.runtime}; batch {batch}; {size[1]}x{size[0]}; {memory}")
        print_table(rates, bases)


def _instead(detector: Detector, others: list[Any], frames: Iterable[Any]) -> Any:
    return detector.stream(others[i % len(others)] for i, _ in enumerate(frames))


def _measured(model: Path, frames: list[Array]) -> tuple[Detector, str]:
    """Also counts our own buffers. The rest is the engine's, which PyTorch holds."""
    gc.collect()
    torch.cuda.empty_cache()
    free = torch.cuda.mem_get_info()[0]
    detector = Detector(model, "jetson", anchors=V5_ANCHORS)
    assert all(detector.stream(frames * 4))
    used = free - torch.cuda.mem_get_info()[0]
    owners = [x for x in gc.get_objects() if type(x) is Resources and x.held]
    own = sum(sum(owner._sizes.values()) for owner in owners)
    return (
        detector,
        f"device memory {used / 1e6:.0f} MB, {own / 1e6:.0f} MB our buffers",
    )


class _Stages:
    """The pipeline's parts, to be run by hand. Needs the context current."""

    def __init__(
        self, model: Path, layout: Layout, bgr: Array, batch: int, stack: ExitStack
    ) -> None:
        (self._runtime,) = load_model(model, Settings(find_board("jetson")), stack)
        self._post = stack.enter_context(Postprocessor(layout, "cuda"))
        self._feed, self._batch, self._stream = layout.feed, batch, cuda.Stream(1)
        # Two, as in the pipeline: a single staging buffer would stay in the cache.
        self._preprocessors = cycle([Preprocessor(find_gpu(0)) for _ in range(2)])
        self._input = self._runtime.input(0, SIZE, batch)
        self._box = Letterbox.fit(bgr.shape[:2], SIZE)
        self._preprocess([bgr] * batch)
        self._outputs = self._runtime.enqueue(0, batch, self._stream)
        self._stream.synchronize()
        self._runtime.capture(0, self._stream)
        self._pinned = [cuda.pagelocked_empty(x.shape, x.dtype) for x in self._outputs]

    def each_alone(self) -> dict[str, Contender]:
        boxes = [self._box] * self._batch
        stages: dict[str, Callable[[Any], object]] = {
            "Pre-processing": self._preprocess,
            "Inference": lambda _: self._runtime.enqueue(0, self._batch, self._stream),
            "Post-processing": lambda _: self._post(self._outputs, letterboxes=boxes),
        }
        return {f"{n} alone": partial(self._repeat, run) for n, run in stages.items()}

    def from_host_to_host(self, rgb: Array) -> list[Array]:
        tensor = cv2.dnn.blobFromImage(rgb, 1 / 255)
        cuda.memcpy_htod_async(self._input.address, tensor, self._stream)
        self._runtime.enqueue(0, 1, self._stream)
        for array, output in zip(self._pinned, self._outputs):
            cuda.memcpy_dtoh_async(array, output.address, self._stream)
        self._stream.synchronize()
        return self._pinned

    def _preprocess(self, frames: Iterable[Array]) -> None:
        preprocessor = next(self._preprocessors)
        for image, bgr in enumerate(frames):
            where = self._input, image, self._stream
            preprocessor.enqueue(Frame.of(bgr), self._box, self._feed, *where)

    def _repeat(self, stage: Any, frames: Iterable[Array]) -> Iterator[object]:
        """Never waits between batches, so this is the most that the stage can do."""
        yield from map(stage, zip(*[iter(frames)] * self._batch))
        self._stream.synchronize()


if __name__ == "__main__":
    main()
