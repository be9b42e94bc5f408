"""Times `edgepost run` and `Detector` on the CPU, beside Ultralytics' predict.

    python tools/benchmark_command.py MODEL.onnx PICTURES

MODEL is a stock export that Ultralytics can run. PICTURES is a folder, whose pictures
are scaled to 1080p and also made into a video. It needs Linux.
"""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import redirect_stdout
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import click
import cv2
import numpy as np

from edgepost import Detector
from edgepost.files import read_setting
from edgepost.sources.listing import list_pictures
from edgepost.sources.pictures import read_picture
from edgepost.types import Array

WIDTH, HEIGHT = 1920, 1080
IOU = 0.7  # Ultralytics' default, so that it runs on its defaults alone
OURS, PEER, FLOOR = "edgepost", "Ultralytics", "Bare ONNX Runtime"

# Each script prints as `edgepost run --json` does: nothing before the first result,
# and the array's end once all files are complete.
PREDICT = """
import json, sys
out, sys.stdout = sys.stdout, sys.stderr
from ultralytics import YOLO
model, source, *folder = sys.argv[1:]
saving = {"save": True, "project": folder[0]} if folder else {}
start = "["
for result in YOLO(model).predict(source, stream=True, verbose=False, **saving):
    rows = result.boxes.data.tolist()
    found = [{"xyxy": row[:4], "class_id": row[5]} for row in rows]
    frame = {"detections": found, "milliseconds": result.speed}
    print(start, json.dumps(frame), file=out, flush=True)
    start = ","
print("]", file=out, flush=True)
"""
INFER = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
first, = session.get_inputs()
shape = [n if isinstance(n, int) else usual
         for n, usual in zip(first.shape, (1, 3, 384, 640))]
feed = {first.name: numpy.full(shape, 0.5, "float32")}
for frame in range(int(sys.argv[2])):
    session.run(None, feed)
    print("," if frame else "[", "{}", flush=True)
print("]", flush=True)
"""


class Run(NamedTuple):
    """What a process printed, and when; in seconds from before its start."""

    frames: list[dict[str, Any]]
    first: float
    last: float
    peak_megabytes: float

    @property
    def rate(self) -> float:
        return (len(self.frames) - 1) / (self.last - self.first)


class Table:
    """Collects samples, and prints their medians."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, list[float]]] = {}

    def add(self, row: str, contender: str, *samples: float) -> None:
        self._rows.setdefault(row, defaultdict(list))[contender] += samples

    def print(self) -> None:
        print(f"| | {OURS} | {PEER} | Gain | {FLOOR} |\n|---|--:|--:|--:|--:|")
        for row, samples in self._rows.items():
            medians = {name: median(values) for name, values in samples.items()}
            cells = defaultdict(str, {name: _rounded(x) for name, x in medians.items()})
            gain = ""
            if PEER in medians:
                ratio = medians[OURS] / medians[PEER]
                gain = f"{ratio if 'a second' in row else 1 / ratio:.2f}x"
            print(
                f"| {row} | {cells[OURS]} | {cells[PEER]} | {gain} | {cells[FLOOR]} |"
            )


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
@click.argument("pictures", type=click.Path(exists=True, path_type=Path))
@click.option("--frames", default=32, type=click.IntRange(2), help="In each source.")
@click.option("--starts", default=5, help="How often to time the first result.")
@click.option("--rounds", default=1, help="How often to time each whole command.")
def main(model: str, pictures: Path, frames: int, starts: int, rounds: int) -> None:
    table = Table()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(work / "bytecode"))
        os.environ.update(
            YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=name
        )
        files, video = make_sources(pictures, frames, work)
        time_starts(table, model, files[0], starts)
        sources = {"Video": video, "JPEGs": files[0].parent}
        counts = [time_commands(table, model, sources, frames) for _ in range(rounds)]
        same, total = np.sum(counts, axis=0)
        # Last, as importing Ultralytics changes the environment that commands get.
        with redirect_stdout(sys.stderr):
            time_library(table, model, [*map(read_picture, files)])

    packages = "numpy", "onnxruntime", "ultralytics", "torch"
    nms = "torchvision's" if "torchvision" in sys.modules else "none, or its own"
    print(
        f"\n{Path(model).name}; {frames} frames of {WIDTH}x{HEIGHT}; "
        f"{len(os.sched_getaffinity(0))} CPUs; Python {platform.python_version()}, "
        f"OpenCV {cv2.__version__}, {', '.join(f'{p} {version(p)}' for p in packages)}"
        f"\nUltralytics' NMS: {nms}. Boxes that both give: {same} of {total}.\n"
    )
    table.print()
    if not total or same < 0.995 * total:
        sys.exit("The results differ, so the times do not compare.")


def make_sources(pictures: Path, count: int, work: Path) -> tuple[list[Path], Path]:
    """Writes the same frames as JPEG files and as a video."""
    files = [work / "pictures" / f"{number:05}.jpg" for number in range(count)]
    files[0].parent.mkdir()
    video, codec = work / "video.mp4", cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(video), codec, 30, (WIDTH, HEIGHT))
    for file, entry in zip(files, cycle(list_pictures([pictures]))):
        frame = cv2.resize(read_picture(entry.path), (WIDTH, HEIGHT))
        cv2.imwrite(str(file), frame)
        writer.write(frame)
    writer.release()
    return files, video


def time_starts(table: Table, model: str, picture: Path, starts: int) -> None:
    commands = {**_commands(model, picture), FLOOR: _script(INFER, model, 1)}
    for turn in range(1 + starts):
        for name, command in commands.items():
            first = _run(command).first
            if turn:  # the first turn fills the disk cache and compiles the bytecode
                table.add("First result, s", name, first)
    for _ in range(3 * starts):
        start = perf_counter()
        subprocess.check_output(_edgepost("--help"))
        table.add("`--help`, ms", OURS, (perf_counter() - start) * 1e3)


def time_commands(
    table: Table, model: str, sources: dict[str, Path], frames: int
) -> tuple[int, int]:
    """Returns how many boxes both give, and how many there are."""
    floor, same, total = _run(_script(INFER, model, frames)), 0, 0
    for kind, source in sources.items():
        for save in (None, source.with_name("saved")):
            case = f"{kind}, saved" if save else kind
            runs = {n: _run(c) for n, c in _commands(model, source, save).items()}
            for name, run in {**runs, FLOOR: floor}.items():
                table.add(f"{case}: frames a second", name, run.rate)
                table.add(f"{case}: peak memory, MiB", name, run.peak_megabytes)
            for name, run in runs.items():
                times = (_around_inference(f["milliseconds"]) for f in run.frames)
                table.add(f"{case}: pre- and post-processing, ms", name, *times)
            assert all(len(run.frames) == frames for run in runs.values())
            for ours, theirs in zip(runs[OURS].frames, runs[PEER].frames):
                same += _count_same(ours["detections"], theirs["detections"])
                total += max(len(ours["detections"]), len(theirs["detections"]))
    return same, total


def time_library(table: Table, model: str, frames: Sequence[Array]) -> None:
    """The contenders take turns on eight frames at a time, or on half for a stream."""
    threads = cv2.getNumThreads()
    from ultralytics import YOLO

    threads_of = {OURS: threads, PEER: cv2.getNumThreads()}  # its import sets them
    yolo = YOLO(model)
    with Detector(model, "cpu", runtime="onnx", iou=IOU) as detector:
        calls: dict[str, Callable[[Array], dict[str, float]]] = {
            OURS: lambda f: detector.trace(f).milliseconds,
            PEER: lambda f: yolo.predict(f, verbose=False)[0].speed,
        }
        for start in (0, *range(0, len(frames), 8)):
            for name, call in calls.items():
                cv2.setNumThreads(threads_of[name])
                for frame in frames[start : start + 8]:
                    _add_call(table, name, call, frame)

        streams: dict[str, Callable[[Iterable[Array]], Iterable[Any]]] = {
            OURS: detector.stream,
            PEER: lambda some: map(calls[PEER], some),  # it takes a list as one batch
        }
        for half in (0, 1):
            for name, stream in streams.items():
                cv2.setNumThreads(threads_of[name])
                began = perf_counter()
                count = sum(1 for _ in stream(islice(frames, half, None, 2)))
                rate = count / (perf_counter() - began)
                table.add("`Detector.stream`: frames a second", name, rate)


def _add_call(
    table: Table, name: str, call: Callable[[Array], dict[str, float]], frame: Array
) -> None:
    began = perf_counter()
    stages = call(frame)
    milliseconds = (perf_counter() - began) * 1e3
    for row, value in {
        "frames a second": 1e3 / milliseconds,
        "pre-processing, ms": stages["preprocess"],
        "post-processing, ms": stages["postprocess"],
        "pre- and post-processing, ms": _around_inference(stages),
    }.items():
        table.add(f"`Detector`: {row}", name, value)


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def _around_inference(milliseconds: dict[str, float]) -> float:
    return milliseconds["preprocess"] + milliseconds["postprocess"]


def _commands(
    model: str, source: Path, save: Path | None = None
) -> dict[str, list[str]]:
    ours = _edgepost("run", source, "--model", model, "--board", "cpu", "--iou", IOU)
    return {
        OURS: [*ours, "--json", *(["--save", str(save)] if save else [])],
        PEER: _script(PREDICT, model, source, *([save] if save else [])),
    }


def _edgepost(*arguments: object) -> list[str]:
    return [str(Path(sys.executable).with_name("edgepost")), *map(str, arguments)]


def _script(code: str, *arguments: object) -> list[str]:
    return [sys.executable, "-c", code, *map(str, arguments)]


def _run(command: Sequence[str]) -> Run:
    output, times, peak = b"", [], 0
    with tempfile.TemporaryFile("w+") as errors:
        start = perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as child:
            while chunk := child.stdout.read1():
                times.append(perf_counter() - start)
                output += chunk
                # The peak that wait4 tells would start from this process's own.
                status = read_setting(Path(f"/proc/{child.pid}/status")).split()
                if "VmHWM:" in status:
                    peak = int(status[status.index("VmHWM:") + 1])
        if child.returncode:
            errors.seek(0)
            sys.exit(errors.read())
    return Run(json.loads(output), times[0], times[-1], peak / 1024)


def _count_same(
    ours: Sequence[dict[str, Any]], theirs: Sequence[dict[str, Any]]
) -> int:
    return sum(
        any(
            one["class_id"] == other["class_id"]
            and np.allclose(one["xyxy"], other["xyxy"], rtol=0, atol=1)
            for other in theirs
        )
        for one in ours
    )


if __name__ == "__main__":
    main()
