"""Runs a Plan with NumPy."""

from __future__ import annotations

from functools import partial
from typing import Any, Sequence

import numpy as np

from edgepost.backends.base import Backend, Letterboxes
from edgepost.backends.extras import add_extras
from edgepost.backends.numpy.decode import Decoder
from edgepost.backends.numpy.gather import Gather
from edgepost.backends.numpy.nms import Nms
from edgepost.backends.numpy.prototypes import mix
from edgepost.detections import Detections
from edgepost.layout.matching import Signature, host_array, signature_of
from edgepost.layout.plan import Plan
from edgepost.types import Array


class Program:
    """Decodes, suppresses, and then reads the survivors' extras."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._decoder = Decoder(plan)
        self._nms = Nms(plan)
        self._has_extras = plan.layout.task != "detect"
        self._extras = plan.extras and Gather.of_real(plan.readings(plan.extras))

    def detect(self, arrays: Sequence[Array], image: int, slot: int) -> Detections:
        plan, candidates = self._plan, self._decoder.candidates(arrays, image, slot)
        kept = self._nms.kept(candidates)
        corners, scores, class_id, cells, angles = candidates
        found = Detections(
            corners.take(kept, 0), scores.take(kept), class_id.take(kept)
        )
        if self._has_extras:
            cells = cells.take(kept)
            values = np.empty((len(cells), plan.extra_count), np.float32)
            if not self._extras and angles is not None:
                values[:, 0] = angles.take(kept)
            elif self._extras and len(cells):
                order = cells.argsort()
                values[order] = self._extras.rows(arrays, image, cells.take(order))
            mixer = partial(mix, plan, arrays, image)
            add_extras(plan, found, cells, values, mixer)
        return found


class NumpyBackend(Backend[Program]):
    """Does all its work in `enqueue`, on the calling thread."""

    def __init__(self) -> None:
        self._results: dict[int, list[Detections]] = {}

    def borrow(self, outputs: Sequence[Any]) -> tuple[Signature, list[Array]]:
        arrays = [
            x if type(x) is np.ndarray and x.flags.c_contiguous else host_array(x)
            for x in outputs
        ]
        return signature_of(arrays), arrays

    def compile(self, plan: Plan) -> Program:
        return Program(plan)

    def enqueue(
        self,
        program: Program,
        buffers: list[Array],
        batch: int,
        stream: Any,
        slot: int,
        letterboxes: Letterboxes,
    ) -> None:
        self._results[slot] = [
            program.detect(buffers, image, slot) for image in range(batch)
        ]

    def collect(self, slot: int) -> list[Detections]:
        return self._results.pop(slot)

    def close(self) -> None:
        self._results.clear()
