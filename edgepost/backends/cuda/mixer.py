"""Mixes mask prototypes on the GPU, so that only each box's logits leave it."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np

from edgepost.backends.cuda.device import Resources, current_context, wait_for
from edgepost.backends.cuda.program import Program
from edgepost.backends.cuda.structs import CROP, THREADS
from edgepost.types import Array

_MOST_BLOCKS_PER_MASK = 16


class Mixer:
    """Owns one slot's mapped memory for masks, which grows with the boxes' area."""

    def __init__(self, kernels: Mapping[str, Any]) -> None:
        self._kernels = kernels
        self._resources = Resources()

    def mix(
        self,
        program: Program,
        memory: Sequence[int],
        stream: Any,
        image: int,
        coefficients: Array,
        bounds: Array,
    ) -> list[Array]:
        """Returns each box's logits within its bounds: left, top, right and bottom."""
        sizes = bounds[:, :1:-1] - bounds[:, 1::-1]
        areas = sizes.prod(axis=1, dtype=np.int64)
        ends = areas.cumsum()
        crops = np.empty(len(bounds), CROP)
        crops["first_logit"], crops["bounds"] = ends - areas, bounds
        blocks = min(1 + int(areas.max()) // THREADS, _MOST_BLOCKS_PER_MASK)

        job, held = program.mask_job.copy(), self._resources.held
        job["data"], job["image"] = memory[int(job["prototypes"]["tensor"])], image
        with current_context():
            for name, values in {
                "crops": crops.view(np.uint8),
                "coefficients": coefficients.ravel(),
            }.items():
                job[name] = self._reserve(name, len(values), values.dtype)
                held[name][: len(values)] = values
            job["logits"] = self._reserve("logits", int(ends[-1]), np.float32)
            self._kernels["mix_prototypes"]._launch_kernel(
                (len(bounds), blocks), (THREADS, 1, 1), job.tobytes(), 0, stream
            )
            wait_for(stream)
        logits = held["logits"][: ends[-1]].copy()
        return [
            logits[end - rows * columns : end].reshape(rows, columns)
            for end, (rows, columns) in zip(ends.tolist(), sizes.tolist())
        ]

    def _reserve(self, name: str, count: int, dtype: Any) -> int:
        """Rounds up to a power of two: pinning memory is slow."""
        return self._resources.mapped(name, 1 << count.bit_length(), dtype)
