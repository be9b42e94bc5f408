"""One image's predictions, all of them, as the NumPy backend decodes them."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Sequence

import numpy as np

from edgepost.backends.extras import add_extras
from edgepost.backends.numpy.backend import NumpyBackend, Program
from edgepost.backends.numpy.candidates import Candidates
from edgepost.backends.numpy.decode import Decoder
from edgepost.backends.numpy.gather import Gather
from edgepost.backends.numpy.prototypes import mix
from edgepost.detections import Detections
from edgepost.inspection.grids import grids_of
from edgepost.layout.matching import check_sequence, match
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.layout.plan import compile_plan
from edgepost.types import Array


class Predictions:
    """The first image of a batch.

    What a Postprocessor would refuse is let through, as that needs showing most.

    Attributes:
        names: The layout's; and a last one for the classes that rows name beyond them.
    """

    def __init__(
        self, layout: Layout, outputs: Sequence[Array], options: Options
    ) -> None:
        check_sequence(outputs)
        signature, self.arrays = NumpyBackend().borrow(outputs)
        _, geometry = match(layout, signature, layout.input_size)
        self.plan = compile_plan(layout, options, geometry)
        self.grids = grids_of(self.plan)
        self.names = layout.names + ("unnamed",) * bool(layout.levels[0].class_id)
        best_class = replace(options, multi_label=False)
        self._decoder = Decoder(replace(self.plan, options=best_class))

    @cached_property
    def candidates(self) -> Candidates:
        """Every cell's box and best class, but for rows unused or not finite."""
        return self._decode(np.arange(self.plan.cell_count))

    @cached_property
    def scores(self) -> Array:
        """Every cell's best score; 0 where it has none."""
        scores = np.zeros(self.plan.cell_count, np.float32)
        scores[self.candidates.cells] = self.candidates.scores
        return scores

    def detections(self) -> Detections:
        """Returns what passes `conf` and NMS, in input pixels."""
        return Program(self.plan).detect(self.arrays, 0, 0)

    def of_cell(self, cell: int) -> Detections | None:
        """Returns one cell's prediction, whatever its score, unless it has none."""
        plan = self.plan
        corners, scores, class_id, cells, angles = self._decode(np.array([cell]))
        if not len(cells):
            return None
        found = Detections(corners, scores, class_id)
        if angles is not None:
            extras = angles[:, None]
        elif plan.extras == "keypoints":
            gather = Gather.of_real(plan.readings(plan.extras))
            extras = gather.rows(self.arrays, 0, cells)
        else:
            return found
        add_extras(plan, found, cells, extras, partial(mix, plan, self.arrays, 0))
        return found

    def _decode(self, cells: Array) -> Candidates:
        # Cells that the gate would have stopped may hold anything.
        with np.errstate(over="ignore", invalid="ignore"):
            return self._decoder.candidates(self.arrays, 0, 0, cells)
