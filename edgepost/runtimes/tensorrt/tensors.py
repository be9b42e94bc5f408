"""An engine's inputs and outputs, as TensorSpecs."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import pycuda.driver as cuda

from edgepost.errors import InputError
from edgepost.layout.addressing import packed_image_size
from edgepost.layout.tensors import Packing, TensorSpec
from edgepost.types import Array, Shape

# trt.nptype fails on NumPy 1.24 and later in TensorRT 8.5.
_TYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "INT8": "int8",
    "UINT8": "uint8",
    "INT32": "int32",
    "INT64": "int64",
}
_CHANNEL_BLOCKS = {"CHW2": 2, "CHW4": 4, "CHW16": 16, "CHW32": 32}
_CHANNELS_LAST = {"HWC": 1, "HWC8": 8, "HWC16": 16}
_DLA_ROW_BYTES = 64
_XAVIER, _XAVIER_INPUT_ROW_BYTES = "sm_72", 32


class DeviceArray:
    """Some images of an output, as the CUDA backend takes them."""

    def __init__(
        self, address: int, spec: TensorSpec, images: int | None = None
    ) -> None:
        shape = spec.shape
        if spec.packing:
            grid = shape[2], shape[3]
            shape = shape[0], packed_image_size(spec, spec.packing, grid)
        self.shape = shape if images is None else (images, *shape[1:])
        self.address, self.dtype = address, np.dtype(spec.dtype)
        self.nbytes = prod(self.shape) * self.dtype.itemsize
        self.__cuda_array_interface__ = {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (address, False),
            "version": 3,
        }

    def download(self, image: int | None = None) -> Array:
        """Copies all images to the host, or one as a batch of its own."""
        shape = self.shape if image is None else (1, *self.shape[1:])
        array = np.empty(shape, self.dtype)
        cuda.memcpy_dtoh(array, self.address + (image or 0) * array.nbytes)
        return array


def spec_of(
    engine: Any, name: str, shape: Shape, scale: float | None, architecture: str
) -> TensorSpec:
    """Describes a tensor whose logical shape is known."""
    kind, order = (
        engine.get_tensor_dtype(name).name,
        engine.get_tensor_format(name).name,
    )
    remedy = "Build the engine with float, half or int8 tensors in linear format."
    if kind not in _TYPES:
        raise InputError(f"The engine's tensor {name!r} is of type {kind}. {remedy}")
    dtype = _TYPES[kind]
    spec = TensorSpec(name, shape, dtype)
    if scale and dtype == "int8":
        spec = replace(spec, scale=scale, zero_point=0)
    if order == "LINEAR":
        return spec
    packing = len(shape) == 4 and _packing(order, shape[1], dtype, architecture)
    if not packing:
        raise InputError(
            f"The engine's tensor {name!r} {list(shape)} has the format {order}, which "
            f"cannot be read with that shape. {remedy}"
        )
    return replace(spec, axes="nchw", packing=packing)


def _packing(
    order: str, channels: int, dtype: str, architecture: str
) -> Packing | None:
    size = np.dtype(dtype).itemsize
    if order in _CHANNEL_BLOCKS:
        return Packing(_CHANNEL_BLOCKS[order])
    if order in _CHANNELS_LAST:  # one block, which holds all channels
        return Packing(channels + -channels % _CHANNELS_LAST[order])
    if order == "DLA_LINEAR":
        return Packing(row_align=_DLA_ROW_BYTES // size)
    if order == "DLA_HWC4":
        row = _XAVIER_INPUT_ROW_BYTES if architecture == _XAVIER else _DLA_ROW_BYTES
        return Packing(4, row_align=row // (4 * size))
    return None
