"""Times the Postprocessor beside its peers, and checks that they agree.

    python tools/benchmark.py MODELS PICTURES [--gpu] [--only PATTERN]

MODELS holds the .onnx files that cases.py names.
"""

from __future__ import annotations

import ctypes
import json
import platform
import re
import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import click
import cv2
import numpy as np
import torch
from agreement import LEAST_AGREEMENT, agreement
from cases import CASES, Case
from peers.dense import DenseScript
from peers.pytorch import TorchDecode
from peers.scalar import ScalarC
from peers.sparse import SparseScript
from workloads import Workload, record

from edgepost import Detections, Layout, Letterbox, Postprocessor
from edgepost.bench.turns import rounds
from edgepost.layout.options import MAX_CANDIDATES, Options
from edgepost.types import Array

_COMMITTED = Path(__file__).parents[1] / "tests/data/recordings"
_FOLDER = click.Path(file_okay=False, path_type=Path)
_CPU_PEERS = "PyTorch", "Dense script", "Sparse script", "C"
_GPU_PEERS = "PyTorch", "Classic pair"
_FRAMES_TO_CHECK = 48


@dataclass
class Contender:
    """`nms` names the results that it must give, or is None if it cannot."""

    name: str
    call: Callable[..., Any]
    arguments: Sequence[tuple[Any, ...]]
    nms: str | None = "exact"


@click.command(help=__doc__)
@click.argument("models", type=_FOLDER)
@click.argument("pictures", type=_FOLDER)
@click.option("--gpu", is_flag=True, help="Time the CUDA backend and the GPU's peers.")
@click.option("--only", default="", help="A regular expression for the cases' titles.")
@click.option("--seconds", default=2.0, help="The least time for each case.")
@click.option("--recordings", type=_FOLDER, default="recordings", help="A cache.")
@click.option("--json", "results", type=click.File("a"), help="Add a line per case.")
def main(
    models: Path,
    pictures: Path,
    gpu: bool,
    only: str,
    seconds: float,
    recordings: Path,
    results: Any,
) -> None:
    @lru_cache(maxsize=1)
    def recorded(model: str, size: int | None) -> Workload:
        path, folder = models / f"{model}.onnx", recordings / f"{model}-{size or 0}"
        if not path.exists() and (_COMMITTED / model).exists():
            return Workload.read(_COMMITTED / model)
        if not folder.exists():
            record(path, size, pictures, folder)
        return Workload.read(folder)

    keep_freed_memory()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    peers = _GPU_PEERS if gpu else _CPU_PEERS
    print(
        f"{torch.cuda.get_device_name() if gpu else platform.machine()}; "
        f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"OpenCV {cv2.__version__}, PyTorch {torch.__version__}\n\n"
        f"| | Candidates | edgepost, µs | p99 | {' | '.join(peers)} |\n"
        f"|---|{'--:|' * (3 + len(peers))}"
    )
    differing = []
    for case in (case for case in CASES if re.search(only, case.title)):
        work = case.made_from(recorded(case.model, case.size))
        result = {"case": case.title, "gpu": gpu, **measure(case, work, gpu, seconds)}
        differing += [f"{case.title}: {each}" for each in result["differing"]]
        print(table_row(result, peers), flush=True)
        if results:
            print(json.dumps(result), file=results, flush=True)
    sys.exit("\n".join(["These differ:", *differing]) if differing else 0)


def keep_freed_memory() -> None:
    """Spares the peers' large temporaries their page faults, which double their time.

    Left alone, glibc does so or not depending on what the process has freed before.
    """
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)


def measure(case: Case, work: Workload, gpu: bool, seconds: float) -> dict[str, Any]:
    """Each figure is a pair: of the median frame, and of the most crowded tenth."""
    counts = count_candidates(work, case.conf)
    crowded = np.argsort(counts.sum(1))[-max(1, len(counts) // 10) :]

    def summary(by_frame: Array) -> list[float]:
        return [float(np.median(by_frame)), float(by_frame[crowded].mean())]

    contenders = [*line_up(case, work, gpu, counts.max())]
    turns = [(each.call, each.arguments) for each in contenders]
    micros = np.swapaxes([*rounds(turns, seconds, fewest=3)], 0, 1) * 1e3
    return {
        "candidates": summary(counts.mean(1)),
        "p99": float(np.percentile(micros[0], 99)),
        "micros": {
            each.name: summary(np.median(times, 0))
            for each, times in zip(contenders, micros)
        },
        "differing": [*differences(contenders, work, case.conf)],
    }


def table_row(result: dict[str, Any], peers: Sequence[str]) -> str:
    def ratio(value: float) -> str:
        return f"{value:,.{0 if value >= 10 else 1}f}x"

    times = result["micros"]
    ours = np.array(times["edgepost"])
    cells = [
        result["case"],
        "{:,.0f} / {:,.0f}".format(*result["candidates"]),
        "{:,.0f} / {:,.0f}".format(*ours),
        f"{result['p99']:,.0f}",
        *(" / ".join(map(ratio, times[p] / ours)) if p in times else "" for p in peers),
    ]
    return f"| {' | '.join(cells)} |"


def count_candidates(work: Workload, conf: float) -> Array:
    """Returns the boxes above `conf` as (frame, image)."""
    levels = tuple(replace(level, coefficients=None) for level in work.layout.levels)
    layout = replace(work.layout, levels=levels, prototypes=None, end2end=False)
    everything = Postprocessor(layout, conf=conf, iou=1, max_det=MAX_CANDIDATES)
    return np.array([[*map(len, everything(frame))] for frame in work.frames])


def edgepost_call(layout: Layout, backend: str, conf: float, nms: str) -> Any:
    """Segmentation goes on to the picture's pixels, and builds every mask."""
    post = Postprocessor(layout, backend, conf=conf, nms=nms)

    def with_masks(outputs: Sequence[Any], letterbox: Letterbox) -> list[Detections]:
        found = post(outputs, letterboxes=[letterbox])
        assert found[0].mask is not None
        return found

    return with_masks if layout.prototypes else post


def arguments(work: Workload, gpu: bool = False) -> list[tuple[Any, ...]]:
    """With shared tensors, a contender would warm the GPU's cache for the next."""
    return [
        (
            [torch.from_numpy(x).cuda() if gpu else x for x in frame],
            *[letterbox] * bool(work.layout.prototypes),
        )
        for frame, letterbox in zip(work.frames, work.letterboxes)
    ]


def line_up(case: Case, work: Workload, gpu: bool, most: int) -> Iterator[Contender]:
    """Yields edgepost, and then the peers that can read this layout."""
    layout, device = work.layout, "cuda" if gpu else "cpu"
    thresholds = case.conf, Options.iou
    native = work.ordered(case.order) if case.order else work
    ours = edgepost_call(native.layout, "cuda" if gpu else "numpy", case.conf, "exact")
    yield Contender("edgepost", ours, arguments(native, gpu))

    if layout.levels[0].objectness:
        peer = TorchDecode(layout, *thresholds, device)
    else:
        from peers.ultra import UltralyticsPeer

        peer = UltralyticsPeer(layout, *thresholds, device)
    nms = "fast" if layout.task == "obb" else "exact"
    yield Contender("PyTorch", peer, arguments(work, gpu), nms)

    v5_heads = layout.box_coding == "anchor"
    if gpu:
        if v5_heads and layout.tensors[0].dtype == "int8" and case.batch == 1:
            import pycuda.autoprimaryctx  # noqa: F401 (the pair needs a context)
            from peers.classic import CAPACITY, ClassicPair

            pair = ClassicPair(layout, *thresholds)
            nms = "fast" if most <= CAPACITY else None
            yield Contender("Classic pair", pair, arguments(work, gpu), nms)
        return
    if v5_heads:
        dense = DenseScript(layout, *thresholds)
        yield Contender("Dense script", each_image(dense), arguments(work))
    if layout.task == "detect":
        sparse = SparseScript(layout, *thresholds)
        yield Contender("Sparse script", each_image(sparse), arguments(work))
    if ScalarC.reads(native.layout):
        scalar = ScalarC(native.layout, *thresholds)
        yield Contender("C", each_image(scalar), arguments(native))


def each_image(peer: Callable[[Sequence[Array]], Array]) -> Callable[..., Any]:
    def call(outputs: Sequence[Array]) -> Any:
        if len(outputs[0]) == 1:
            return peer(outputs)
        return [peer([x[None] for x in image]) for image in zip(*outputs)]

    return call


def differences(
    contenders: Sequence[Contender], work: Workload, conf: float
) -> Iterator[str]:
    """Holds each contender to the NumPy backend, on the model's own memory order."""
    for contender in (each for each in contenders if each.nms):
        reference = edgepost_call(work.layout, "numpy", conf, contender.nms)
        counts = []
        for own, plain in zip(contender.arguments, arguments(work)[:_FRAMES_TO_CHECK]):
            results = contender.call(*own)
            results = results if isinstance(results, list) else [results]
            counts += map(agreement, results, reference(*plain))
        same, total = np.sum(counts, axis=0)
        if same < LEAST_AGREEMENT * total:
            yield f"{contender.name} gives {same} of {total} boxes"


if __name__ == "__main__":
    main()
