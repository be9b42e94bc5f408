"""The GPU's primary context, and memory that is freed safely from any thread."""

from __future__ import annotations

import weakref
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Iterator

import pycuda.driver as cuda

from edgepost.errors import BackendError


@lru_cache(maxsize=None)
def primary_context() -> Any:
    """Returns the first GPU's context, which TensorRT and PyTorch use too."""
    cuda.init()
    return cuda.Device(0).retain_primary_context()


def compute_capability() -> tuple[int, int]:
    major, minor = cuda.Device(0).compute_capability()
    return major, minor


@contextmanager
def current_context() -> Iterator[None]:
    """Makes the context current for a block, and words the driver's errors."""
    try:
        primary_context().push()
        try:
            yield
        finally:
            cuda.Context.pop()
    except cuda.Error as error:
        raise driver_error(error) from error


def driver_error(error: Exception) -> BackendError:
    return BackendError(
        f"The CUDA backend cannot work: {error}. Check that the GPU is visible to this "
        "process and has free memory. To work on the CPU, choose --board cpu or "
        "backend='numpy'."
    )


class Resources:
    """Named driver objects, dropped with the context current when their owner dies.

    PyCUDA leaks, with a warning, what is dropped in a thread that lacks the context.
    Callers therefore keep no other reference to these objects.
    """

    def __init__(self) -> None:
        self.held: dict[str, Any] = {}
        self._sizes: dict[str, int] = {}
        self.release = weakref.finalize(self, _drop, self.held)

    def reserve(self, name: str, size: int) -> int:
        """Returns the address of at least `size` bytes, which are zero when new."""
        if size > self._sizes.get(name, 0):
            self.held[name] = cuda.mem_alloc(size)
            self._sizes[name] = size
            cuda.memset_d8(self.held[name], 0, size)
            cuda.Context.synchronize()  # other streams do not wait for the memset
        return int(self.held[name])

    def mapped(self, name: str, count: int, dtype: Any) -> int:
        """Holds a host array of at least `count` items; returns its device address."""
        if name not in self.held or count > len(self.held[name]):
            self.held[name] = cuda.pagelocked_empty(
                (max(count, 1),), dtype, mem_flags=cuda.host_alloc_flags.DEVICEMAP
            )
        return int(self.held[name].base.get_device_pointer())


def wait_for(stream: Any) -> None:
    """Waits for all that a stream has been given. The context must be current."""
    cuda.Event(cuda.event_flags.DISABLE_TIMING).record(stream).synchronize()


def _drop(held: dict[str, Any]) -> None:
    with current_context():
        held.clear()
