"""Keeps the best score of a run that has found nothing so far."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from edgepost.errors import Finding
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.postprocessor import Postprocessor
from edgepost.types import Size

_LOWEST = 0.001


class Scout:
    """A second Postprocessor, whose threshold follows the best score upwards.

    So few cells pass its gate, and outputs on a GPU stay there.
    """

    def __init__(self, make: Callable[..., Postprocessor]) -> None:
        self._make = make
        self._post: Postprocessor | None = None
        self._best, self._name, self._frames = _LOWEST, "", 0

    @property
    def best(self) -> float:
        return self._best

    def add(self, layout: Layout, outputs: Sequence[Any], size: Size | None) -> None:
        post = self._post
        if not (post and post.layout is layout and self._best < 2 * post.options.conf):
            self.close()
            post = self._post = self._make(layout, conf=self._best, max_det=1)
        for found in post(outputs, size):
            self._frames += 1
            if len(found) and found.confidence[0] > self._best:
                self._best = float(found.confidence[0])
                self._name = layout.names[found.class_id[0]]

    def finding(self, options: Options) -> Finding | None:
        is_filtered = self._best > options.conf
        if not self._frames or (is_filtered and options.classes is None):
            return None
        best = f"{self._best:.3g}, for {self._name}" if self._name else "below 0.001"
        fix = "If objects were in view, docs/troubleshooting.md lists the causes."
        if is_filtered:
            fix = "That class is not among classes=."
        return Finding(
            "no-detections",
            "warning",
            f"Nothing was found in {self._frames} frame(s) at conf={options.conf:g}. "
            f"The best score was {best}.",
            fix,
        )

    def close(self) -> None:
        if self._post:
            self._post.close()
        self._post = None
