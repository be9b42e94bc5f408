"""Runs a Plan with NumPy."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from edgepost.backends.base import Backend
from edgepost.backends.numpy.decode import Decoder
from edgepost.backends.numpy.nms import suppress
from edgepost.detections import Detections
from edgepost.layout.matching import Signature, host_array
from edgepost.layout.plan import Plan
from edgepost.types import Array


class NumpyBackend(Backend[Decoder]):
    """Does all its work in `enqueue`, on the calling thread."""

    def __init__(self) -> None:
        self._results: dict[int, list[Detections]] = {}

    def borrow(self, outputs: Sequence[Any]) -> tuple[Signature, list[Array]]:
        arrays = [
            x if type(x) is np.ndarray and x.flags.c_contiguous else host_array(x)
            for x in outputs
        ]
        return tuple([(array.shape, array.dtype) for array in arrays]), arrays

    def compile(self, plan: Plan) -> Decoder:
        return Decoder(plan)

    def enqueue(
        self, program: Decoder, buffers: list[Array], batch: int, stream: Any, slot: int
    ) -> None:
        self._results[slot] = [
            suppress(program.candidates(buffers, image, slot), program.options)
            for image in range(batch)
        ]

    def collect(self, slot: int) -> list[Detections]:
        return self._results.pop(slot)

    def close(self) -> None:
        self._results.clear()
