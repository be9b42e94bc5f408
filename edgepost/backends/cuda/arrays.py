"""Finds the memory of host arrays, PyTorch tensors and other device arrays."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple, Sequence

import numpy as np

from edgepost.errors import LayoutError
from edgepost.layout.matching import Signature, host_array
from edgepost.layout.tensors import FLOAT_TYPES, QUANTIZED_TYPES
from edgepost.types import Shape

_DEFAULT_STREAMS = (1, 2)  # in __cuda_array_interface__: legacy and per-thread


class Buffers(NamedTuple):
    """A call's tensors: a device address or a host array for each.

    Attributes:
        memory: The addresses and arrays.
        on_host: Whether any is a host array.
        on_default_stream: Whether any was written on the default stream.
        on_other_stream: Whether any was written on a stream that PyCUDA cannot name.
    """

    memory: list[Any]
    on_host: bool
    on_default_stream: bool
    on_other_stream: bool


class Borrower:
    """Describes outputs. Device memory is never copied."""

    def __init__(self) -> None:
        self._torch_tensor: Any = None
        self._torch_types: dict[Any, str] = {}
        self._torch_stream: Any = None

    def __call__(self, outputs: Sequence[Any]) -> tuple[Signature, Buffers]:
        signature: list[tuple[Shape, Any]] = []
        memory: list[Any] = []
        on_host = from_torch = on_default = on_other = False
        for output in outputs:
            if self._torch_tensor is None and "torch" in sys.modules:
                self._meet_torch(sys.modules["torch"])
            # PyTorch builds __cuda_array_interface__ in Python, which takes longer
            # than the kernel, and it leaves the stream out.
            if type(output) is self._torch_tensor and output.is_cuda:
                dtype = self._torch_types.get(output.dtype)
                if not dtype or output.get_device() or not output.is_contiguous():
                    raise _unusable(f"{output.dtype} on {output.device}")
                signature.append((output.shape, dtype))
                memory.append(output.data_ptr())
                from_torch = True
                continue
            interface = getattr(output, "__cuda_array_interface__", None)
            if interface is None:
                array = host_array(output)
                signature.append((array.shape, array.dtype))
                memory.append(array)
                on_host = True
                continue
            shape, dtype = tuple(interface["shape"]), interface["typestr"]
            if not _contiguous(shape, interface.get("strides"), dtype):
                raise _unusable(f"strided as {interface['strides']}")
            signature.append((shape, dtype))
            memory.append(int(interface["data"][0]))
            stream = interface.get("stream")
            on_default |= stream in _DEFAULT_STREAMS
            on_other |= bool(stream) and stream not in _DEFAULT_STREAMS
        if from_torch:
            if self._torch_stream(0):
                on_other = True
            else:
                on_default = True
        return tuple(signature), Buffers(memory, on_host, on_default, on_other)

    def _meet_torch(self, torch: Any) -> None:
        names = QUANTIZED_TYPES + FLOAT_TYPES
        self._torch_types = {getattr(torch, name): name for name in names}
        # The public torch.cuda.current_stream() takes several microseconds.
        self._torch_stream = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda device: torch.cuda.current_stream(device).cuda_stream,
        )
        self._torch_tensor = torch.Tensor


def _contiguous(shape: Shape, strides: Sequence[int] | None, dtype: str) -> bool:
    expected = np.dtype(dtype).itemsize
    for extent, stride in reversed(list(zip(shape, strides or ()))):
        if extent > 1 and stride != expected:
            return False
        expected *= extent
    return True


def _unusable(found: str) -> LayoutError:
    return LayoutError(
        f"A device array ({found}) cannot be read in place. Expected int8, uint8, "
        "float16 or float32, contiguous in C order, on the first visible GPU. Make a "
        "contiguous copy, or describe its memory with axes= and packing=."
    )
