"""`convert --to heads`: the cut, its check, and int8."""

import re
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper

from edgepost import infer_layout
from edgepost.convert import graph
from edgepost.convert.pictures import Pictures
from edgepost.convert.running import run_onnx
from edgepost.frames import sample_frame
from edgepost.layout.metadata import brief, properties_in
from edgepost.runtimes.onnx_graph import operators
from tests import toy_model
from tests.convert import stock
from tests.convert.results import PICTURE, assert_near, detect, files, highest
from tests.helpers import loadable

pytestmark = pytest.mark.filterwarnings("ignore:Nothing was found")

HEADS = "convert stock.onnx --to heads --output heads.onnx"
INT8 = f"{HEADS} --calibrate pictures"
KINDS = [
    ("yolov5", "detect"),
    ("yolov5", "segment"),
    ("yolov10", "detect"),
    *[
        (family, task)
        for family in ("yolov8", "yolo26")
        for task in ("detect", "segment", "pose", "obb")
    ],
]


def assert_same_as_stock(**options):
    before, expected = detect("stock.onnx", **options)
    layout, found = detect("heads.onnx", **options)
    assert layout.levels[0].stride == 8
    assert (layout.task, layout.end2end) == (before.task, before.end2end)
    assert layout.names == before.names
    assert len(expected) >= 1
    for name in ("xyxy", "confidence", "class_id", "keypoints", "xywhr", "mask"):
        if getattr(expected, name) is not None:
            ours, theirs = (np.float32(getattr(it, name)) for it in (found, expected))
            np.testing.assert_allclose(ours, theirs, atol=0.01, err_msg=name)
    return layout


@pytest.mark.parametrize(("family", "task"), KINDS)
def test_the_cut_model_gives_the_stock_detections(edgepost, family, task):
    stock.save("stock.onnx", family, task)
    before = files()
    edgepost(HEADS)
    assert files().keys() - before.keys() == {Path("heads.onnx")}
    assert assert_same_as_stock().family == family
    model = onnx.load("heads.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert not operators(model.graph) & {"Reshape", "Softmax", "TopK"}
    assert {entry.key: entry.value for entry in model.metadata_props}["author"]


@pytest.mark.parametrize(("family", "task"), KINDS)
def test_the_brief_of_a_bare_rknn_file_restores_the_layout(edgepost, family, task):
    stock.save("stock.onnx", family, task)
    edgepost(HEADS)
    layout, _ = detect("heads.onnx")
    (ran,) = run_onnx(Path("heads.onnx"), [PICTURE[..., ::-1]], layout.feed)
    metadata = properties_in(brief(layout, 1024))
    assert infer_layout(ran.specs, stock.SIZE, ran.arrays, metadata=metadata) == layout


@pytest.mark.parametrize(
    "export",
    [
        {"opset": 11},
        {"opset": 18},
        {"batch": 2},
        {"size": stock.DYNAMIC, "batch": "n"},
        {"size": stock.DYNAMIC, "family": "yolov5"},
        {"weights": "integer"},
        {"weights": "integer", "family": "yolov5"},
        # Tensors of the same width, whose shapes do not tell which is which.
        {"classes": 64},
        {"classes": 4, "family": "yolo26"},
        {"classes": 1, "task": "obb"},
        {"classes": stock.COEFFICIENTS, "task": "segment"},
    ],
    ids=str,
)
def test_ways_of_exporting(edgepost, export):
    stock.save("stock.onnx", **export)
    edgepost(HEADS)
    assert_same_as_stock(**{"imgsz": 320} if "size" in export else {})


@pytest.mark.parametrize("count", [2, 3])
def test_anchors_come_from_the_graph(edgepost, count):
    anchors = tuple(level[:count] for level in stock.ANCHORS)
    stock.save("stock.onnx", "yolov5", anchors=anchors)
    edgepost(f"{HEADS} --scores objectness")
    layout, _ = detect("heads.onnx")
    assert tuple(level.anchors for level in layout.levels) == anchors
    assert not layout.anchors_assumed


def test_quantized_weights_are_folded(edgepost):
    stock.save("stock.onnx", weights="dequantized")
    edgepost(HEADS)
    assert_same_as_stock()
    assert "DequantizeLinear" not in operators(onnx.load("heads.onnx").graph)


def test_a_float16_export_is_widened(edgepost):
    # Old releases of ONNX Runtime import PyTorch for it.
    float16 = pytest.importorskip("onnxruntime.transformers.float16")
    model = onnx.load(stock.save("float.onnx"))
    keep = ["ConstantOfShape", "CumSum"]
    model = float16.convert_float_to_float16(model, op_block_list=keep)
    # Some releases add a cast once for each node that reads it.
    graph.keep(model.graph.node, {n.output[0]: n for n in model.graph.node}.values())
    onnx.save(model, "stock.onnx")
    edgepost(INT8)
    assert_near(detect("heads.onnx")[1], detect("float.onnx")[1])


@pytest.mark.parametrize(
    "export", [{"origin": 0.0}, {"family": "yolov5", "power": 1.0}]
)
def test_another_decode_fails_the_check_with_no_object_in_sight(edgepost, export):
    stock.save("stock.onnx", **export)
    assert not len(detect("stock.onnx", picture=sample_frame().pixels)[1])
    Path("heads.onnx").write_text("older")
    before = files()
    assert "its last layers give only" in edgepost(HEADS, 1).err
    assert files() == before


def test_names_and_family_are_stored(edgepost):
    stock.save("stock.onnx", "yolov5")
    Path("names.txt").write_text("rot\nblau\n")
    edgepost(f"{HEADS} --names names.txt --family yolov7")
    layout, _ = detect("heads.onnx")
    assert (layout.names, layout.family) == (("rot", "blau"), "yolov7")


def test_names_are_counted_once_an_end_to_end_model_is_cut(edgepost):
    stock.save("stock.onnx", "yolo26")
    Path("names.txt").write_text("a\nb\nc\n")
    assert "has 2 classes" in edgepost(f"{HEADS} --names names.txt", 1).err


def test_raw_heads_keep_their_graph_and_gain_the_users_anchors(edgepost):
    toy_model.save("stock.onnx", output="logits")
    anchors = "; ".join(" ".join(map(str, np.ravel(lv))) for lv in stock.ANCHORS)
    assert "raw heads already" in edgepost(f"{HEADS} --anchors '{anchors}'").err
    layout, found = detect("heads.onnx", imgsz=320)
    assert [spec.name for spec in layout.tensors] == ["p8", "p16", "p32"]
    assert not layout.anchors_assumed
    np.testing.assert_allclose(found.xyxy[0, 2:] - found.xyxy[0, :2], (50, 41.125))


@pytest.mark.parametrize(
    "export",
    [
        *[{"family": family, "task": task} for family, task in KINDS],
        {"opset": 11},
        {"batch": 2},
        {"size": stock.DYNAMIC},
        {"weights": "dequantized"},
    ],
    ids=str,
)
def test_int8(edgepost, export):
    stock.save("stock.onnx", **export)
    ran = edgepost(f"{INT8} --imgsz 320")
    assert re.search(r"finds ([12]) of the float model's \1 detections", ran.err)
    assert not ran.out
    layout, found = detect("heads.onnx", imgsz=320)
    assert {spec.dtype for spec in layout.tensors} == {"int8"}
    assert_near(found, detect("stock.onnx", imgsz=320)[1])
    # Strides 8 and 16 saw no object, and can still report a certain one.
    for level in layout.levels:
        assert highest(layout.tensors[level.classes.tensor]) == pytest.approx(1, 1e-3)


def test_logits_can_reach_a_high_score_too(edgepost):
    toy_model.save("stock.onnx", stock.SIZE, "logits")
    edgepost(INT8)
    assert min(map(highest, detect("heads.onnx")[0].tensors)) > 4.9


def test_calibration_without_objects_is_checked_on_every_cell(edgepost):
    stock.save("stock.onnx")
    Path("empty").mkdir()
    cv2.imwrite("empty/a.png", sample_frame().pixels)
    assert "a correlation of" in edgepost(f"{HEADS} --calibrate empty").err
    assert Path("heads.onnx").exists()


@pytest.mark.parametrize("pictures", ["pictures", "objectless.png"])
def test_a_ruined_quantization_is_not_written(edgepost, monkeypatch, pictures):
    black = np.ones((*stock.SIZE, 3), np.uint8)
    monkeypatch.setattr(Pictures, "for_calibration", lambda _: iter([black]))
    cv2.imwrite("objectless.png", sample_frame().pixels)
    stock.save("stock.onnx")
    assert "nothing was written" in edgepost(f"{HEADS} --calibrate {pictures}", 1).err
    assert not Path("heads.onnx").exists()


def test_a_quantized_model_is_not_quantized_again(edgepost):
    stock.save("stock.onnx", weights="integer")
    assert "ConvInteger" in edgepost(INT8, 1).err


def test_nms_in_the_graph(edgepost):
    model = onnx.load(stock.save("stock.onnx"))
    model.graph.node.append(helper.make_node("NonMaxSuppression", ["a", "b"], ["c"]))
    onnx.save(model, "stock.onnx")
    assert "leave out nms=True" in edgepost(HEADS, 1).err


@pytest.mark.parametrize("name", ["yolov5n", "yolov8n", "yolov8n-seg", "yolo26n"])
def test_trained_models(edgepost, corpus, name):
    model, picture = corpus / f"models/{name}-stock.onnx", sample_frame().pixels
    if not loadable(model):
        pytest.skip("needs a newer ONNX Runtime")
    edgepost(f"convert {model} --to heads --output heads.onnx")
    expected, found = (detect(it, picture=picture)[1] for it in (model, "heads.onnx"))
    assert found.class_id.tolist() == expected.class_id.tolist() != []
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=1e-3)
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=8)


def test_a_crowded_picture_passes_the_int8_check(edgepost):
    stock.save("stock.onnx", size=(960, 960), classes=3)
    cv2.imwrite("red.png", np.full((960, 960, 3), (0, 0, 255), np.uint8))
    ran = edgepost(f"{HEADS} --calibrate red.png")
    assert re.search(r"finds (\d\d+) of the float model's \1 detections", ran.err)
