"""Runs an engine on device buffers, with a set of buffers for each slot."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

from edgepost.backends.cuda.device import Gpu, Resources, wait_for
from edgepost.backends.cuda.libcuda import capture
from edgepost.backends.cuda.preprocess import InputTensor, image_address
from edgepost.layout.model import Feed
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.base import Runtime
from edgepost.runtimes.tensorrt.engine import Engine
from edgepost.runtimes.tensorrt.log import LOG, checked
from edgepost.runtimes.tensorrt.plan import SerializedEngine
from edgepost.runtimes.tensorrt.tensors import DeviceArray
from edgepost.types import Array, Shape, Size

_JUNK = 0x7F


@dataclass
class _Buffers:
    """One slot's. The outputs are those of `shape`."""

    size: Size | None = None
    input: int = 0
    input_bytes: int = 0
    shape: Shape = ()
    specs: list[TensorSpec] = field(default_factory=list)
    outputs: list[DeviceArray] = field(default_factory=list)


class TensorRtRuntime(Runtime):
    """All its work goes to one stream. All but `close` needs the context current.

    A graph freezes its context's addresses, so a static engine has a context per
    slot. A dynamic one has one in all, as each would need a profile of its own.
    """

    def __init__(self, plan: SerializedEngine, feed: Feed, gpu: Gpu) -> None:
        self.gpu = gpu
        self._resources = Resources(gpu)
        self._held = self._resources.held
        self._slots: dict[int, _Buffers] = {}
        self._shape: Shape = ()
        self._specs: list[TensorSpec] = []
        self.close = self._resources.release
        try:
            self._engine = engine = Engine(plan, feed, self._resources)
        except BaseException:
            self.close()
            raise
        self.sizes, self.batches = engine.sizes, engine.batches
        self.metadata = plan.metadata
        self.description = f"TensorRT {trt.__version__} on {gpu.name}"
        if plan.dla is not None:  # an engine does not tell whether it has such layers
            self.description += f", with DLA {plan.dla} for any layers built for one"

    def describe(self) -> list[TensorSpec]:
        return self._specs

    def input(self, slot: int, size: Size, images: int) -> InputTensor:
        """Returns room for that many images. The slot must be idle."""
        buffers, spec = self._slots.setdefault(slot, _Buffers()), self._engine.input
        if buffers.size != size:
            elements = image_address(spec, size).image_step
            count = max(images, self.batches.start) * elements
            buffers.input_bytes = count * np.dtype(spec.dtype).itemsize
            buffers.input = self._resources.reserve(
                f"input {slot}", buffers.input_bytes
            )
            if spec.packing:  # the padding must be zero, and has moved
                cuda.memset_d8(buffers.input, 0, buffers.input_bytes)
                wait_for(None)
            buffers.size = size
        return InputTensor(buffers.input, spec)

    def enqueue(self, slot: int, images: int, stream: Any) -> list[DeviceArray]:
        """Starts a run on the slot's input, and lends the outputs of its images."""
        buffers = self._slots[slot]
        if graph := self._held.get(f"graph {slot}"):
            graph.launch(stream)
        else:
            self._bind(slot, max(images, self.batches.start), stream)
            self._execute(slot, stream)
        self._specs = buffers.specs
        if images == buffers.shape[0]:
            return buffers.outputs
        return [
            DeviceArray(output.address, spec, images)
            for output, spec in zip(buffers.outputs, buffers.specs)
        ]

    def capture(self, slot: int, stream: Any) -> None:
        """Turns the slot's runs into a graph if it can. It must have run on a picture.

        A capture can succeed and still miss work, and its replays would then give
        stale outputs. So a run on zeros comes between, and the graph is kept only if
        it then brings back the picture's outputs.
        """
        if not self._engine.static or self._engine.plan.dla is not None:
            return
        buffers, execute = self._slots[slot], partial(self._execute, slot)
        picture = np.empty(buffers.input_bytes, np.uint8)
        cuda.memcpy_dtoh(picture, buffers.input)
        expected = self._outputs_of(execute, picture, buffers, stream)
        self._outputs_of(execute, np.zeros_like(picture), buffers, stream)
        graph = capture(stream, partial(execute, stream))
        LOG.take_errors()
        if (
            graph
            and self._outputs_of(graph.launch, picture, buffers, stream) == expected
        ):
            self._held[f"graph {slot}"] = graph

    def _outputs_of(
        self, run: Any, tensor: Array, buffers: _Buffers, stream: Any
    ) -> list[bytes]:
        cuda.memcpy_htod(buffers.input, tensor)
        for output in buffers.outputs:
            cuda.memset_d8(output.address, _JUNK, output.nbytes)
        wait_for(None)
        run(stream)
        stream.synchronize()
        return [output.download().tobytes() for output in buffers.outputs]

    def _context(self, slot: int) -> Any:
        name = f"context {slot if self._engine.static else 0}"
        if name not in self._held:
            self._held[name] = self._engine.new_context()
        return self._held[name]

    def _bind(self, slot: int, images: int, stream: Any) -> None:
        engine, buffers, context = self._engine, self._slots[slot], self._context(slot)
        assert buffers.size
        shape = engine.input_shape(images, buffers.size)
        refuses = f"{engine.plan.model} does not take an input of {list(shape)}."
        if not engine.static and shape != self._shape:
            stream.synchronize()  # the last run may still be using the context
            self._shape = ()
            checked(context.set_input_shape(engine.input.name, shape), refuses)
            self._shape = shape
        if shape != buffers.shape:
            buffers.shape = ()
            buffers.specs = engine.output_specs(context)
            buffers.outputs = [self._output(slot, spec) for spec in buffers.specs]
            buffers.shape = shape
        checked(context.set_tensor_address(engine.input.name, buffers.input), refuses)
        for spec, output in zip(buffers.specs, buffers.outputs):
            checked(context.set_tensor_address(spec.name, output.address), refuses)

    def _output(self, slot: int, spec: TensorSpec) -> DeviceArray:
        size = DeviceArray(0, spec).nbytes
        if spec.packing:
            size = max(size, self._context(slot).get_max_output_size(spec.name))
        return DeviceArray(self._resources.reserve(f"{slot} {spec.name}", size), spec)

    def _execute(self, slot: int, stream: Any) -> None:
        started = self._context(slot).execute_async_v3(stream.handle)
        checked(started, f"{self._engine.plan.model} fails to run.")
