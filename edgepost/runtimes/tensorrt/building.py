"""Builds an ONNX model into an engine, once for each TensorRT version and GPU."""

from __future__ import annotations

import logging
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import tensorrt as trt

from edgepost.backends.cuda.device import Gpu
from edgepost.cache import cached
from edgepost.errors import InputError, OptionError
from edgepost.layout.metadata import metadata_of
from edgepost.runtimes import onnx_graph
from edgepost.runtimes.base import batches_of
from edgepost.runtimes.settings import Settings
from edgepost.runtimes.sizing import SAFE_MULTIPLE, InputSizing, Sizes
from edgepost.runtimes.tensorrt.engine import check_dla
from edgepost.runtimes.tensorrt.log import LOG, checked
from edgepost.runtimes.tensorrt.plan import SerializedEngine
from edgepost.types import Shape


class _Recipe(NamedTuple):
    """The input is static if its two shapes are equal."""

    smallest: Shape
    largest: Shape
    half: bool
    quantized: bool
    dla: int | None


def build_plan(model: Path, settings: Settings, gpu: Gpu) -> SerializedEngine:
    """Needs the context current."""
    loaded = onnx_graph.load(model)
    recipe = _Recipe(
        *_input_shapes(model, loaded.graph, settings),
        half=settings.precision != "fp32",
        quantized=_is_quantized(model, loaded.graph, settings),
        dla=settings.dla,
    )
    if recipe.dla is not None and not (recipe.half or recipe.quantized):
        raise OptionError("A DLA has no fp32. Leave precision or dla out.")
    int8 = [
        output.name
        for output in loaded.graph.output
        if output.type.tensor_type.elem_type == onnx.TensorProto.INT8
    ]
    quantization = onnx_graph.output_quantization(model, int8) if int8 else {}
    scales = {name: scale for name, (scale, _) in quantization.items()}
    facts = (recipe, trt.__version__, gpu.name, gpu.architecture)
    data = cached(
        "engine",
        [loaded.SerializeToString(), repr(facts).encode()],
        lambda: _build(model, loaded, recipe),
    )
    metadata = metadata_of(model, onnx_graph.properties(loaded))
    return SerializedEngine(model, data, metadata, scales, recipe.dla)


def _input_shapes(model: Path, graph: Any, settings: Settings) -> tuple[Shape, Shape]:
    shapes = [*map(onnx_graph.shape_of, onnx_graph.fed_inputs(graph))]
    if len(shapes) != 1 or not onnx_graph.is_picture(shapes[0]):
        raise InputError(f"{model} takes {shapes}; {onnx_graph.EXPECTED_INPUT}")
    (shape,) = shapes
    planar = shape[3] != 3
    sizes = Sizes.fixed(*(shape[2:] if planar else shape[1:3]))
    sizing = InputSizing(sizes, settings.imgsz)
    static = not sizing.shrinks or settings.dla is not None
    if static:
        sizing.largest_stride = 0
        sizing.check_exact()

    def whole(batch: int, size: Shape) -> Shape:
        images = shape[0] or batch
        return (images, 3, *size) if planar else (images, *size, 3)

    batch = settings.batch_within(batches_of(shape[0]))
    largest = whole(batch, sizing.largest_input())
    return largest if static else whole(1, (SAFE_MULTIPLE,) * 2), largest


def _is_quantized(model: Path, graph: Any, settings: Settings) -> bool:
    symmetric = onnx_graph.symmetry_of_quantizers(model, graph)
    if unsuited := [name for name, suits in symmetric.items() if not suits]:
        raise InputError(
            f"TensorRT needs int8 with zero points of 0, but {model} quantizes "
            f"{len(unsuited)} tensor(s) otherwise, such as {unsuited[0]!r}. Quantize "
            "the float model symmetrically (edgepost convert --to engine --calibrate "
            "DIR), or use the float model, or run this one on the CPU with "
            "runtime='onnx'."
        )
    if settings.precision == "int8" and not symmetric:
        raise OptionError(
            f"precision is int8, but {model} has no QuantizeLinear nodes to take "
            "scales from. Quantize it with edgepost convert --to engine --calibrate "
            "DIR, or choose fp16."
        )
    return bool(symmetric)


def _build(model: Path, loaded: Any, recipe: _Recipe) -> bytes:
    builder = trt.Builder(LOG)
    cannot = f"{model} cannot be built into an engine."
    config = checked(builder.create_builder_config(), cannot)
    if hasattr(trt.BuilderFlag, "FP16"):
        for flag, wanted in {"FP16": recipe.half, "INT8": recipe.quantized}.items():
            if wanted:
                config.set_flag(getattr(trt.BuilderFlag, flag))
    elif recipe.half and not recipe.quantized:  # from 11 on, types are the graph's
        loaded = _in_half_precision(loaded)
    if recipe.dla is not None:
        check_dla(recipe.dla, builder.num_DLA_cores)
        config.default_device_type = trt.DeviceType.DLA
        config.DLA_core = recipe.dla
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)

    network = checked(builder.create_network(_network_flags()), cannot)
    parser = trt.OnnxParser(network, LOG)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(loaded, file.name)
        if not parser.parse_from_file(file.name):
            errors = " ".join(
                str(parser.get_error(i)) for i in range(parser.num_errors)
            )
            raise InputError(
                f"TensorRT {trt.__version__} cannot read {model}. Export it again, "
                f"with an opset that this version supports. It said: {errors}"
            )
    image = network.get_input(0)
    if recipe.smallest == recipe.largest:
        image.shape = recipe.largest
    else:
        profile = builder.create_optimization_profile()
        profile.set_shape(image.name, recipe.smallest, recipe.largest, recipe.largest)
        checked(config.add_optimization_profile(profile) >= 0, cannot)
    logging.getLogger("edgepost").info(
        "Building a TensorRT engine for %s. This takes minutes, once.", model
    )
    return bytes(checked(builder.build_serialized_network(network, config), cannot))


def _in_half_precision(loaded: Any) -> Any:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = convert_float_to_float16(loaded, keep_io_types=True)
    OnnxModel.graph_topological_sort(converted.graph)  # its casts come last
    return converted


def _network_flags() -> int:
    if not trt.__version__.startswith("8."):
        return 0
    return 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)
