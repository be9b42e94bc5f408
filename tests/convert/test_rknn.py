"""`convert --to rknn`, through the real rknn-toolkit2 and its simulator."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgepost import load_layout
from edgepost.convert import to_rknn
from edgepost.convert.graph import opset_of
from edgepost.convert.pictures import Pictures
from edgepost.convert.weights import load_plain
from edgepost.layout.model import Feed
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.sizing import InputSizing, Sizes
from tests import toy_model
from tests.convert import stock
from tests.convert.results import detect, files, highest

pytestmark = pytest.mark.skipif(not find_spec("rknn"), reason="needs the convert extra")

RKNN = "convert stock.onnx --to rknn --output stock.rknn"


@pytest.mark.parametrize(
    ("export", "options"),
    [
        ({}, "--board rk3568"),
        ({"family": "yolov5", "task": "segment"}, "--calibrate pictures"),
        ({"size": stock.DYNAMIC, "batch": "n"}, "--imgsz 256x320 --calibrate pictures"),
        ({"family": "yolov8", "task": "obb", "batch": 2}, "--calibrate pictures"),
    ],
    ids=str,
)
def test_the_file_and_its_layout(edgepost, export, options):
    stock.save("stock.onnx", **export)
    before = files()
    ran = edgepost(f"{RKNN} {options}")
    assert len((ran.out + ran.err).splitlines()) <= 5
    written = {Path("stock.rknn"), Path("stock.rknn.layout.yaml")}
    assert files().keys() - before.keys() == written
    file, layout = RknnFile.read(Path("stock.rknn")), load_layout(max(written))
    assert file.targets == ("rk3568" if "rk3568" in options else "rk3588",)
    assert b'"names":["red","blue"]' in file.data
    assert [spec.with_axes("nchw") for spec in file.outputs()] == [*layout.tensors]
    assert layout.input_size == stock.SIZE
    for spec in (layout.tensors[level.classes.tensor] for level in layout.levels):
        assert spec.dtype == ("int8" if "calibrate" in options else "float16")
        assert not spec.quantized or highest(spec) == pytest.approx(1)
    assert len(detect("stock.onnx", imgsz=320)[1]) == 2


def test_raw_heads_that_want_bgr_up_to_255(edgepost):
    def head(stride):
        weights, bias = toy_model.yolox_head(stride)
        return weights + np.float32(1e-4), bias  # the toolkit drops constant outputs

    toy_model.save("stock.onnx", stock.SIZE, "logits", names=None, make_head=head)
    ran = edgepost(f"{RKNN} --calibrate pictures --family yolox")
    assert "finds 1 of the float model's 1 detections" in ran.err
    assert min(map(highest, load_layout("stock.rknn.layout.yaml").tensors)) > 4.9


def test_dynamic_quantization_is_refused(edgepost):
    stock.save("stock.onnx", weights="integer")
    assert "rknn-toolkit2 needs a float model" in edgepost(RKNN, 1).err


def test_the_toolkits_complaint_is_passed_on(edgepost, monkeypatch):
    stock.save("stock.onnx")
    monkeypatch.setattr(to_rknn, "soc_for", lambda board: "rk1")
    before = files()
    assert "rk1" in edgepost(RKNN, 1).err.partition("It said:")[2]
    assert files() == before


def quantized_as_it_is(model, pictures):
    """Returns the simulator's output for the sample, after the usual steps."""
    plain = load_plain(model)
    opset_of(plain).version = min(opset_of(plain).version, 19)
    onnx.save(plain, "plain.onnx")
    sizing = InputSizing(Sizes.fixed(640, 640), None)
    fitted = Pictures(sorted(pictures.iterdir()), sizing, Feed())
    for index, pixels in enumerate([fitted.sample(), *fitted.for_calibration()]):
        np.save(f"{index}.npy", pixels.transpose(2, 0, 1)[None])
    Path("dataset.txt").write_text("\n".join(f"{n + 1}.npy" for n in range(index)))
    # In 2.5.0 that rule crashes on YOLOv8's decode.
    script = """
import numpy, rknn.api
toolkit = rknn.api.RKNN()
toolkit.config(
    [[0] * 3], [[255] * 3], target_platform="rk3588",
    disable_rules=["seperate_conv_rs_split"],
)
toolkit.load_onnx("plain.onnx")
toolkit.build(do_quantization=True, dataset="dataset.txt")
toolkit.init_runtime()
numpy.save("output.npy", toolkit.inference([numpy.load("0.npy")], "nchw")[0])
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    return np.load("output.npy")


@pytest.mark.parametrize(("name", "channel_axis"), [("yolov5n", 2), ("yolov8n", 1)])
def test_the_collapse_is_cured(edgepost, corpus, monkeypatch, name, channel_axis):
    model, pictures = corpus / f"models/{name}-stock.onnx", corpus / "coco48/images"
    by_channel = np.moveaxis(quantized_as_it_is(model, pictures), channel_axis, 0)
    assert by_channel[:4].max() > 600
    assert not by_channel[4:].any()

    def watched(*arguments):
        builds.append(build_rknn(*arguments))
        return builds[-1]

    build_rknn, builds = to_rknn.build_rknn, []
    monkeypatch.setattr(to_rknn, "build_rknn", watched)
    ran = edgepost(f"convert {model} --to rknn --output a.rknn --calibrate {pictures}")
    layout = load_layout("a.rknn.layout.yaml")
    found = builds[0].outputs[0].decode(layout)
    names = [layout.names[index] for index in found.class_id]
    print(ran.err, "In the sample:", names, found.confidence)
    assert {"person", "cat", "cup"} <= {*names}
