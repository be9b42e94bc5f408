"""Reads the cells that score well, before NMS, as evidence about a model."""

from __future__ import annotations

from functools import lru_cache
from typing import Sequence

import numpy as np

from edgepost.backends.numpy.candidates import Candidates
from edgepost.backends.numpy.decode import Decoder
from edgepost.layout.matching import Signature, match, signature_of
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.layout.plan import Plan, compile_plan
from edgepost.types import Array, Size

CONFIDENT = 0.25


class ConfidentCells:
    """One thread at a time may use it."""

    def __init__(self) -> None:
        self._decoder = lru_cache(maxsize=16)(_decoder)

    def __call__(
        self, layout: Layout, outputs: Sequence[Array], size: Size | None, image: int
    ) -> tuple[Plan, Candidates]:
        """Returns an image's candidates, best first, and the plan that numbers them."""
        decoder = self._decoder(layout, signature_of(outputs), size)
        arrays = [np.ascontiguousarray(output) for output in outputs]
        found = decoder.candidates(arrays, image, 0)
        order = np.argsort(-found.scores, kind="stable")
        order = order[found.scores[order] > CONFIDENT]
        return decoder.plan, Candidates(*(column[order] for column in found[:4]))


def _decoder(layout: Layout, signature: Signature, size: Size | None) -> Decoder:
    geometry = match(layout, signature, size)[1]
    return Decoder(compile_plan(layout, Options(conf=CONFIDENT), geometry))
