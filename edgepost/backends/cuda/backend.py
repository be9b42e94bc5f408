"""Runs a Plan with PyCUDA."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Sequence

import pycuda.driver as cuda

from edgepost.backends.base import Backend
from edgepost.backends.cuda import device
from edgepost.backends.cuda.arrays import Borrower, Buffers
from edgepost.backends.cuda.compiler import kernel_binary
from edgepost.backends.cuda.program import Program
from edgepost.backends.cuda.slot import Slot
from edgepost.backends.cuda.structs import JOB, THREADS
from edgepost.detections import Detections
from edgepost.layout.matching import Signature
from edgepost.layout.model import MAX_TENSORS
from edgepost.layout.plan import Plan

_BLOCK = (THREADS, 1, 1)


class CudaBackend(Backend[Program]):
    """Launches one kernel per call, in the primary context, from any thread."""

    def __init__(self) -> None:
        self._borrow = Borrower()
        self._prepared = False
        self._slots: dict[int, Slot] = defaultdict(Slot)
        with device.current_context():
            self._context = device.primary_context()
            binary = kernel_binary("sm_{}{}".format(*device.compute_capability()))
            self._resources = device.Resources()
            module = cuda.module_from_buffer(binary)
            self._resources.held["kernel"] = module.get_function("postprocess")

    def borrow(self, outputs: Sequence[Any]) -> tuple[Signature, Buffers]:
        return self._borrow(outputs)

    def compile(self, plan: Plan) -> Program:
        unused = 8 * (MAX_TENSORS - plan.tensor_count)
        with device.current_context():
            if not self._prepared:
                arguments = f"{JOB.itemsize}s{plan.tensor_count}P{unused}x"
                self._resources.held["kernel"].prepare(arguments)
                self._prepared = True
            return Program(plan)

    def enqueue(
        self, program: Program, buffers: Buffers, batch: int, stream: Any, slot: int
    ) -> None:
        memory, on_host, on_default_stream, on_other_stream = buffers
        scratch = self._slots[slot]
        # As current_context(), whose generator would add a tenth to a frame's time.
        self._context.push()
        try:
            if on_other_stream or (on_default_stream and stream is not None):
                cuda.Context.synchronize()
            scratch.prepare(program, batch, stream)
            if on_host:
                memory = [
                    tensor if isinstance(tensor, int) else scratch.upload(index, tensor)
                    for index, tensor in enumerate(memory)
                ]
            self._resources.held["kernel"].prepared_async_call(
                scratch.grid, _BLOCK, stream, scratch.job, *memory
            )
        except cuda.Error as error:
            raise device.driver_error(error) from error
        finally:
            cuda.Context.pop()

    def collect(self, slot: int) -> list[Detections]:
        return self._slots[slot].collect()

    def close(self) -> None:
        with device.current_context():
            cuda.Context.synchronize()
            self._slots.clear()
            self._resources.release()
