"""Each finding, on a real model's outputs with the fault that it stands for."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edgepost.files import SAMPLE
from edgepost.sources.recordings import read_recording
from tests import recorded, scenes, toy_model, trained
from tests.cli.test_inspect import RKNN, found, report


def altered(path, change):
    """Saves a recording whose tensors have been through `change(spec, real values)`."""
    frame = read_recording(path)
    specs, outputs = [], []
    for spec, values in zip(frame.specs, recorded.real_values(path)):
        spec, values = change(spec, values)
        codes = (values / spec.scale + spec.zero_point).round().clip(-128, 127)
        specs.append(spec)
        outputs.append(codes.astype(np.int8))
    return scenes.write("altered", [replace(frame, specs=specs, outputs=outputs)])


def calibrated(channels, low, high):
    """Quantizes the tensors of this many channels to another range."""
    scale = (high - low) / 255
    quantization = {"scale": scale, "zero_point": round(-128 - low / scale)}
    return lambda spec, values: (
        replace(spec, **quantization) if spec.shape[1] == channels else spec,
        values,
    )


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        (
            "yolov8n-stock-collapsed",
            {"score-collapse": "error", "coarse-boxes": "warning"},
        ),
        ("yolov8n-pose-collapsed", {"score-collapse": "warning"}),
        ("yolov8n-stock-normalized", {"coarse-boxes": "warning"}),
        ("yolo26n-obb", {"coarse-boxes": "warning"}),
        ("yolo26n", {"score-ceiling": "warning"}),
        ("yolov8n", {"score-ceiling": "warning"}),
        ("yolov8n-pose", {}),
        ("yolox-nano-int8", {}),
    ],
)
def test_what_real_conversions_suffer_from(edgepost, folder, expected):
    data = report(edgepost, recorded.named(folder), int("error" in expected.values()))
    assert found(data) == expected
    assert data["layout"]


def test_a_ceiling_is_an_error_where_no_level_reaches_conf(edgepost):
    folder = altered(recorded.named("yolo26n"), calibrated(80, 0, 0.5))
    assert (
        found(report(edgepost, f"{folder} --conf 0.49"))["score-ceiling"] == "warning"
    )
    assert (
        found(report(edgepost, f"{folder} --conf 0.51", 1))["score-ceiling"] == "error"
    )


@pytest.mark.parametrize(
    ("folder", "change", "word"),
    [
        ("yolov8n", calibrated(64, -4, 4), "box"),
        ("yolov8n", calibrated(80, 0, 0.6), "class"),
        ("yolov5n-logits", calibrated(255, -14, 0.7), "box"),
    ],
)
def test_a_narrow_calibration_saturates(edgepost, folder, change, word):
    data = report(edgepost, altered(recorded.named(folder), change))
    (finding,) = [f for f in data["findings"] if f["code"] == "saturation"]
    assert f"{word} value in" in finding["message"]


def test_a_score_sum_with_a_small_range_is_unsafe(edgepost):
    folder = altered(recorded.named("yolov8n"), calibrated(1, 0, 0.35))
    assert found(report(edgepost, folder))["score-sum-unsafe"] == "info"


def test_a_score_sum_that_falls_short_is_unsafe(edgepost):
    def change(spec, values):
        return spec, values * (0.8 if spec.shape[1] == 1 else 1)

    data = report(edgepost, altered(recorded.named("yolov8n"), change))
    assert "falls 0.17" in data["findings"][-1]["message"]


@pytest.mark.parametrize(
    ("folder", "option"),
    [("yolov5n-sigmoid", "logits"), ("yolov5n-logits", "no-logits")],
)
def test_a_stated_activation_that_the_values_deny(edgepost, folder, option):
    data = report(edgepost, f"{recorded.named(folder)} --{option}", status=1)
    assert found(data)["activation-mismatch"] == "error"
    assert data["layout"]["box_coding"] == "anchor"


def test_a_layout_file_with_the_wrong_activation(edgepost):
    edgepost(f"inspect {SAMPLE} --write-layout a.yaml")
    logits = recorded.named("yolov5n-logits")
    data = report(edgepost, f"{logits} --layout a.yaml", status=1)
    assert "Change that to sigmoid" in data["findings"][0]["fix"]


def test_a_sigmoid_that_is_applied_twice(edgepost):
    folder = altered(SAMPLE, lambda spec, values: (spec, 1 / (1 + np.exp(-values))))
    assert found(report(edgepost, folder, 1))["activation-mismatch"] == "error"
    assert "sigmoid twice" in edgepost(f"run {folder}", status=1).err


def test_a_wrong_zero_point_floods_the_frame(edgepost):
    def shifted(spec, values):
        return spec, values + 0.3 * (spec.shape[1] != 64)

    data = report(edgepost, altered(recorded.named("yolov8n"), shifted))
    assert found(data)["score-flood"] == "warning"


def test_names_of_another_count(edgepost):
    Path("names.txt").write_text("background\nred\nblue\n")
    data = report(edgepost, "toy.onnx --names names.txt", status=1)
    assert found(data)["class-count-mismatch"] == "error"
    toy_model.save(Path("toy.onnx"), names=["just one"])
    assert found(report(edgepost, "toy.onnx"))["class-count-mismatch"] == "warning"
    assert "names 1 class(es)" in edgepost("run --model toy.onnx").err


def test_a_tensor_that_two_readings_fit(edgepost):
    np.save("blank.npy", np.zeros((1, 84, 8400), np.float32))
    data = report(edgepost, "blank.npy --imgsz 640", status=1)
    assert found(data) == {"ambiguous-layout": "error"}
    assert "--box-coding xywh" in data["findings"][0]["message"]
    assert found(report(edgepost, "blank.npy --imgsz 640 --family yolov8")) == {
        "no-detections": "warning"
    }


def test_a_fixed_reshape_in_ncnn(edgepost):
    test_ncnn = pytest.importorskip("tests.runtimes.test_ncnn")
    test_ncnn.save_toy(Path("fixed.param"), (6400, 1600, 400))
    assert found(report(edgepost, "fixed.param", 1))["fixed-reshape"] == "error"
    assert (
        found(report(edgepost, "fixed.bin --imgsz 320", 1))["fixed-reshape"] == "error"
    )
    data = report(edgepost, "fixed.param fixed.bin --imgsz 640x640")
    assert found(data)["fixed-reshape"] == "info"
    assert data["command"].endswith("--imgsz 640x640")


def test_a_fixed_reshape_in_a_dynamic_onnx_model(edgepost):
    model = onnx.load(toy_model.save(Path("toy.onnx"), output="logits"))
    shape = numpy_helper.from_array(np.array([1, 21, 20, 20]), "shape")
    model.graph.initializer.append(shape)
    model.graph.node[-1].output[0] = "free"
    model.graph.node.append(helper.make_node("Reshape", ["free", "shape"], ["p32"]))
    onnx.save(model, "toy.onnx")
    assert found(report(edgepost, "toy.onnx", 1))["fixed-reshape"] == "error"
    assert "fixed-reshape" not in found(report(edgepost, "toy.onnx --imgsz 640x640"))


@pytest.mark.parametrize(
    ("arguments", "code", "severity"),
    [
        ("rk3568_2.5.0.rknn --board rk3588", "wrong-soc", "error"),
        ("rk3568_2.5.0.rknn --board rk3566", "wrong-soc", None),
        ("encrypted_2.3.2.rknn", "encrypted", "warning"),
        ("rv1106_2.5.0.rknn", "missing-scale", "warning"),
        ("heads-imagenet_2.5.0.rknn", "input-normalization", "warning"),
        ("heads-imagenet_2.5.0.rknn", "channel-order", "warning"),
    ],
)
def test_what_an_rknn_file_shows(edgepost, arguments, code, severity):
    data = report(edgepost, f"{RKNN}/{arguments}", int(severity == "error"))
    assert found(data).get(code) == severity


def test_a_collapse_shows_in_floats_that_were_dequantized(edgepost):
    """As ONNX Runtime's quantizer, Rockchip's simulator and RKNNLite give them."""
    frame = read_recording(recorded.COLLAPSED)
    specs = [replace(spec, dtype="float32") for spec in frame.specs]
    floats = recorded.real_values(recorded.COLLAPSED)
    scenes.write("floats", [replace(frame, specs=specs, outputs=floats)])
    assert found(report(edgepost, "floats", 1)) == {"score-collapse": "error"}
    assert "scale 2.558" in edgepost("run floats", status=1).err


@pytest.mark.parametrize("folder", ["yolov5n-logits", "yolov5n-sigmoid"])
def test_a_dump_in_another_memory_order(edgepost, folder):
    frame, options = read_recording(recorded.named(folder)), ""
    for spec, output in zip(frame.specs, frame.outputs):
        np.save(spec.name, output.transpose(0, 2, 3, 1).reshape(spec.shape))
        options += (
            f" {spec.name}.npy --scale {spec.scale} --zero-point {spec.zero_point}"
        )
    assert found(report(edgepost, options, 1)) == {"empty-boxes": "error"}


def test_a_flood_is_not_blamed_on_the_anchors(edgepost):
    np.savez("heads.npz", *read_recording(recorded.named("yolov5n-logits")).outputs)
    data = report(edgepost, "heads.npz --scale 0.1 --zero-point -128", status=1)
    assert found(data) == {"score-flood": "error"}


@pytest.mark.parametrize("role", ["box", "objectness"])
def test_each_field_of_a_layout_file_is_held_to_its_values(edgepost, role):
    edgepost("inspect toy.onnx --write-layout toy.layout.yaml")
    path = Path("toy.layout.yaml")
    path.write_text(re.sub(f"( {role}: .*)sigmoid", r"\1none", path.read_text()))
    message = report(edgepost, "toy.onnx", status=1)["findings"][0]["message"]
    assert message.startswith("toy.layout.yaml: The layout says activation: none")
    assert f"{role} field" in edgepost("run --model toy.onnx", status=1).err


def test_nothing_in_the_bundled_picture_is_only_an_info(edgepost):
    assert found(report(edgepost, "toy.onnx --conf 0.99"))["no-detections"] == "info"
    assert "no-detections" not in found(report(edgepost, "toy.onnx --images pictures"))


def test_a_stock_export_needs_no_anchors(edgepost):
    np.save("stock.npy", trained.yolov5_stock())
    anchors = scenes.V7.reshape(3, 6).tolist()
    data = report(edgepost, f"stock.npy --anchors '{anchors}'", status=1)
    assert data["findings"][0]["fix"] == "Leave --anchors out."
