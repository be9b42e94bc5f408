"""The scratch and result memory of one call in flight."""

from __future__ import annotations

from itertools import repeat
from typing import Any

import numpy as np
import pycuda.driver as cuda

from edgepost.backends.cuda.device import Resources, current_context
from edgepost.backends.cuda.program import Program
from edgepost.detections import Detections
from edgepost.errors import BackendError
from edgepost.types import Array

_PENDING = -1
# About 100 us. A wait through the driver costs more than an ordinary frame, but it
# lets other threads run.
_POLLS = 3000


class Slot:
    """Its memory only ever grows, so frames of a known size allocate nothing."""

    def __init__(self) -> None:
        self.program: Program | None = None
        self.batch = 0
        self.job = b""
        self.grid = (0, 0)
        self._stream: Any = None
        self._all_pending = memoryview(b"")
        self._result_addresses: dict[str, int] = {}
        self._in_flight = False
        self._resources = Resources()
        self._held = self._resources.held

    def prepare(self, program: Program, batch: int, stream: Any) -> None:
        """Readies `job` and `grid` for a launch. The context must be current."""
        if self._in_flight:
            self._wait()
        if program is not self.program or batch != self.batch:
            self.program = None
            self._bind(program, batch)
            self.program, self.batch = program, batch
        self._held["counts"][:batch] = self._all_pending
        self._stream, self._in_flight = stream, True

    def upload(self, index: int, array: Array) -> int:
        """Copies a host tensor to the device, and returns its address there."""
        address = self._resources.reserve(f"tensor{index}", array.nbytes)
        cuda.memcpy_htod_async(address, array, self._stream)
        return address

    def collect(self) -> list[Detections]:
        """Waits for each image's count, and copies out that many rows."""
        counts, results, found = self._held["counts"], self._held["results"], []
        for image in range(self.batch):
            boxes, scores, classes = results[image]
            for _ in repeat(None, _POLLS):
                if (count := counts[image]) >= 0:
                    break
            else:
                with current_context():
                    self._wait()
                if (count := counts[image]) < 0:
                    raise BackendError("The CUDA kernel ended without a result.")
            found.append(
                Detections(
                    boxes[:count].copy(), scores[:count].copy(), classes[:count].copy()
                )
            )
        self._in_flight = False
        return found

    def _wait(self) -> None:
        cuda.Event(cuda.event_flags.DISABLE_TIMING).record(self._stream).synchronize()

    def _bind(self, program: Program, batch: int) -> None:
        job = program.job.copy()
        for name, image_bytes in {
            "counters": 8,
            "keys": 8 * int(job["key_capacity"]),
            "cell_boxes": 16 * int(job["cell_count"]),
            "rival_boxes": 16 * int(job["max_candidates"]),
            "rival_classes": 4 * int(job["max_candidates"]),
        }.items():
            job[name] = self._resources.reserve(name, batch * image_bytes)
        if batch > len(self._held.get("counts", ())):
            self._map_results(batch, int(job["max_det"]))
        for name, address in self._result_addresses.items():
            job[name] = address
        self._all_pending = np.full(batch, _PENDING, np.int32).data
        self.job, self.grid = job.tobytes(), (program.tile_count, batch)

    def _map_results(self, batch: int, rows: int) -> None:
        arrays = {
            name: cuda.pagelocked_empty(
                shape, dtype, mem_flags=cuda.host_alloc_flags.DEVICEMAP
            )
            for name, shape, dtype in [
                ("result_boxes", (batch, rows, 4), np.float32),
                ("result_scores", (batch, rows), np.float32),
                ("result_classes", (batch, rows), np.int64),
                ("result_counts", (batch,), np.int32),
            ]
        }
        self._result_addresses = {
            name: array.base.get_device_pointer() for name, array in arrays.items()
        }
        *columns, counts = arrays.values()
        self._held.update(results=list(zip(*columns)), counts=counts.data)
