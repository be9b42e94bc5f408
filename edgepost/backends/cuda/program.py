"""A Plan, laid out as the kernel's tables and copied to the device."""

from __future__ import annotations

from struct import Struct
from typing import Any

import numpy as np
import pycuda.driver as cuda

from edgepost.backends.cuda.device import Resources
from edgepost.backends.cuda.structs import ELEMENT_TYPES, JOB, THREADS, TILE
from edgepost.layout.model import MAX_TENSORS
from edgepost.layout.options import MAX_CANDIDATES
from edgepost.layout.plan import LevelPlan, Plan, Reading


class Program:
    """Owns the tables on the device. `job` lacks only a slot's addresses."""

    def __init__(self, plan: Plan) -> None:
        tables = _Tables(plan)
        self.tile_count = len(tables.tiles)
        unused = 8 * (MAX_TENSORS - plan.tensor_count)
        self.pack_arguments = Struct(
            f"{JOB.itemsize}s{plan.tensor_count}P{unused}x"
        ).pack
        self.job = np.zeros((), JOB)
        self._resources = Resources()
        for name, array in {
            "tiles": np.array(tables.tiles, TILE),
            "offsets": np.array(tables.offsets, np.int32),
            "tables": np.array(tables.probabilities or [0], np.float32),
            "wanted_classes": plan.wanted.astype(np.int32),
        }.items():
            self.job[name] = address = self._resources.reserve(name, array.nbytes)
            cuda.memcpy_htod(address, array)
        cuda.Context.synchronize()

        options = plan.options
        keys = plan.cell_count * (plan.class_count if options.multi_label else 1)
        best = max(lv.objectness.highest * lv.classes.highest for lv in plan.levels)
        for name, value in {
            "cell_count": plan.cell_count,
            "class_count": plan.class_count,
            "key_capacity": keys,
            "max_candidates": min(keys, MAX_CANDIDATES),
            "max_det": options.max_det,
            "multi_label": bool(options.multi_label),
            "agnostic": bool(options.agnostic),
            "fast_nms": options.nms == "fast",
            "conf": abs(options.conf),  # -0.0 would sort above every score
            "iou": options.iou,
            "best_possible_score": best,
        }.items():
            self.job[name] = value


class _Tables:
    """The tiles, and the channel offsets and look-up tables that they point into."""

    def __init__(self, plan: Plan) -> None:
        self.tiles: list[tuple[Any, ...]] = []
        self.offsets: list[int] = []
        self.probabilities: list[float] = []
        for level in plan.levels:
            self._add_level(level)

    def _add_level(self, level: LevelPlan) -> None:
        rows, columns = level.grid
        cells = rows * columns
        readings = level.box, level.objectness, level.classes
        zeros = [self._add_table(reading) for reading in readings]
        for anchor, (width, height) in enumerate(level.anchors):
            fields = [self._add_field(*pair, anchor) for pair in zip(readings, zeros)]
            objectness_offset = level.objectness.address.offsets[anchor, 0]
            self.tiles += [
                (
                    *fields,
                    objectness_offset,
                    level.first_cell + anchor * cells,
                    begin,
                    min(begin + THREADS, cells),
                    columns,
                    level.gate,
                    level.stride,
                    width,
                    height,
                )
                for begin in range(0, cells, THREADS)
            ]

    def _add_table(self, reading: Reading) -> int:
        """Returns the index of code 0."""
        if reading.table is None:
            return 0
        zero = len(self.probabilities) - int(reading.spec.codes()[0])
        self.probabilities += reading.table.tolist()
        return zero

    def _add_field(self, reading: Reading, zero: int, anchor: int) -> tuple[int, ...]:
        address, first_offset = reading.address, len(self.offsets)
        self.offsets += address.offsets[anchor].tolist()
        return (
            address.tensor,
            ELEMENT_TYPES.index(reading.spec.dtype),
            first_offset,
            address.image_step,
            address.row_step,
            address.column_step,
            zero,
            reading.sigmoid,
        )
