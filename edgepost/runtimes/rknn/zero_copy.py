"""Reads outputs where the NPU writes them, in its channel-blocked order."""

from __future__ import annotations

import ctypes
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from typing import Any, Sequence

import numpy as np

from edgepost.errors import BackendError
from edgepost.frames import sample_frame
from edgepost.layout.addressing import locate, packed_image_size
from edgepost.layout.model import Field
from edgepost.layout.tensors import Packing, TensorSpec
from edgepost.letterbox import Letterbox
from edgepost.runtimes.rknn import api
from edgepost.runtimes.rknn.base import NpuRuntime
from edgepost.runtimes.rknn.context import Context, shape_of, spec_of
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.types import Array, Size

# A plane's cells are sized as a multiple of 4, and nothing says where the rest lies.
_PLANE_ALIGNS = (1, 4)


class MismatchError(BackendError):
    """The NPU's own buffers do not hold what the library copies out of them."""


class ZeroCopyRuntime(NpuRuntime):
    """Use it only after `verify`. The library keeps the CPU's caches in step.

    Each slot has its own outputs, so that one run can begin while the last is decoded.
    """

    interface = "zero-copy librknnrt"

    def __init__(self, file: RknnFile, context: Context) -> None:
        super().__init__(file, context)
        self._plane_align = 1
        self._slots: dict[int, _Buffers] = {}
        self._bound: _Buffers | None = None

    def infer(self, tensor: Array, slot: int) -> list[Array]:
        form = (tensor.shape[1], tensor.shape[2]), self._plane_align
        self.context.resize(form[0])
        with ExitStack() as once_replaced:
            buffers = self._slots.get(slot)
            if buffers is None or buffers.form != form:
                self._slots[slot] = fresh = _Buffers(self.context, *form)
                if buffers:
                    once_replaced.callback(buffers.free)
                buffers = fresh
            if buffers is not self._bound:
                self._bound = None
                buffers.bind()
                self._bound = buffers
        buffers.pixels[...] = tensor
        self.context.library.run(self.context.handle, None)
        self._specs = buffers.specs
        return buffers.outputs

    def verify(self, copying: NpuRuntime) -> None:
        """Finds the padding with which every input size matches the copying path."""
        for self._plane_align in _PLANE_ALIGNS:
            if all(self._matches(copying, size) for size in self.context.shapes):
                return
        raise MismatchError("the NPU's own buffers differ from the copied outputs")

    def close(self) -> None:
        while self._slots:
            self._slots.popitem()[1].free()

    def _matches(self, copying: NpuRuntime, size: Size) -> bool:
        """Each slot gets a picture of its own, and must keep it as the other runs."""
        frame = sample_frame()
        pixels = frame.letterboxed(Letterbox.fit(frame.size, size), "rgb")
        tensors = [np.stack([x] * self.context.batch) for x in (pixels, pixels[::-1])]
        slots = [self.infer(tensor, slot) for slot, tensor in enumerate(tensors)]
        return all(
            np.array_equal(_unpacked(spec, ours), theirs, equal_nan=True)
            for tensor, found in zip(tensors, slots)
            for spec, ours, theirs in zip(self._specs, found, copying.infer(tensor, 0))
        )


class _Buffers:
    """An input and its outputs in the NPU's memory, for the context's current size."""

    def __init__(self, context: Context, size: Size, plane_align: int) -> None:
        self.form, self._context = (size, plane_align), context
        self._shared: list[tuple[Any, api.Attribute]] = []
        try:
            self.pixels = self._input(size)
            outputs = map(self._output, context.outputs(), context.native_outputs())
            self.specs, self.outputs = map(list, zip(*outputs))
        except BaseException:
            self.free()
            raise

    def bind(self) -> None:
        for memory, tensor in self._shared:
            self._context.library.set_io_mem(self._context.handle, memory, tensor)

    def free(self) -> None:
        while self._shared:
            memory, _ = self._shared.pop()
            self._context.library.destroy_mem(self._context.handle, memory)

    def _input(self, size: Size) -> Array:
        tensor = self._context.native_input()
        if tensor.fmt != api.NHWC:
            raise MismatchError("the NPU does not take this model's pixels as they are")
        tensor.type = api.UINT8
        shape = self._context.batch, size[0], tensor.w_stride or size[1], 3
        return self._share(tensor, shape, "uint8")[:, :, : size[1]]

    def _output(
        self, plain: api.Attribute, native: api.Attribute
    ) -> tuple[TensorSpec, Array]:
        spec, dims, (size, plane_align) = spec_of(plain), shape_of(native), self.form
        as_it_is = spec.dtype == api.TYPES.get(native.type)
        if as_it_is and native.fmt == api.NC1HWC2 and _is_grid(spec.shape, size):
            packing = Packing(dims[4], dims[1] * dims[4], 1, plane_align)
            spec = replace(spec, axes="nchw", packing=packing)
            image = packed_image_size(spec, packing, (spec.shape[2], spec.shape[3]))
            return spec, self._share(native, (spec.shape[0], image), spec.dtype)
        if as_it_is and dims == spec.shape and len(dims) != 4:
            return spec, self._share(native, dims, spec.dtype)
        # Rows of boxes are put in order by the library, as int8 or as float32.
        if spec.dtype != "int8":
            plain.type, spec = api.FLOAT32, replace(spec, dtype="float32")
        return spec, self._share(plain, spec.shape, spec.dtype)

    def _share(self, tensor: api.Attribute, shape: Sequence[int], dtype: str) -> Array:
        size = max(tensor.size_with_stride, prod(shape) * np.dtype(dtype).itemsize)
        memory = self._context.library.create_mem(self._context.handle, size)
        self._shared.append((memory, tensor))
        buffer = (ctypes.c_char * size).from_address(memory.contents.virt_addr)
        return np.ndarray(shape, dtype, memoryview(buffer))


def _is_grid(shape: Sequence[int], size: Size) -> bool:
    if len(shape) != 4:
        return False
    stride = size[0] // shape[2]
    return (shape[2] * stride, shape[3] * stride) == size


def _unpacked(spec: TensorSpec, array: Array) -> Array:
    if not spec.packing:
        return array
    address = locate(
        spec, Field(0, 0, spec.channels), 1, (spec.shape[2], spec.shape[3])
    )
    return np.stack([address.planes(array, image) for image in range(len(array))])
