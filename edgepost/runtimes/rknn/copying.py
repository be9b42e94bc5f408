"""Has librknnrt.so copy raw outputs into arrays of our own."""

from __future__ import annotations

import ctypes
from dataclasses import replace
from math import prod

import numpy as np

from edgepost.runtimes.rknn import api
from edgepost.runtimes.rknn.base import NpuRuntime
from edgepost.runtimes.rknn.context import Context, spec_of
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.types import Array, Size


class CopyingRuntime(NpuRuntime):
    """Keeps a set of outputs per slot. With `floats` the library dequantizes them."""

    def __init__(self, file: RknnFile, context: Context, floats: bool = False) -> None:
        super().__init__(file, context)
        self._floats = floats
        self._slots: dict[int, _Outputs] = {}

    def infer(self, tensor: Array, slot: int) -> list[Array]:
        context, size = self.context, (tensor.shape[1], tensor.shape[2])
        library, handle = context.library, context.handle
        context.resize(size)
        outputs = self._slots.get(slot)
        if outputs is None or outputs.size != size:
            outputs = self._slots[slot] = _Outputs(context, size, self._floats)
        pixels = api.Input(0, tensor.ctypes.data, tensor.nbytes, 0, api.UINT8, api.NHWC)
        library.inputs_set(handle, 1, pixels)
        library.run(handle, None)
        places = outputs.places()
        library.outputs_get(handle, len(places), places, None)
        library.outputs_release(handle, len(places), places)
        self._specs = outputs.specs
        return outputs.arrays


class _Outputs:
    def __init__(self, context: Context, size: Size, floats: bool) -> None:
        self.size = size
        tensors = context.outputs()
        self.specs = [spec_of(tensor) for tensor in tensors]
        if floats:
            self.specs = [replace(spec, dtype="float32") for spec in self.specs]
        self.arrays: list[Array] = []
        self._places = (api.Output * len(tensors))()
        for index, (tensor, spec) in enumerate(zip(tensors, self.specs)):
            room = np.empty(max(prod(spec.shape), tensor.n_elems), spec.dtype)
            self.arrays.append(room[: prod(spec.shape)].reshape(spec.shape))
            converts = spec.dtype != api.TYPES.get(tensor.type)
            self._places[index] = api.Output(
                converts, True, index, room.ctypes.data, room.nbytes
            )

    def places(self) -> ctypes.Array[api.Output]:
        """Returns a copy, as the library may write to it."""
        return type(self._places).from_buffer_copy(self._places)
