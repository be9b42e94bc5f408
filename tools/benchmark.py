"""Times edgepost beside its peers on real frames, and checks that they agree.

    python tools/benchmark.py RECORDINGS [--int8] [--warm] [--gpu] [--conf 0.25]

RECORDINGS is a folder of recordings of one model at one input size.
"""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, Callable, Sequence

import click
import cv2
import numpy as np
import torch
from peers.dense import DenseScript
from peers.pytorch import TorchDecode

from edgepost import Layout, Letterbox, Postprocessor
from edgepost.layout.hints import Hints
from edgepost.sources.listing import list_recordings
from edgepost.sources.recordings import Recording, read_recording
from edgepost.types import Array

IOU, MAX_DET = 0.45, 300
# Peers round differently, which can move an overlap across the threshold.
LEAST_AGREEMENT = 0.995
# Ultralytics enlarges masks in two steps, which moves their edges a little.
MASK_OVERLAP = 0.9


@dataclass
class Contender:
    """`reference` names the NMS whose results it must give; None if it cannot.

    Each of `frames` holds the arguments of a call.
    """

    name: str
    call: Callable[..., Any]
    frames: Sequence[tuple[Any, ...]]
    reference: str | None = "exact"


@click.command(help=__doc__)
@click.argument("recordings", type=click.Path(exists=True, path_type=Path))
@click.option("--int8", is_flag=True, help="Quantize float tensors to their range.")
@click.option("--gpu", is_flag=True, help="Time the CUDA backend and the GPU peers.")
@click.option("--warm", is_flag=True, help="Time the second of two calls on a frame.")
@click.option("--conf", "thresholds", multiple=True, default=[0.25, 0.001], type=float)
@click.option("--rounds", default=7, help="Turns that each contender gets.")
def main(
    recordings: Path,
    int8: bool,
    gpu: bool,
    warm: bool,
    thresholds: Sequence[float],
    rounds: int,
) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    frames = [read_recording(path) for path, _ in list_recordings([recordings])]
    frames = quantized(frames) if int8 else frames
    first = frames[0]
    layout = Hints().settle(
        first.specs, first.letterbox.input_size, first.outputs, first.layout
    )
    print(
        f"{len(frames)} frames of {first.model} at {layout.input_size}; "
        f"{torch.cuda.get_device_name() if gpu else platform.machine()}; "
        f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"OpenCV {cv2.__version__}, PyTorch {torch.__version__}"
    )
    agreed = True
    for conf in thresholds:
        counts = count_candidates(layout, conf, frames)
        contenders = line_up(layout, conf, frames, gpu, counts.max())
        times = time_frames(contenders, rounds, warm)
        agreed &= report(layout, conf, frames, counts, contenders, times)
    sys.exit(0 if agreed else "The results differ, so the times do not compare.")


def quantized(frames: Sequence[Recording]) -> list[Recording]:
    """Does as an NPU compiler does, but spares tensors of pixel coordinates."""
    specs, columns = [], []
    for spec, *tensors in zip(frames[0].specs, *(frame.outputs for frame in frames)):
        low, high = min(np.min(tensors), 0), np.max(tensors)
        if high > 100:
            specs.append(replace(spec, dtype="float16"))
            columns.append([tensor.astype(np.float16) for tensor in tensors])
            continue
        scale = (high - low) / 255
        zero = -128 - round(low / scale)
        specs.append(replace(spec, dtype="int8", scale=scale, zero_point=zero))
        codes = (np.round(tensor / scale + zero).clip(-128, 127) for tensor in tensors)
        columns.append([each.astype(np.int8) for each in codes])
    return [
        replace(frame, specs=tuple(specs), outputs=outputs)
        for frame, *outputs in zip(frames, *columns)
    ]


def count_candidates(layout: Layout, conf: float, frames: Sequence[Recording]) -> Array:
    levels = tuple(replace(level, coefficients=None) for level in layout.levels)
    boxes_only = replace(layout, levels=levels, prototypes=None)
    everything = Postprocessor(boxes_only, conf=conf, iou=1, max_det=30_000)
    return np.array([len(everything(frame.outputs)[0]) for frame in frames])


def edgepost_call(layout: Layout, backend: str, conf: float, nms: str) -> Any:
    """Segmentation goes on to the picture's pixels, and builds every mask."""
    post = Postprocessor(layout, backend, conf=conf, iou=IOU, nms=nms)

    def with_masks(outputs: Sequence[Any], letterbox: Letterbox) -> Any:
        found = post(outputs, letterboxes=[letterbox])
        return found, found[0].mask

    return with_masks if layout.prototypes else post


def line_up(
    layout: Layout, conf: float, frames: Sequence[Recording], gpu: bool, most: int
) -> list[Contender]:
    """Returns edgepost, and then the peers that can read this layout."""
    backend, device = ("cuda", "cuda") if gpu else ("numpy", "cpu")

    def arguments(on_gpu: bool = gpu, placed: bool = bool(layout.prototypes)) -> Any:
        """With shared tensors, a contender would warm the GPU's cache for the next."""
        return [
            (
                [torch.from_numpy(x).cuda() if on_gpu else x for x in frame.outputs],
                *[frame.letterbox] * placed,
            )
            for frame in frames
        ]

    ours = edgepost_call(layout, backend, conf, "exact")
    contenders = [Contender(f"edgepost {backend}", ours, arguments())]
    if not layout.levels[0].anchors:
        from peers.ultra import UltralyticsPeer

        peer = UltralyticsPeer(layout, conf, IOU, device)
        nms = "fast" if layout.task == "obb" else "exact"
        return [
            *contenders,
            Contender("Ultralytics", peer, arguments(placed=True), nms),
        ]
    if gpu:
        import pycuda.autoprimaryctx  # noqa: F401 (the classic pair needs a context)
        from peers.classic import CAPACITY, ClassicPair

        fast = edgepost_call(layout, backend, conf, "fast")
        classic = ClassicPair(layout, conf, IOU)
        reference = "fast" if most <= CAPACITY else None
        contenders += [
            Contender("edgepost cuda, fast NMS", fast, arguments(), "fast"),
            Contender("edgepost cuda, host arrays", ours, arguments(on_gpu=False)),
            Contender("classic kernel pair", classic, arguments(), reference),
        ]
    else:
        dense = DenseScript(layout, conf, IOU)
        contenders.append(Contender("dense NumPy script", dense, arguments()))
    peer = TorchDecode(layout, conf, IOU, device)
    return [*contenders, Contender("PyTorch + torchvision", peer, arguments())]


def report(
    layout: Layout,
    conf: float,
    frames: Sequence[Recording],
    counts: Array,
    contenders: Sequence[Contender],
    times: Array,
) -> bool:
    """Prints a table for one threshold, and tells whether all results agreed."""
    crowded = np.argsort(counts)[-max(1, len(counts) // 10) :]
    print(
        f"\nconf {conf}: {np.median(counts):.0f} candidates in the median frame, "
        f"{counts[crowded].mean():.0f} in the most crowded tenth\n\n"
        "| | Median frame | Ratio | Crowded frames | Ratio | Same boxes |\n"
        "|---|--:|--:|--:|--:|--:|"
    )
    summary = np.column_stack([np.median(times, 1), times[:, crowded].mean(1)])
    agreed = True
    for contender, micros in zip(contenders, summary):
        reference = edgepost_call(layout, "numpy", conf, contender.reference or "fast")
        placed = bool(layout.prototypes)
        same, total = np.sum(
            [
                agreement(
                    contender.call(*own),
                    reference(frame.outputs, *[frame.letterbox] * placed),
                )
                for own, frame in zip(contender.frames, frames)
            ],
            axis=0,
        )
        agreed &= not contender.reference or same >= LEAST_AGREEMENT * total
        cells = [
            f"{us:,.0f} µs | {us / ours:.1f}" for us, ours in zip(micros, summary[0])
        ]
        note = "" if contender.reference else " (capped)"
        print(f"| {contender.name} | {' | '.join(cells)} | {same} of {total}{note} |")
    return agreed


def time_frames(contenders: Sequence[Contender], rounds: int, warm: bool) -> Array:
    """Returns microseconds as (contender, frame): the median over the rounds.

    A turn goes through all frames, so no call finds its frame in the nearest caches
    unless `warm` puts it there. The first round does not count.
    """
    times = np.empty((1 + rounds, len(contenders), len(contenders[0].frames)))
    for turns in times:
        for contender, turn in zip(contenders, turns):
            for index, frame in enumerate(contender.frames):
                if warm:
                    contender.call(*frame)
                start = perf_counter()
                contender.call(*frame)
                turn[index] = perf_counter() - start
    return np.median(times[1:], axis=0) * 1e6


def as_rows(result: Any) -> Array:
    if not isinstance(result, list):
        return result[np.argsort(-result[:, 4], kind="stable")[:MAX_DET], :6]
    (found,) = result
    boxes = found.xyxy if found.xywhr is None else found.xywhr[:, :4]
    return np.column_stack([boxes, found.confidence, found.class_id])


def agreement(result: Any, expected: Any) -> tuple[int, int]:
    """Counts rows within 0.01 px and 1e-5 of an expected one, and the longer list."""
    masks = None
    if isinstance(result, tuple):
        (result, masks), (expected, expected_masks) = result, expected
    rows, wanted = as_rows(result), as_rows(expected)
    if len(rows) == len(wanted) == MAX_DET:  # any of the last score's ties may be cut
        rows, wanted = (
            each[each[:, 4] > wanted[-1, 4] + 1e-5] for each in (rows, wanted)
        )
    tolerance = [0.01, 0.01, 0.01, 0.01, 1e-5, 0]
    close = (np.abs(rows[:, None] - wanted) <= tolerance).all(axis=2)
    for row, column in np.argwhere(close) if masks is not None else ():
        one, other = masks[row], expected_masks[column]
        either = np.count_nonzero(one | other)
        close[row, column] = np.count_nonzero(one & other) >= MASK_OVERLAP * either
    return int(close.any(axis=0).sum()), max(len(rows), len(wanted))


if __name__ == "__main__":
    main()
