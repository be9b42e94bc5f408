"""A Postprocessor for each set of scales that a model's outputs come in."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import Callable, Sequence

from edgepost.findings.watch import Watch
from edgepost.layout.model import Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.postprocessor import Postprocessor


class Decoders:
    """There is one, unless a dynamic .rknn model has other scales at another size.

    Attributes:
        watch: Sees each batch's outputs and results, while it is active.
    """

    def __init__(self, layout: Layout, make: Callable[[Layout], Postprocessor]) -> None:
        self._layout, self._make = layout, make
        self._made: dict[object, Postprocessor] = {}
        self._lock = threading.Lock()
        self.watch: Watch | None = None

    def of(self, specs: Sequence[TensorSpec]) -> Postprocessor:
        scales = tuple([(spec.scale, spec.zero_point) for spec in specs])
        with self._lock:
            if scales not in self._made:
                self._made[scales] = self._make(with_scales(self._layout, specs))
            return self._made[scales]

    def close(self) -> None:
        for post in self._made.values():
            post.close()


def with_scales(layout: Layout, specs: Sequence[TensorSpec]) -> Layout:
    tensors = tuple(
        replace(own, scale=spec.scale, zero_point=spec.zero_point)
        for own, spec in zip(layout.tensors, specs)
    )
    return replace(layout, tensors=tensors)
