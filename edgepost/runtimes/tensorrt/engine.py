"""A deserialized engine, and what it takes and gives."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import tensorrt as trt

from edgepost.backends.cuda.device import Gpu, Resources
from edgepost.errors import InputError, LayoutError, OptionError
from edgepost.layout.model import Feed
from edgepost.layout.storage import layout_beside
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.onnx_graph import EXPECTED_INPUT, is_picture
from edgepost.runtimes.sizing import Sizes
from edgepost.runtimes.tensorrt.log import LOG, checked
from edgepost.runtimes.tensorrt.plan import SerializedEngine
from edgepost.runtimes.tensorrt.tensors import spec_of
from edgepost.types import Shape, Size


class Engine:
    """Every method needs the context current.

    Attributes:
        input: The input at its largest shape.
        static: Whether that is its only shape.
    """

    def __init__(
        self, plan: SerializedEngine, feed: Feed, resources: Resources
    ) -> None:
        self.plan, self._held = plan, resources.held
        self._gpu: Gpu = resources.gpu
        self._held["runtime"] = trt.Runtime(LOG)
        if plan.dla is not None:
            check_dla(plan.dla, self._held["runtime"].num_DLA_cores)
            self._held["runtime"].DLA_core = plan.dla
        self._held["engine"] = checked(
            self._held["runtime"].deserialize_cuda_engine(plan.data),
            f"{plan.model} cannot be loaded: it is no whole engine, or it was built by "
            "another TensorRT version or for another kind of GPU. So build it on this "
            "machine, or give the .onnx file as the model.",
        )
        self._read_tensors(self._held["engine"])
        self._check_scales(self._held["engine"], feed)

    def new_context(self) -> Any:
        return checked(
            self._held["engine"].create_execution_context(),
            f"{self.plan.model} gets no execution context. Free some GPU memory.",
        )

    def input_shape(self, images: int, size: Size) -> Shape:
        planar = self.input.axes == "nchw"
        return (images, 3, *size) if planar else (images, *size, 3)

    def output_specs(self, context: Any) -> list[TensorSpec]:
        """Describes the outputs for the context's input shape."""
        shapes = {n: tuple(context.get_tensor_shape(n)) for n in self._output_names}
        for name, shape in shapes.items():
            if min(shape, default=1) < 0:
                raise InputError(
                    f"The shape of {name!r} in {self.plan.model} depends on the data. "
                    "Export the model without NMS, or with a fixed number of rows."
                )
        return [self._spec(name, shape) for name, shape in shapes.items()]

    def _spec(self, name: str, shape: Shape) -> TensorSpec:
        scale = self.plan.scales.get(name)
        return spec_of(self._held["engine"], name, shape, scale, self._gpu.architecture)

    def _read_tensors(self, engine: Any) -> None:
        names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
        inputs = {
            name: tuple(engine.get_tensor_shape(name))
            for name in names
            if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
        }
        self._output_names = [name for name in names if name not in inputs]
        host = trt.TensorLocation.HOST
        if on_host := [n for n in names if engine.get_tensor_location(n) == host]:
            raise InputError(
                f"{self.plan.model} has shape tensors ({', '.join(on_host)}). Export "
                "it with one picture as its input, and only detection outputs."
            )
        if len(inputs) != 1 or not is_picture(*inputs.values()):
            raise InputError(f"{self.plan.model} takes {inputs}; {EXPECTED_INPUT}")
        ((name, shape),) = inputs.items()
        self.static = min(shape) > 0
        bounds = (
            [shape] * 3 if self.static else engine.get_tensor_profile_shape(name, 0)
        )
        least, usual, most = (tuple(bound) for bound in bounds)
        planar = most[3] != 3
        self.input = replace(self._spec(name, most), axes="nchw" if planar else "nhwc")
        if self.input.dtype not in ("float32", "float16", "int8", "uint8"):
            raise InputError(f"{self.plan.model} takes {self.input}; {EXPECTED_INPUT}")
        smallest, common, largest = (
            (bound[1 + planar], bound[2 + planar]) for bound in (least, usual, most)
        )
        self.sizes = Sizes(smallest, largest, max(common))
        self.batches = range(least[0], most[0] + 1)

    def _check_scales(self, engine: Any, feed: Feed) -> None:
        lacking = [
            f"output {name!r}"
            for name in self._output_names
            if engine.get_tensor_dtype(name).name == "INT8"
            and name not in self.plan.scales
        ]
        if self.input.dtype == "int8" and feed.scale is None:
            lacking.append("the input (as feed: scale)")
        if lacking:
            raise LayoutError(
                f"{self.plan.model} has int8 tensors, and an engine does not hold "
                f"their scales. State the scale of {', '.join(lacking)}, with a zero "
                f"point of 0, in {layout_beside(self.plan.model)} or in the file that "
                "layout= names; docs/jetson.md shows how."
            )


def check_dla(core: int, count: int) -> None:
    if core >= count:
        raise OptionError(
            f"dla is {core}, but this machine has {count} DLA core(s), numbered from 0."
        )
