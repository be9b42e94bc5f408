"""Times the post-processing of recorded outputs."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Sequence

from edgepost.bench.files import read_some
from edgepost.bench.report import Report
from edgepost.bench.turns import more_than_a_cache, reached, rounds
from edgepost.board import find_board
from edgepost.errors import InputError
from edgepost.layout.hints import Hints
from edgepost.layout.tensors import TensorSpec
from edgepost.letterbox import Letterbox
from edgepost.postprocessor import CACHED_SIZES, Postprocessor
from edgepost.sources.listing import list_recordings
from edgepost.sources.recordings import Recording, read_recording
from edgepost.timing import Tally
from edgepost.types import Array


def time_recordings(
    sources: Sequence[Path], seconds: float, board: str, device: int, **options: Any
) -> Report:
    """Times the way from raw tensors to detections in the picture, masks included."""
    profile, hints = find_board(board), Hints.taken_from(options)
    recordings = _of_one_model(sources)
    first = recordings[0]
    size = first.letterbox.input_size
    layout = hints.settle(first.specs, size, first.outputs, first.layout)
    frames: Sequence[Sequence[Any]] = more_than_a_cache([r.outputs for r in recordings])
    letterboxes = [[recording.letterbox] for recording in recordings]
    stages, calls = Tally(), 0
    with ExitStack() as stack:
        post = Postprocessor(layout, profile.backend, device=device, **options)
        stack.enter_context(post)
        if profile.backend == "cuda":
            frames = _uploaded(frames, device, stack)

        def call(outputs: Sequence[Any], placed: list[Letterbox]) -> tuple[Any, Any]:
            (found,) = post(outputs, letterboxes=placed)
            return found, found.mask

        arguments = [*zip(frames, letterboxes * len(frames))]
        warm = reached(lambda each: call(*each), arguments, seconds / 5)
        detections = [len(call(*each)[0]) for each in warm[: len(recordings)]]
        for (times,) in rounds([(call, warm)], seconds):
            for time in times:
                stages.add({"postprocess": time})
            calls += len(times)
    sizes = [box.input_size for (box,) in letterboxes[: len(detections)]]
    return Report(first.model, profile, None, sizes, detections, calls, stages)


def _of_one_model(sources: Sequence[Path]) -> list[Recording]:
    contents = read_some(
        list_recordings(sources),
        read_recording,
        lambda recording: sum(output.nbytes for output in recording.outputs),
    )
    paths, recordings = [*contents], [*contents.values()]
    for path, recording in zip(paths, recordings):
        if recording.model_key != recordings[0].model_key:
            raise InputError(
                f"{path} and {paths[0]} are recordings of different models. Time one "
                "model at a time."
            )
    sizes = {recording.letterbox.input_size for recording in recordings}
    if len(sizes) > CACHED_SIZES:
        raise InputError(
            f"The recordings have {len(sizes)} input sizes; the limit is "
            f"{CACHED_SIZES}. Record them with --imgsz HxW."
        )
    return recordings


def _uploaded(
    frames: Sequence[Sequence[Array]], device: int, stack: ExitStack
) -> list[list[Any]]:
    """TensorRT leaves its outputs on the GPU, so an upload is no part of the work."""
    import pycuda.driver as cuda

    from edgepost.backends.cuda.device import Resources, find_gpu, wait_for
    from edgepost.runtimes.tensorrt.tensors import DeviceArray

    memory = Resources(find_gpu(device))
    stack.callback(lambda: memory.release())  # it lasts only while it is referred to

    def upload(array: Array) -> DeviceArray:
        address = memory.reserve(str(id(array)), array.nbytes)
        cuda.memcpy_htod(address, array)
        wait_for(None)
        return DeviceArray(address, TensorSpec("", array.shape, array.dtype.name))

    with memory.gpu.current():
        return [[*map(upload, outputs)] for outputs in frames]
