"""Times edgepost beside its peers on real frames, and checks that they agree.

    python tools/benchmark.py RECORDINGS [--gpu] [--conf 0.25 --conf 0.001]

RECORDINGS is a folder of YOLOv5 int8 recordings of one model at one input size.
"""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, Callable, Sequence

import click
import cv2
import numpy as np
import torch
from peers.dense import DenseScript
from peers.pytorch import TorchDecode

from edgepost import Layout, Postprocessor
from edgepost.layout.hints import Hints
from edgepost.sources.listing import list_recordings
from edgepost.sources.recordings import read_recording
from edgepost.types import Array

IOU = 0.45
# Peers round differently, which can move an overlap across the threshold.
LEAST_AGREEMENT = 0.995


@dataclass
class Contender:
    """`reference` names the NMS whose results it must give; None if it cannot."""

    name: str
    call: Callable[[Any], Any]
    frames: Sequence[Any]
    reference: str | None = "exact"


@click.command(help=__doc__)
@click.argument("recordings", type=click.Path(exists=True, path_type=Path))
@click.option("--gpu", is_flag=True, help="Time the CUDA backend and the GPU peers.")
@click.option("--conf", "thresholds", multiple=True, default=[0.25, 0.001], type=float)
@click.option("--rounds", default=7, help="Turns that each contender gets.")
def main(recordings: Path, gpu: bool, thresholds: Sequence[float], rounds: int) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    loaded = [read_recording(path) for path, _ in list_recordings([recordings])]
    first, frames = loaded[0], [recording.outputs for recording in loaded]
    layout = Hints().settle(
        first.specs, first.letterbox.input_size, first.outputs, first.layout
    )
    print(
        f"{len(frames)} frames at {layout.input_size}; "
        f"{torch.cuda.get_device_name() if gpu else platform.machine()}; "
        f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"OpenCV {cv2.__version__}, PyTorch {torch.__version__}"
    )
    agreed = True
    for conf in thresholds:
        everything = Postprocessor(layout, conf=conf, iou=1, max_det=30_000)
        counts = np.array([len(everything(frame)[0]) for frame in frames])
        contenders = (on_gpu if gpu else on_cpu)(layout, conf, frames, counts.max())
        agreed &= report(layout, conf, frames, counts, contenders, rounds)
    sys.exit(0 if agreed else "The results differ, so the times do not compare.")


def on_cpu(
    layout: Layout, conf: float, frames: Sequence[Any], most: int
) -> list[Contender]:
    return [
        Contender("edgepost numpy", Postprocessor(layout, conf=conf, iou=IOU), frames),
        Contender("dense NumPy script", DenseScript(layout, conf, IOU), frames),
        Contender(
            "PyTorch + torchvision", TorchDecode(layout, conf, IOU, "cpu"), frames
        ),
    ]


def on_gpu(
    layout: Layout, conf: float, frames: Sequence[Any], most: int
) -> list[Contender]:
    import pycuda.autoprimaryctx  # noqa: F401 (the classic pair needs a context)
    from peers.classic import CAPACITY, ClassicPair

    def own_tensors() -> list[list[torch.Tensor]]:
        """With shared ones, a contender would warm the GPU's cache for the next."""
        return [[torch.from_numpy(x).cuda() for x in frame] for frame in frames]

    exact, fast = (
        Postprocessor(layout, "cuda", conf=conf, iou=IOU, nms=nms)
        for nms in ("exact", "fast")
    )
    classic = ClassicPair(layout, conf, IOU)
    return [
        Contender("edgepost cuda", exact, own_tensors()),
        Contender("edgepost cuda, fast NMS", fast, own_tensors(), "fast"),
        Contender("edgepost cuda, host arrays", exact, frames),
        Contender(
            "classic kernel pair",
            classic,
            own_tensors(),
            "fast" if most <= CAPACITY else None,
        ),
        Contender(
            "PyTorch + torchvision",
            TorchDecode(layout, conf, IOU, "cuda"),
            own_tensors(),
        ),
    ]


def report(
    layout: Layout,
    conf: float,
    frames: Sequence[Any],
    counts: Array,
    contenders: Sequence[Contender],
    rounds: int,
) -> bool:
    """Prints a table for one threshold, and tells whether all results agreed."""
    crowded = np.argsort(counts)[-max(1, len(counts) // 10) :]
    print(
        f"\nconf {conf}: {np.median(counts):.0f} candidates in the median frame, "
        f"{counts[crowded].mean():.0f} in the most crowded tenth\n\n"
        "| | Median frame | Ratio | Crowded frames | Ratio | Same boxes |\n"
        "|---|--:|--:|--:|--:|--:|"
    )
    times = time_frames(contenders, rounds)
    summary = np.column_stack([np.median(times, 1), times[:, crowded].mean(1)])
    agreed = True
    for contender, micros in zip(contenders, summary):
        post = Postprocessor(
            layout, conf=conf, iou=IOU, nms=contender.reference or "fast"
        )
        same, total = np.sum(
            [
                agreement(as_rows(contender.call(own)), as_rows(post(frame)))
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


def time_frames(contenders: Sequence[Contender], rounds: int) -> Array:
    """Returns microseconds as (contender, frame): the median over the rounds.

    A turn goes through all frames, so no call finds its frame in the nearest caches.
    The first round warms up.
    """
    times = np.empty((1 + rounds, len(contenders), len(contenders[0].frames)))
    for turns in times:
        for contender, turn in zip(contenders, turns):
            for index, frame in enumerate(contender.frames):
                start = perf_counter()
                contender.call(frame)
                turn[index] = perf_counter() - start
    return np.median(times[1:], axis=0) * 1e6


def as_rows(result: Any) -> Array:
    if isinstance(result, list):
        (found,) = result
        return np.column_stack([found.xyxy, found.confidence, found.class_id])
    return result[np.argsort(-result[:, 4], kind="stable")[:300]]


def agreement(rows: Array, expected: Array) -> tuple[int, int]:
    """Counts rows within 0.01 px and 1e-5 of an expected one, and the longer list."""
    tolerance = [0.01, 0.01, 0.01, 0.01, 1e-5, 0]
    same = (np.abs(rows[:, None] - expected) <= tolerance).all(axis=2).any(axis=0)
    return int(same.sum()), max(len(rows), len(expected))


if __name__ == "__main__":
    main()
