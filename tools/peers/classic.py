"""The classic kernel pair, launched through PyCUDA's prepared calls."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import pycuda.driver as cuda
from pycuda.compiler import SourceModule

from edgepost import Layout
from edgepost.layout.geometry import grid_of
from edgepost.types import Array

CAPACITY = 1024

_BLOCK = (256, 1, 1)


class ClassicPair:
    """For one input size. It checks nothing, and the context must stay current."""

    def __init__(self, layout: Layout, conf: float, iou: float) -> None:
        heads, cells = b"", 0
        for level in layout.levels:
            spec = layout.tensors[level.box.tensor]
            rows, columns = grid_of(layout.input_size, level.stride)
            heads += struct.pack(
                "3i3f", rows, columns, cells, spec.scale, spec.zero_point, level.stride
            )
            heads += np.float32(level.anchors).tobytes()
            cells += len(level.anchors) * rows * columns
        logits = layout.levels[0].classes.activation == "sigmoid"
        self._model = heads + struct.pack("3if", cells, len(layout.names), logits, conf)
        self._iou, self._grid = iou, (-(-cells // _BLOCK[0]), 1)
        source = Path(__file__).with_suffix(".cu").read_text()
        module = SourceModule(source, no_extern_c=True)
        self._decode = module.get_function("decode").prepare(f"4P{len(self._model)}s")
        self._nms = module.get_function("fast_nms").prepare("Pf")
        self._host = cuda.pagelocked_empty(1 + CAPACITY * 8, np.float32)
        self._count, self._rows = (
            self._host.view(np.int32),
            self._host[1:].reshape(-1, 8),
        )
        self._device = cuda.mem_alloc(self._host.nbytes)
        self._stream = cuda.Stream()

    def __call__(self, outputs: Sequence[Any]) -> Array:
        stream, results = self._stream, self._device
        heads = [tensor.data_ptr() for tensor in outputs]
        cuda.memset_d32_async(results, 0, 1, stream)
        self._decode.prepared_async_call(
            self._grid, _BLOCK, stream, *heads, results, self._model
        )
        self._nms.prepared_async_call(
            (CAPACITY // _BLOCK[0], 1), _BLOCK, stream, results, self._iou
        )
        cuda.memcpy_dtoh_async(self._host, results, stream)
        stream.synchronize()
        rows = self._rows[: self._count[0]]
        return rows[rows[:, 7] > 0, :6]
