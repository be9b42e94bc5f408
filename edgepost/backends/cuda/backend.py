"""Runs a Plan with PyCUDA."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import pycuda.driver as cuda

from edgepost.backends.base import Backend
from edgepost.backends.cuda import device
from edgepost.backends.cuda.arrays import DEFAULT_STREAM, OTHER_STREAM, Buffers, borrow
from edgepost.backends.cuda.compiler import kernel_binary
from edgepost.backends.cuda.mixer import Mixer
from edgepost.backends.cuda.program import Program
from edgepost.backends.cuda.slot import Slot
from edgepost.backends.cuda.structs import THREADS
from edgepost.detections import Detections
from edgepost.layout.plan import Plan

_BLOCK = (THREADS, 1, 1)


class CudaBackend(Backend[Program]):
    """Launches one kernel per call, in the primary context, from any thread."""

    borrow = staticmethod(borrow)

    def __init__(self) -> None:
        with device.current_context():
            self._context = device.primary_context()
            binary = kernel_binary("sm_{}{}".format(*device.compute_capability()))
            self._resources = device.Resources()
            kernels = self._resources.held
            module = cuda.module_from_buffer(binary)
            for name in ("postprocess", "mix_prototypes"):
                kernels[name] = module.get_function(name)
        self._slots: dict[int, Slot] = defaultdict(lambda: Slot(Mixer(kernels)))

    def compile(self, plan: Plan) -> Program:
        with device.current_context():
            return Program(plan)

    def enqueue(
        self, program: Program, buffers: Buffers, batch: int, stream: Any, slot: int
    ) -> None:
        memory, on_host, writer = buffers
        scratch = self._slots[slot]
        # As current_context(), whose generator would add a tenth to a frame's time.
        self._context.push()
        try:
            # PyCUDA cannot wait for a stream that it did not make.
            if writer == OTHER_STREAM or (
                writer == DEFAULT_STREAM and stream is not None
            ):
                cuda.Context.synchronize()
            scratch.prepare(program, batch, stream)
            if on_host:
                memory = [
                    tensor if isinstance(tensor, int) else scratch.upload(index, tensor)
                    for index, tensor in enumerate(memory)
                ]
            scratch.memory = memory
            # The public calls end in this one, after several microseconds of Python.
            self._resources.held["postprocess"]._launch_kernel(
                scratch.grid,
                _BLOCK,
                program.pack_arguments(scratch.job, *memory),
                0,
                stream,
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
