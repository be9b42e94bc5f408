"""A stand-in for a Rockchip NPU: builds its librknnrt.so and tells it what to replay.

The library, in standins/rknn, reads its scenario from the folder $RKNN_STANDIN.
"""

from __future__ import annotations

import shlex
import subprocess
import sys
import uuid
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgepost.sources.recordings import Recording, read_recording
from tests.standins.rknn.model_file import model_file
from tests.standins.rknn.tensors import Graph, native_bytes

STANDINS = Path(__file__).parent / "standins" / "rknn"  # holds the package rknnlite

# Above black, the letterbox's grey and the centre of the sample picture.
FIRST_GREEN = 160
BLUE, RED = 10, 50


def build(folder, cc="cc", without=()) -> Path:
    """Compiles librknnrt.so; `without` names functions that an older one lacks."""
    library = Path(folder) / "librknnrt.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    flags = "-std=gnu11 -O3 -Wall -shared -fPIC -pthread -fvisibility=hidden"
    subprocess.run(
        [
            *shlex.split(f"{cc} {flags} -Wl,-soname,{library.name}"),
            *(f"-D{function}=absent_{function}" for function in without),
            *sorted(STANDINS.glob("*.c")),
            *("-lm", "-o", library),
        ],
        check=True,
    )
    return library


class Call(NamedTuple):
    """One call to the library.

    Attributes:
        context: The handle; the new one for an init or a dup that succeeds.
        thread: As `threading.get_native_id` gives it.
        argument: A query's command, init's flags, a mask, a size, a binding's format,
            a sync's mode, or the handle that is duplicated.
        core_mask: The context's mask after the call.
        cores: The mask of the cores that a run occupied.
        started_ns: On the clock of `time.monotonic_ns`.
        violation: The caller's mistake, or "".
    """

    function: str
    context: int
    thread: int
    argument: int
    core_mask: int
    cores: int
    code: int
    started_ns: int
    ended_ns: int
    affinity: frozenset[int]
    violation: str

    @classmethod
    def parse(cls, line):
        function, *numbers, cpus, violation = line.split("\t")
        affinity = frozenset(map(int, cpus.split()))
        return cls(function, *map(int, numbers), affinity, violation)


class Npu:
    """A chip and a model that answers with recordings.

    The green of an image's centre pixel chooses among the recordings of the current
    input size (see `frame`); any other picture gives the first of them.

    Args:
        folder: Where the scenario, the model and the log are kept.
        recordings: Recordings or their paths. Several input sizes make a dynamic model.
        cores: How many runs can go on at once.
        delay_ms: How long a run occupies its cores.
        batch: The model's fixed batch size.
        version: The API version that the library claims.
        fail: Maps a function to (nth, code), to fail from its nth call in a process on,
            or to (nth, code, times). "rknn_query:9" counts only that `Call.argument`.
        plane_gap: Puts native padding after each plane, not at the end of the buffer.
        scrambled: Makes NC1HWC2 outputs wrong.
        log: If false, only contexts and violations are logged, and no input is kept.
        platform: The chip that the model file names.
        toolkit: The converter version that the model file names.
        **notes: The model file's `std` and `custom_string`.
    """

    def __init__(
        self,
        folder,
        recordings,
        *,
        cores=3,
        delay_ms=0,
        batch=1,
        version="2.3.2",
        fail=None,
        plane_gap=False,
        scrambled=False,
        log=True,
        platform="rk3588",
        toolkit="2.3.2",
        **notes,
    ):
        self.folder = Path(folder).resolve()
        self.env = {"RKNN_STANDIN": str(self.folder)}
        self.model = self.folder / "X.rknn"
        self.recordings = [
            each if isinstance(each, Recording) else read_recording(Path(each))
            for each in recordings
        ]
        graphs = _graphs(self.recordings, batch)

        self.folder.mkdir(parents=True, exist_ok=True)
        # An earlier scenario's tensors may still be mapped, so they are not rewritten.
        for name in ("tensors.bin", "input.bin"):
            (self.folder / name).unlink(missing_ok=True)
        (self.folder / "calls.tsv").write_text("")
        self.model.write_bytes(model_file(graphs, platform, toolkit, **notes))
        lines = [
            f"id {uuid.uuid4()} cores {cores} batch {batch}",
            f"delay_ns {round(delay_ms * 1e6)} log {log:d} version {version}",
            *(_failure_line(name, *when) for name, when in (fail or {}).items()),
            *self._store_tensors(graphs, plane_gap, scrambled),
        ]
        (self.folder / "scenario.txt").write_text("\n".join(lines), encoding="utf-8")

    def frame(self, index, size=None):
        """Returns a plain BGR picture, of (height, width), that chooses a recording."""
        size = size or self.recordings[index].letterbox.picture_size
        return np.full((*size, 3), (BLUE, FIRST_GREEN + index, RED), np.uint8)

    def calls(self, function=None) -> list[Call]:
        """Returns the calls of all processes, in the order in which they ended."""
        *lines, _unfinished = (self.folder / "calls.tsv").read_text().split("\n")
        calls = map(Call.parse, lines)
        return [call for call in calls if function in (None, call.function)]

    def live_contexts(self) -> set[int]:
        done = [call for call in self.calls() if call.code == 0]
        makers = ("rknn_init", "rknn_dup_context")
        made = {call.context for call in done if call.function in makers}
        return made - {call.context for call in done if call.function == "rknn_destroy"}

    def violations(self) -> list[str]:
        return [f"{c.function}: {c.violation}" for c in self.calls() if c.violation]

    def last_input(self):
        """Returns the last pixels that the library took, as unpadded NHWC."""
        dump = np.fromfile(self.folder / "input.bin", np.uint8)
        return dump[16:].reshape(dump[:16].view(np.uint32))

    def _store_tensors(self, graphs, plane_gap, scrambled):
        """Writes every output in both layouts, and yields the lines that index them."""
        with (self.folder / "tensors.bin").open("wb") as file:

            def store(data):
                file.write(bytes(-file.tell() % 64))
                start = file.tell()
                file.write(data)
                return start

            for graph in graphs:
                yield from _shape_lines(graph)
                for index, recording in enumerate(self.recordings):
                    if recording.letterbox.input_size != graph.input_size:
                        continue
                    yield f"recording {FIRST_GREEN + index}"
                    for tensor, values in zip(graph.outputs, recording.outputs):
                        native = native_bytes(tensor, values, plane_gap, scrambled)
                        yield f"{store(values.tobytes())} {store(native)} {len(native)}"


def _graphs(recordings, batch):
    """Returns one graph for each input size."""
    graphs = {}
    for recording in recordings:
        graph = Graph.of(recording, batch)
        if graphs.setdefault(graph.input_size, graph) != graph:
            raise ValueError("Recordings of one input size must be of one model.")
    return list(graphs.values())


def _failure_line(name, nth, code, times=None):
    function, _, argument = name.partition(":")
    last = sys.maxsize if times is None else nth + times - 1
    return f"fail {function} {argument or -1} {nth} {last} {code}"


def _shape_lines(graph):
    yield f"shape {len(graph.outputs)}"
    yield _attr_line(graph.input, graph.input.native)
    for tensor in graph.outputs:
        yield _attr_line(tensor, tensor.dense)
        yield _attr_line(tensor, tensor.native)


def _attr_line(tensor, storage):
    fields = [
        {"float16": 1, "int8": 2}[tensor.dtype],
        ["NCHW", "NHWC", "NC1HWC2", "UNDEFINED"].index(storage.format),
        tensor.zero_point,
        tensor.scale,
        storage.row_stride,
        storage.padded_bytes,
        len(storage.dims),
        *storage.dims,
        tensor.name,
    ]
    return " ".join(map(str, ["tensor", *fields]))
