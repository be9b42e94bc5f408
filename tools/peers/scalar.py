"""The C baseline, built at -O3 and called through ctypes."""

from __future__ import annotations

import ctypes
import struct
import subprocess
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Sequence

import numpy as np

from edgepost import Layout
from edgepost.layout.plan import activate
from edgepost.types import Array


class ScalarC:
    """For YOLOv5's and v8's int8 heads. Blocked channels are repacked first."""

    def __init__(self, layout: Layout, conf: float, iou: float) -> None:
        fields = [f for level in layout.levels for f in level.fields.values()]
        logits = {field.tensor for field in fields if field.activation == "sigmoid"}
        packing = layout.tensors[0].packing
        self._repacked = [np.zeros(spec.shape, np.int8) for spec in layout.tensors]
        tensors = b"".join(
            struct.pack(
                "P3if",
                repacked.ctypes.data if packing else 0,
                *(spec.channels, spec.zero_point, index in logits, spec.scale),
            )
            for index, (spec, repacked) in enumerate(
                zip(layout.tensors, self._repacked)
            )
        )
        levels, cells = b"", 0
        for level, grid in zip(layout.levels, layout.geometry.grids):
            gated = level.objectness or level.classes
            spec = layout.tensors[gated.tensor]
            scores = activate(spec.dequantize(spec.codes()), gated.activation)
            levels += struct.pack(
                "7i6f",
                *(level.box.tensor, level.classes.tensor, *grid, level.stride),
                *(len(level.anchors), np.count_nonzero(scores <= conf) - 129),
                *(np.ravel(level.anchors) if level.anchors else [0] * 6),
            )
            cells += level.boxes_per_cell * grid[0] * grid[1]
        self._candidates = np.zeros((cells, 7), np.float32)
        self._kept = np.zeros((300, 6), np.float32)
        self._model = struct.pack(
            "216s156s2P2i2f",
            *(tensors, levels, self._candidates.ctypes.data, self._kept.ctypes.data),
            *(len(layout.names), packing.channel_block if packing else 1, conf, iou),
        )
        self._pointers = struct.Struct(f"{len(layout.tensors)}P").pack
        self._detect = _library().detect

    @staticmethod
    def reads(layout: Layout) -> bool:
        return (
            layout.box_coding in ("anchor", "distribution")
            and layout.task == "detect"
            and all((s.dtype, s.axes) == ("int8", "nchw") for s in layout.tensors)
        )

    def __call__(self, outputs: Sequence[Array]) -> Array:
        # The quickest way to an address; a C program would not even pay for that.
        addresses = map(ctypes.addressof, map(ctypes.c_char.from_buffer, outputs))
        return self._kept[
            : self._detect(self._model, self._pointers(*addresses))
        ].copy()


@lru_cache(maxsize=None)
def _library() -> Any:
    with TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), Path(folder, "scalar.so")
        flags = "-O3", "-shared", "-fPIC"
        subprocess.run(["cc", *flags, source, "-o", built, "-lm"], check=True)
        return ctypes.CDLL(str(built))
