"""From pictures to detections: runtime, workers and backend together."""

from __future__ import annotations

import os
import threading
import weakref
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generator, Iterable, Iterator, Sequence

from edgepost import checks
from edgepost.board import Board, find_board
from edgepost.detections import Detections
from edgepost.errors import InputError, LayoutError
from edgepost.findings.ranges import miscounted_names
from edgepost.findings.watch import Watch
from edgepost.frames import PIXEL_FORMATS, Frame
from edgepost.layout.hints import Hints
from edgepost.layout.metadata import Metadata
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.layout.storage import layout_beside
from edgepost.layout.tensors import TensorSpec
from edgepost.letterbox import Letterbox
from edgepost.postprocessor import Postprocessor
from edgepost.runtimes import ENGINE_SUFFIXES, find_model, load_model
from edgepost.runtimes.settings import Settings
from edgepost.types import Array, PathLike, Size
from edgepost.workers.base import THREAD_NAME, Batch
from edgepost.workers.decoders import Decoders
from edgepost.workers.pool import Pool
from edgepost.workers.stream import Stream


@dataclass(frozen=True, eq=False)
class Trace:
    """One picture's detections, and what happened on the way.

    Attributes:
        picture: The caller's own object.
        detections: In its pixels, clipped.
        letterbox: Its place in the input.
        milliseconds: Its share of each stage's time.
        outputs: Copies of the raw outputs; none in a stream.
        specs: The outputs as the runtime describes them, for its whole batch.
    """

    picture: Any
    detections: Detections
    letterbox: Letterbox
    milliseconds: dict[str, float]
    outputs: list[Array]
    specs: Sequence[TensorSpec]


class Detector:
    """Finds objects in pictures. Threads may share one.

    Args:
        model: An .rknn, .engine, .onnx or ncnn .param file, or a folder with one.
        board: "auto", or a profile such as "rk3588", "jetson" or "cpu".
        imgsz: For a dynamic model, the long side or an exact (height, width).
        runtime: "rknn", "rknnlite", "tensorrt", "onnx" or "ncnn"; by default the
            first that suits the model and the board.
        workers: How many runs go on at once; by default one per NPU core, or one.
        batch: The frames per run in a stream; by default one for each of `streams`,
            as far as the model allows.
        streams: The number of cameras whose frames take turns in a stream.
        device: The number of the GPU.
        zero_copy: Whether to decode the NPU's own buffers in place.
        precision: For an .onnx model in TensorRT: "fp16" (the default), "fp32" or
            "int8".
        dla: The number of the DLA core that TensorRT is to use.
        check: Whether to make the tests of `edgepost inspect`. They raise an error
            where boxes would be wrong or absent, and otherwise warn.
        **options: `layout`, a Layout or the path of one; or else `names`, `family`
            and the others that `infer_layout` takes. Also `conf`, `iou` and the
            others that `Postprocessor` takes.

    Attributes:
        board: The profile in use.
        batch: The most frames in a run.
        layout: What the model's outputs mean.
        runtime: What runs the model, in words.
    """

    def __init__(
        self,
        model: PathLike,
        board: str | Board = "auto",
        *,
        imgsz: int | Size | None = None,
        runtime: str | None = None,
        workers: int | None = None,
        batch: int | None = None,
        streams: int = 1,
        device: int = 0,
        zero_copy: bool = False,
        precision: str | None = None,
        dla: int | None = None,
        check: bool = True,
        **options: Any,
    ) -> None:
        hints, path = Hints.taken_from(options), find_model(Path(model))
        wanted = Options.of(options)  # fails before a build of minutes
        checks.choice("check", check, (False, True))
        self.board = board_for(path, board, runtime)
        settings = Settings(
            self.board,
            runtime,
            imgsz,
            workers,
            batch,
            device,
            zero_copy,
            precision,
            dla,
            hints.layout_for(path),
            streams,
        )
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()
        with ExitStack() as cleanup:
            runtimes = load_model(path, settings, cleanup)
            self.runtime = runtimes[0].description
            backend = cleanup.enter_context(ExitStack())  # it outlives the workers
            cleanup.callback(_close_streams, self._streams)
            self._pool = pool = cleanup.enter_context(closing(Pool(runtimes, settings)))

            self.batch = pool.batch_size
            probe, metadata = pool.probe(), runtimes[0].metadata
            self.layout = _layout_of(path, probe, hints, settings.layout, metadata)
            pool.adopt(self.layout)
            make = partial(Postprocessor, backend=self.board.backend, device=device)
            decoders = Decoders(self.layout, partial(make, **vars(wanted)))
            pool.decoders = backend.enter_context(closing(decoders))
            decoders.of(probe.specs)(probe.outputs)
            pool.warm_up(probe)
            if check:
                known = [*runtimes[0].findings(self.layout)]
                known += () if hints.names else miscounted_names(self.layout, metadata)
                watch = Watch(self.layout, wanted, make)
                watch.begin(probe.outputs, probe.letterboxes[0], known)
                decoders.watch = backend.enter_context(closing(watch))
            self._close = weakref.finalize(self, _close, cleanup.pop_all(), os.getpid())

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each class."""
        return self.layout.names

    def __call__(self, picture: Any, pixel_format: str = "bgr") -> Detections:
        """Returns the detections in a picture, in its pixels, clipped.

        Args:
            picture: A uint8 array, on the host or on the GPU.
            pixel_format: "bgr" or "rgb", each also grey or with alpha; or "nv12".
        """
        frame = Frame.of(picture, pixel_format)
        return self._pool.run(frame, self._pool.letterbox(frame), False).found[0]

    def trace(self, picture: Any, pixel_format: str = "bgr") -> Trace:
        """Does what a call does, and also returns what happened on the way."""
        frame = Frame.of(picture, pixel_format)
        return next(_traces(self._pool.run(frame, self._pool.letterbox(frame), True)))

    def stream(
        self, frames: Iterable[Any], pixel_format: str = "bgr"
    ) -> Generator[Detections, None, None]:
        """Yields each frame's detections in order, with several frames in flight.

        `frames` is read a few frames ahead, on another thread.
        """
        with closing(self.traces(frames, pixel_format)) as traces:
            for trace in traces:
                yield trace.detections

    def traces(
        self, frames: Iterable[Any], pixel_format: str = "bgr"
    ) -> Generator[Trace, None, None]:
        """Does what `stream` does, and yields each frame with its detections."""
        with closing(self.cued_traces(frames, pixel_format)) as traces:
            yield from filter(None, traces)

    def cued_traces(
        self, frames: Iterable[Any], pixel_format: str = "bgr"
    ) -> Generator[Trace | None, None, None]:
        """Does what `traces` does, for frames with a `Cue` here and there."""
        checks.choice("pixel_format", pixel_format, PIXEL_FORMATS)
        _check_frames(frames)
        self._pool.check_open()
        stream = Stream(self._pool, iter(frames), pixel_format, self.board.big_cpus)
        with closing(stream):
            self._streams.add(stream)
            for batch in stream:
                yield from _traces(batch) if batch else [None]

    def close(self) -> None:
        """Ends all streams, unloads the model and releases the backend."""
        self._close()

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def board_for(model: Path, board: str | Board, runtime: str | None) -> Board:
    """Returns the profile to run a model with. TensorRT suits any NVIDIA GPU."""
    if isinstance(board, Board):
        return board
    needs_gpu = runtime == "tensorrt" or model.suffix.lower() in ENGINE_SUFFIXES
    return find_board("jetson" if needs_gpu and str(board).lower() == "auto" else board)


def _layout_of(
    model: Path, probe: Batch, hints: Hints, known: Layout | None, metadata: Metadata
) -> Layout:
    size = probe.letterboxes[0].input_size
    try:
        layout = hints.settle(probe.specs, size, probe.outputs, known, metadata)
    except LayoutError as error:
        if known and not hints.layout:
            raise error.about(layout_beside(model)) from None
        raise
    if known:  # no inference can find an int8 input's scale
        return replace(layout, feed=replace(layout.feed, scale=known.feed.scale))
    return layout


def _traces(batch: Batch) -> Iterator[Trace]:
    count = len(batch.found)
    for picture, found, box in zip(batch.pictures, batch.found, batch.letterboxes):
        shares = {stage: time / count for stage, time in batch.milliseconds.items()}
        yield Trace(picture, found, box, shares, batch.outputs, batch.specs)


def _check_frames(frames: Any) -> None:
    """The rows of one picture would pass for so many grey frames."""
    shape = getattr(frames, "shape", None)
    one_picture = shape is not None and (len(shape) < 3 or shape[2] <= 4)
    if (
        one_picture
        or isinstance(frames, (str, bytes))
        or not isinstance(frames, Iterable)
    ):
        found = "one picture" if one_picture else f"a {type(frames).__name__}"
        raise InputError(
            f"frames is {found}; expected a list or generator of pictures. "
            "docs/library.md shows one for a video."
        )


def _close_streams(streams: Iterable[Stream]) -> None:
    for stream in [*streams]:
        stream.close()


def _close(cleanup: ExitStack, owner: int) -> None:
    if os.getpid() != owner:  # a forked child would release its parent's contexts
        return
    # The garbage collector may run on a worker's thread, which cannot wait for itself.
    if threading.current_thread().name.startswith(THREAD_NAME):
        threading.Thread(target=cleanup.close, name="closing edgepost").start()
    else:
        cleanup.close()
