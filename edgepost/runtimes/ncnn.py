"""Runs ncnn models on the CPU."""

from __future__ import annotations

import ctypes
import warnings
from contextlib import ExitStack, closing
from io import BufferedReader
from math import prod
from pathlib import Path
from typing import Any, Iterator

import ncnn
import numpy as np

from edgepost.errors import EdgepostWarning, Finding, FindingError, InputError
from edgepost.files import accessing
from edgepost.layout.metadata import metadata_of
from edgepost.layout.model import Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.base import HostRuntime
from edgepost.runtimes.inputs import InputForm
from edgepost.runtimes.ncnn_graph import read_graph
from edgepost.runtimes.settings import Settings
from edgepost.runtimes.sizing import Sizes
from edgepost.types import Array, Shape

_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def load(model: Path, settings: Settings, cleanup: ExitStack) -> list[NcnnRuntime]:
    runtimes = (closing(NcnnRuntime(model)) for _ in range(settings.workers or 1))
    return [*map(cleanup.enter_context, runtimes)]


class _FileReader(ncnn.DataReader):  # type: ignore[misc]
    """Given a path, ncnn does not tell how much of the file it has read."""

    def __init__(self, file: BufferedReader) -> None:
        super().__init__()
        self._file = file

    def read(self, capsule: object, size: int) -> int:
        target = (ctypes.c_char * size).from_address(_address_in(capsule, None))
        return self._file.readinto(target)


class NcnnRuntime(HostRuntime):
    """Loads X.param and the X.bin beside it. Outputs gain a batch axis."""

    description = f"ncnn {ncnn.__version__} on the CPU"
    input_form = InputForm("float32", planar=True)

    def __init__(self, model: Path) -> None:
        self._model, self._graph = model, read_graph(model)
        self.metadata = metadata_of(model)
        # A .param file does not say which size its constants were made for.
        fixed = self._graph.fixed_reshapes or self._graph.has_constants
        size = self.metadata.input_size
        self.sizes = Sizes.fixed(*size) if fixed and size else Sizes()
        self._shapes: list[Shape] = []
        self._sound_shapes: set[Shape] = set()

        self._net = ncnn.Net()
        # ncnn crashes on a kind of layer that it does not know.
        kinds = sorted(self._graph.kinds)
        if unknown := [kind for kind in kinds if ncnn.layer_to_index(kind) < 0]:
            raise InputError(
                f"{model} has layers that ncnn does not know: {', '.join(unknown)}. "
                "Convert it again with pnnx; the only custom layer here is YoloV5Focus."
            )
        if self._net.load_param_mem(self._graph.text):
            raise InputError(
                f"ncnn cannot load {model}; its reason is printed above. Check that "
                "the file is whole."
            )
        self._load_weights(model.with_suffix(".bin"))
        inputs, self._output_names = self._net.input_names(), self._net.output_names()
        if len(inputs) != 1:
            raise InputError(f"{model} has {len(inputs)} inputs; expected one picture.")
        self._input_name = inputs[0]

    def infer(self, tensor: Array, slot: int) -> list[Array]:
        with self._net.create_extractor() as extractor:
            extractor.input(self._input_name, ncnn.Mat(tensor[0]).clone())
            if tensor.shape not in self._sound_shapes:
                self._check_reshapes(extractor, tensor.shape)
            outputs = [self._extract(extractor, name) for name in self._output_names]
        self._shapes = [(1, *output.shape) for output in outputs]
        return [output[None] for output in outputs]

    def describe(self) -> list[TensorSpec]:
        return [
            TensorSpec(name, shape, "float32")
            for name, shape in zip(self._output_names, self._shapes)
        ]

    def findings(self, layout: Layout) -> Iterator[Finding]:
        if self._graph.fixed_reshapes and layout.input_size:
            yield Finding(
                "fixed-reshape",
                "info",
                "{} has Reshape layers that fit an input of {}x{} alone.".format(
                    self._model, *layout.input_size
                ),
                "For another size, convert it again.",
            )

    def close(self) -> None:
        self._net.clear()

    def _load_weights(self, weights: Path) -> None:
        with accessing("read", weights), weights.open("rb") as file:
            if self._net.load_model(_FileReader(file)):
                raise InputError(
                    f"{weights} does not hold the weights of {self._model}. Check that "
                    "the file is whole, and from the same conversion."
                )
            used, size = file.tell(), weights.stat().st_size
        if used < size:
            warnings.warn(
                f"{weights} has {size} bytes, but {self._model} uses {used}. Unless "
                "its last layers were cut off, these are another model's weights. "
                "Take both files from the same conversion.",
                EdgepostWarning,
                stacklevel=2,
            )

    def _extract(self, extractor: Any, blob: str) -> Array:
        failed, values = extractor.extract(blob)
        if failed or values.empty():
            raise InputError(
                f"{self._model} fails at {blob!r}. If it needs one input size, give "
                "that as --imgsz HxW."
            )
        return np.array(values)

    def _check_reshapes(self, extractor: Any, shape: Shape) -> None:
        """Given another number of values, ncnn's Reshape reads past them."""
        extractor.set_light_mode(False)
        for layer, blob, fixed in self._graph.fixed_reshapes:
            found = self._extract(extractor, blob).shape
            if prod(found) != prod(fixed):
                remedy = "Pass the size that it was converted for as --imgsz HxW"
                if not self._graph.has_constants:
                    remedy += ", or set each final Reshape's cell count to -1"
                raise FindingError(
                    "fixed-reshape",
                    f"The Reshape layer {layer!r} in {self._model} is fixed to "
                    f"{list(fixed)}, but an input of {shape[2]}x{shape[3]} gives it "
                    f"{list(found)}.",
                    f"{remedy}.",
                )
        self._sound_shapes.add(shape)
