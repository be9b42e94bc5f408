"""Stands in for pycuda.driver: memory is the host's, and kernels run on the CPU.

It is as strict as the driver about contexts, and new memory holds junk.
"""

import ctypes
import os
import tempfile
import threading
import weakref
from functools import lru_cache
from types import SimpleNamespace

import numpy as np

host_alloc_flags = SimpleNamespace(DEVICEMAP=2)
event_flags = SimpleNamespace(DISABLE_TIMING=2)

_GUARD = 256
_JUNK = 0xA5
_thread = threading.local()
_allocations = weakref.WeakSet()


class Error(Exception):
    pass


def _need_context():
    if not getattr(_thread, "depth", 0):
        raise Error("invalid device context")


def init():
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        raise Error("cuInit failed: no CUDA-capable device is detected")


class Context:
    def push(self):
        _thread.depth = getattr(_thread, "depth", 0) + 1

    @staticmethod
    def pop():
        _need_context()
        _thread.depth -= 1

    @staticmethod
    def get_current():
        return Context() if getattr(_thread, "depth", 0) else None

    synchronize = staticmethod(_need_context)


class Device:
    def __init__(self, number):
        pass

    def retain_primary_context(self):
        return Context()

    def compute_capability(self):
        return 8, 7


class Stream:
    def __init__(self, flags=0):
        _need_context()


class Event(Stream):
    def record(self, stream=None):
        return self

    def synchronize(self):
        _need_context()


class _Allocation:
    def __init__(self, size):
        _need_context()
        self.size = size
        self.memory = np.full(size + 2 * _GUARD, _JUNK, np.uint8)
        _allocations.add(self)

    def __int__(self):
        return self.memory.ctypes.data + _GUARD

    get_device_pointer = __int__

    def overrun(self):
        return (self.memory[np.r_[:_GUARD, -_GUARD:0]] != _JUNK).any()


mem_alloc = _Allocation


def pagelocked_empty(shape, dtype, mem_flags=0):
    dtype = np.dtype(dtype)
    owner = _Allocation(int(np.prod(shape)) * dtype.itemsize)
    owner.__array_interface__ = {
        "shape": shape,
        "typestr": dtype.str,
        "data": (int(owner), False),
        "version": 3,
    }
    return np.asarray(owner)


def memset_d8(address, value, count):
    _need_context()
    ctypes.memset(int(address), value, count)


def memcpy_htod(address, array, stream=None):
    _need_context()
    ctypes.memmove(int(address), array.ctypes.data, array.nbytes)


memcpy_htod_async = memcpy_htod


class _Function:
    def __init__(self, library, name):
        self._launch = getattr(library, f"launch_{name}")
        self._launch.restype = ctypes.c_char_p

    def _launch_kernel(self, grid, block, packed, shared_bytes, stream):
        _need_context()
        failure = self._launch(*grid, block[0], packed, len(packed))
        if failure or any(allocation.overrun() for allocation in _live_allocations()):
            raise Error(failure or "an illegal memory access was encountered")


def _live_allocations():
    return filter(None, [reference() for reference in _allocations.data.copy()])


@lru_cache(maxsize=None)
def module_from_buffer(binary):
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(binary)
        file.flush()
        library = ctypes.PyDLL(file.name)  # keeps the GIL: one kernel runs at a time
    return SimpleNamespace(get_function=lambda name: _Function(library, name))
