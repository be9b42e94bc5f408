"""Real values in each exporter's form: the data alone must find the right reading."""

import numpy as np
import pytest

from edgepost import (
    EdgepostError,
    EdgepostWarning,
    Postprocessor,
    TensorSpec,
    infer_layout,
    load_layout,
    save_layout,
)
from edgepost.sources.recordings import read_recording
from tests import oracle, recorded, trained
from tests.forms import as_specs, store
from tests.oracle import assert_matches

SIZE = (640, 640)
BUS = trained.expected_rows("yolov8n")


def detect(backend, outputs, size=SIZE, **options):
    layout = infer_layout(as_specs(outputs), size, outputs, **options)
    return layout, Postprocessor(layout, backend)(outputs)[0]


def v8(coding="xywh", classes=slice(None)):
    heads = trained.as_distances(trained.heads("yolov8n", classes))
    return trained.decoded(heads, coding)


@pytest.mark.parametrize("form", ["split", "fused", "rows", "columns", "split rows"])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("classes", [80, 64, 20, 4, 2, 1])
@pytest.mark.parametrize(
    ("folder", "coding", "end2end"),
    [
        ("yolov8n", "distribution", False),
        ("yolov8n", "distances", False),
        ("yolo26n", "distances", True),
    ],
)
def test_anchor_free_heads(folder, coding, end2end, classes, logits, form):
    levels = trained.heads(folder, slice(classes))
    if (folder, coding) == ("yolov8n", "distances"):
        levels = trained.as_distances(levels)
    stored = store(trained.as_logits(levels) if logits else levels, form)
    layout, found = detect("numpy", stored.outputs[:: -1 if classes < 80 else 1])
    assert (layout.box_coding, len(layout.names)) == (coding, classes)
    assert layout.end2end == end2end
    rows = trained.expected_rows(folder)
    assert_matches(found, rows[rows[:, 5] < classes])


@pytest.mark.parametrize("form", ["split", "fused", "rows"])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("classes", [80, 79, 61, 31])
def test_yolox_heads(form, logits, classes):
    levels = trained.heads("yolox-nano-int8", slice(classes))
    stored = store(trained.as_logits(levels) if logits else levels, form)
    layout, found = detect("numpy", stored.outputs, (416, 416))
    assert (layout.family, layout.feed.white) == ("yolox", 255)
    assert_matches(found, trained.expected_rows("yolox-nano-int8"))


def test_decoded_yolox_is_told_from_yolov6_by_its_objectness(backend):
    stored = store(trained.decoded(trained.heads("yolox-nano-int8")), "rows")
    layout, found = detect(backend, stored.outputs, (416, 416))
    assert (layout.family, layout.box_coding) == ("yolox", "xywh")
    assert_matches(found, trained.expected_rows("yolox-nano-int8"))

    (rows,) = store(v8(), "rows").outputs
    layout, found = detect(backend, [np.insert(rows, 4, 1, axis=2)])
    assert (layout.family, layout.feed.white) == ("yolov6", 1)
    assert_matches(found, BUS)


@pytest.mark.parametrize("form", ["rows", "columns", "split rows", "split columns"])
@pytest.mark.parametrize("coding", ["xywh", "xyxy", "xywhn", "xyxyn"])
@pytest.mark.parametrize("classes", [80, 52, 2, 1])
def test_stock_tensors(form, coding, classes):
    layout, found = detect("numpy", store(v8(coding, slice(classes)), form).outputs)
    assert (layout.box_coding, layout.task) == (coding, "detect")
    assert_matches(found, BUS[BUS[:, 5] < classes])


@pytest.mark.parametrize("form", ["rows", "columns"])
@pytest.mark.parametrize("unit_axis", [1, 2, 3, None])
@pytest.mark.parametrize("size", [SIZE, None])
def test_stock_tensors_with_other_axes(backend, form, unit_axis, size):
    (tensor,) = store(v8(), form).outputs
    tensor = tensor[0] if unit_axis is None else np.expand_dims(tensor, unit_axis)
    assert_matches(detect(backend, [tensor], size)[1], BUS)


def test_a_stock_tensor_may_change_its_size(backend):
    (tensor,) = store(v8(), "columns").outputs
    post = Postprocessor(infer_layout(as_specs([tensor]), sample=[tensor]), backend)
    assert_matches(post([tensor[..., -5040:]])[0], BUS)

    (tensor,) = store(v8("xywhn"), "columns").outputs
    post = Postprocessor(infer_layout(as_specs([tensor]), SIZE, [tensor]), backend)
    with pytest.raises(EdgepostError, match=r"5040 rows.*input_size="):
        post([tensor[..., -5040:]])
    (found,) = post([tensor[..., -5040:]], (384, 640))
    assert_matches(found, BUS * [1, 0.6, 1, 0.6, 1, 1])


@pytest.mark.parametrize("size", [SIZE, None])
@pytest.mark.parametrize("classes", [80, 1])
@pytest.mark.parametrize("raw_heads_too", [False, True])
def test_yolov5_stock(backend, size, classes, raw_heads_too):
    outputs = [np.ascontiguousarray(trained.yolov5_stock()[..., : 5 + classes])]
    if raw_heads_too:
        outputs += [np.zeros((1, 3, n, n, 5 + classes), "f4") for n in (80, 40, 20)]
    layout, found = detect(backend, outputs, size)
    rows = np.array(recorded.description(recorded.SAMPLE)["expected"]["detections"])
    assert layout.family == "yolov5"
    assert not layout.anchors_assumed
    assert_matches(found, rows[rows[:, 5] < classes])


def test_one_to_one_boxes_and_scores_as_two_tensors(backend):
    levels = trained.decoded(trained.heads("yolo26n"), "xyxy")
    layout, found = detect(backend, store(levels, "split columns").outputs[::-1])
    assert layout.end2end
    assert_matches(found, trained.expected_rows("yolo26n"))


@pytest.mark.parametrize("form", ["rows", "split rows"])
@pytest.mark.parametrize("coding", ["xywh", "xyxy"])
@pytest.mark.parametrize("classes", [80, 1])
def test_deepstream_rows_get_nms(backend, form, coding, classes):
    outputs = store(trained.picked(v8(coding, slice(classes))), form).outputs
    assert_matches(detect(backend, outputs)[1], BUS[BUS[:, 5] < classes])


def end_to_end(rows=BUS):
    return np.pad(np.float32(rows), [(0, 300 - len(rows)), (0, 0)])[None]


@pytest.mark.parametrize("unit", [1, 640])
def test_end_to_end_rows_get_no_nms(backend, unit):
    twice = BUS.repeat(2, axis=0)
    rows = end_to_end(twice / [unit, unit, unit, unit, 1, 1])
    assert_matches(detect(backend, [rows])[1], twice)


def test_options_apply_to_end_to_end_rows(backend):
    layout = infer_layout(as_specs([end_to_end()]), names=list("abcdef"))
    post = Postprocessor(layout, backend, classes="a", conf=0.5, max_det=2)
    assert_matches(post([end_to_end()])[0], BUS[BUS[:, 5] == 0][:2])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 0, 1)])
@pytest.mark.parametrize("class_type", ["int32", "int64", "float32"])
def test_nms_plugin_rows_past_the_count_are_ignored(backend, order, class_type):
    rows = np.tile(BUS, (2, 20, 1))
    tensors = [np.int32([[5], [2]]), rows[..., :4], rows[..., 4], rows[..., 5]]
    tensors[3] = tensors[3].astype(class_type)
    outputs = [np.ascontiguousarray(tensors[index]) for index in order]
    first, second = Postprocessor(detect(backend, outputs)[0], backend)(outputs)
    assert_matches(first, BUS)
    assert_matches(second, BUS[:2])


def test_a_class_without_a_name_is_an_error(backend):
    layout = infer_layout(as_specs([end_to_end()]), names=["one", "two"])
    with pytest.raises(EdgepostError, match="beyond the 2 that have names"):
        Postprocessor(layout, backend)([end_to_end()])


def test_fractions_that_were_taken_for_pixels_are_an_error(backend):
    rows = end_to_end(BUS / [640, 640, 640, 640, 1, 1])
    with pytest.raises(EdgepostError, match="box_coding='xyxyn'"):
        Postprocessor(infer_layout(as_specs([rows]), SIZE), backend)([rows])
    layout = infer_layout(as_specs([rows]), SIZE, box_coding="xyxyn")
    assert_matches(Postprocessor(layout, backend)([rows])[0], BUS)


@pytest.mark.parametrize("form", ["split", "fused", "stock"])
def test_yolov5_segmentation(backend, form):
    random = np.random.default_rng(0)
    prototypes = random.normal(size=(1, 32, 160, 160)).astype("f4")
    weights = random.normal(size=(80, 32)).astype("f4")
    stock = trained.yolov5_stock()
    if form == "stock":
        outputs = [np.dstack([stock, stock[..., 5:] @ weights])]
    else:
        outputs = []
        for head in recorded.real_values(recorded.SAMPLE):
            blocks = head.reshape(3, 85, *head.shape[2:])
            parts = [blocks, np.einsum("achw,cm->amhw", blocks[:, 5:], weights)]
            parts = parts if form == "split" else [np.hstack(parts)]
            outputs += [part.reshape(1, -1, *head.shape[2:]) for part in parts]
    _, found = detect(backend, [*outputs, prototypes])
    rows = recorded.description(recorded.SAMPLE)["expected"]["detections"]
    assert_matches(found, rows)
    for mask, box, score in zip(found.mask, found.xyxy, found.confidence):
        gaps = np.abs(np.transpose(oracle.corners(*stock[0, :, :4].T)) - box).sum(1)
        gaps += np.abs(stock[0, :, 4] * stock[0, :, 5:].max(axis=1) - score)
        coefficients = stock[0, gaps.argmin(), 5:] @ weights
        logits = oracle.mask_logits(coefficients, prototypes[0], box, SIZE, 0.25)
        oracle.assert_mask(mask, logits)


@pytest.mark.parametrize("unit", [1, 256])
def test_stock_pose_is_not_taken_for_52_classes(backend, unit):
    path = recorded.named("yolov8n-pose")
    *heads, keypoints = recorded.real_values(path)
    levels = [{"box": x[:, :64], "classes": oracle.sigmoid(x[:, 64:])} for x in heads]
    (rows,) = store(trained.decoded(trained.as_distances(levels)), "columns").outputs
    rows[:, :4] /= unit
    keypoints[:, :, :2] /= unit
    stock = np.hstack([rows, keypoints.reshape(1, 51, -1)])
    recorded.assert_expected(detect(backend, [stock], (256, 256))[1], path)


def test_collapsed_scores_are_refused_with_their_scale():
    recording = read_recording(recorded.COLLAPSED)
    for evidence in [(), (SIZE,), (SIZE, recording.outputs)]:
        with pytest.raises(EdgepostError, match=r"scores.*lost.*scale 2\.558"):
            infer_layout(recording.specs, *evidence)


@pytest.mark.parametrize("shape", [(1, 25200, 85), (1, 300, 6), (1, 56, 8400)])
def test_any_decoded_tensor_can_collapse(shape):
    with pytest.raises(EdgepostError, match=r"scale 2\.6\b"):
        infer_layout([TensorSpec("out", shape, "int8", 2.6, -128)], SIZE)


def test_lost_keypoint_confidences_are_a_warning():
    with pytest.warns(EdgepostWarning, match=r"confidences.*scale 1\.43"):
        recorded.load(recorded.named("yolov8n-pose-collapsed"))


@pytest.mark.filterwarnings("ignore:The keypoint confidences")
@pytest.mark.parametrize("path", recorded.DECODABLE, ids=recorded.label)
def test_8_bit_exports_need_no_sample_and_round_trip(tmp_path, path):
    layout, _ = recorded.load(path)
    unseen = infer_layout(layout.tensors, layout.input_size)
    assert (unseen.levels, unseen.box_coding) == (layout.levels, layout.box_coding)
    save_layout(layout, tmp_path / "layout.yaml")
    assert load_layout(tmp_path / "layout.yaml") == layout


@pytest.mark.parametrize(
    ("shapes", "readings", "option"),
    [
        ([(1, 84, 8400)], r"4 xywh box \+ 80 class.*64 distribution box \+ 20", "xywh"),
        (
            [(1, 84, n, n) for n in (80, 40, 20)],
            r"4 distances box \+ 80 class.*64 distribution box \+ 20",
            "distances",
        ),
        ([(1, 8400, 6)], r"2 class.*1 score \+ 1 class id", "xyxy"),
    ],
)
def test_without_data_each_reading_is_named_with_its_option(shapes, readings, option):
    specs = [TensorSpec("out", shape, "float32") for shape in shapes]
    with pytest.raises(EdgepostError, match=readings):
        infer_layout(specs, SIZE)
    assert infer_layout(specs, SIZE, box_coding=option, logits=False).task == "detect"


@pytest.mark.parametrize("shape", [(1, 1000), (1, 3, 640, 640), (1, 21, 160, 160)])
def test_other_networks_are_refused(shape):
    outputs = [np.random.default_rng(0).normal(size=shape).astype("f4")]
    with pytest.raises(EdgepostError, match="No known layout"):
        infer_layout(as_specs(outputs), SIZE, outputs)


def test_symmetric_heads_with_a_score_sum_need_no_sample():
    specs = [
        TensorSpec("out", (1, channels, side, side), "int8", scale, 0)
        for side in (80, 40, 20)
        for channels, scale in [(64, 0.2), (80, 1 / 127), (1, 1 / 127)]
    ]
    assert (
        infer_layout(specs).levels == recorded.load(recorded.named("yolov8n"))[0].levels
    )


def test_the_range_tells_four_class_logits_from_four_distances():
    levels = trained.as_logits(trained.heads("yolov8n", slice(4)))
    layout = infer_layout(store(levels, dtype="int8").specs[::-1])
    assert (layout.box_coding, len(layout.names)) == ("distribution", 4)


def test_scores_of_zero_under_a_symmetric_scale_are_no_logits():
    outputs = store(trained.heads("yolo26n"), "fused").outputs
    outputs = [
        np.int8(np.round(x / 0.1)) * (np.arange(84) < 4)[:, None, None] for x in outputs
    ]
    specs = [TensorSpec("out", x.shape, "int8", 0.1, 0) for x in outputs]
    assert len(Postprocessor(infer_layout(specs, SIZE, outputs))(outputs)[0]) == 0


@pytest.mark.parametrize(
    ("folder", "size"), [("yolox-nano-int8", (416, 416)), ("yolov8n", SIZE)]
)
def test_raw_rows_are_never_taken_for_pixels(folder, size):
    outputs = store(trained.heads(folder), "rows").outputs
    with pytest.raises(EdgepostError, match=r"grids.*Pass input_size"):
        detect("numpy", outputs, None)
    with pytest.raises(EdgepostError, match="No known layout"):
        detect("numpy", outputs, (size[0] - 96, size[1]))


@pytest.mark.parametrize("form", ["columns", "fused"])
def test_a_noisy_background_is_no_reason_to_refuse(form):
    levels = (
        v8(classes=slice(3))
        if form == "columns"
        else trained.heads("yolov8n", slice(3))
    )
    for level in levels:
        noise = np.random.default_rng(0).uniform(0, 0.15, level["classes"].shape)
        level["classes"] = np.maximum(level["classes"], noise)
    assert_matches(detect("numpy", store(levels, form).outputs)[1], BUS[BUS[:, 5] < 3])


def test_fractions_need_the_input_size():
    with pytest.raises(
        EdgepostError, match=r"fractions of the input\. Pass input_size"
    ):
        detect("numpy", store(v8("xywhn", slice(3)), "columns").outputs, None)


def test_the_family_settles_its_own_stock_tensor():
    specs = [TensorSpec("output0", (1, 84, 8400), "float32")]
    assert infer_layout(specs, family="yolo11").box_coding == "xywh"


def test_one_rotated_row_is_not_taken_for_three_classes():
    rows = end_to_end([[100, 100, 140, 120, 0.9, 1, 0.5]])
    assert detect("numpy", [rows])[1].xywhr.tolist() == [[100, 100, 140, 120, 0.5]]


def test_names_tell_a_plugins_float_classes_from_its_scores():
    shapes = {"n": (1, 1), "boxes": (1, 9, 4), "classes": (1, 9), "scores": (1, 9)}
    layout = infer_layout([TensorSpec(k, v, "float32") for k, v in shapes.items()])
    assert layout.levels[0].class_id.tensor == 2


@pytest.mark.parametrize(("folder", "classes"), [("yolov8n", 80), ("yolo26n", 8)])
def test_rows_that_their_range_cannot_explain_need_a_sample(folder, classes):
    stored = store(trained.heads(folder, slice(classes)), "rows", dtype="int8")
    with pytest.raises(EdgepostError, match="sample="):
        infer_layout(stored.specs, SIZE)
