"""`convert --to engine`, through the TensorRT stand-in."""

from pathlib import Path

import pytest
from onnx import TensorProto

from edgepost import load_layout
from tests.convert import stock
from tests.convert.results import assert_near, detect, files, highest

ENGINE = "convert stock.onnx --to engine --output stock.engine"


@pytest.mark.parametrize(
    ("export", "options", "flags"),
    [
        ({}, "", ["FP16"]),
        ({"family": "yolo26", "task": "pose"}, "--precision fp32", []),
        ({"family": "yolov5"}, "--calibrate pictures", ["FP16", "INT8"]),
        ({"task": "segment", "opset": 11}, "--calibrate pictures", ["FP16", "INT8"]),
        ({"size": stock.DYNAMIC}, "--imgsz 320 --calibrate pictures", ["FP16", "INT8"]),
        ({"size": stock.DYNAMIC, "task": "obb"}, "--imgsz 256x320", ["FP16"]),
        ({"batch": 2, "family": "yolov5", "task": "segment"}, "", ["FP16"]),
    ],
    ids=str,
)
def test_an_engine_finds_what_the_stock_model_does(
    edgepost, plans, export, options, flags
):
    stock.save("stock.onnx", **export)
    before = files()
    edgepost(f"{ENGINE} {options}")
    written = {Path("stock.engine"), Path("stock.engine.layout.yaml")}
    assert files().keys() - before.keys() == written
    (build,) = plans.builds
    assert sorted(build.flags) == flags
    layout, found = detect("stock.engine", "jetson")
    assert_near(found, detect("stock.onnx", imgsz=320)[1])
    assert layout.names == ("red", "blue")
    assert not layout.anchors_assumed


def test_int8_is_symmetric_and_its_scales_lie_beside_the_engine(edgepost, plans):
    stock.save("stock.onnx", classes=3)
    edgepost(f"{ENGINE} --calibrate pictures")
    layout = load_layout("stock.engine.layout.yaml")
    assert {(spec.dtype, spec.zero_point) for spec in layout.tensors} == {("int8", 0)}
    for level in layout.levels:
        assert highest(layout.tensors[level.classes.tensor]) == pytest.approx(1)
    graph = plans.builds[0].model.graph
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    weights = [n.input[0] for n in graph.node if n.op_type == "DequantizeLinear"]
    assert {types[name] for name in weights if name in types} == {TensorProto.INT8}


def test_dynamic_quantization_is_refused(edgepost, plans):
    stock.save("stock.onnx", weights="integer")
    assert "but stock.onnx quantizes" in edgepost(ENGINE, 1).err
    assert not Path("stock.engine").exists()


def test_without_tensorrt(edgepost, no_tensorrt):
    stock.save("stock.onnx")
    assert "nvidia-jetpack" in edgepost(ENGINE, 1).err
