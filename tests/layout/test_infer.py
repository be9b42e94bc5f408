import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from edgepost import EdgepostError, TensorSpec, infer_layout
from edgepost.sources.recordings import read_recording
from tests import recorded
from tests.synthetic import ORDERS, V5_ANCHORS, arrange, random_export


def heads(grids=(80, 40, 20), channels=255, **spec):
    spec = {"dtype": "int8", "scale": 0.0039, "zero_point": -128, **spec}
    return [TensorSpec(f"p{g}", (1, channels, g, g), **spec) for g in grids]


def activations(layout):
    return [field.activation for field in layout.levels[0].fields.values()]


def test_the_usual_export_needs_only_its_specs():
    layout = infer_layout(heads((20, 80, 40)))
    assert layout.input_size == (640, 640)
    assert [(lv.stride, lv.box.tensor) for lv in layout.levels] == [
        (8, 1),
        (16, 2),
        (32, 0),
    ]
    assert [list(level.anchors) for level in layout.levels] == V5_ANCHORS
    assert layout.anchors_assumed
    assert (layout.names[0], layout.names[79]) == ("person", "toothbrush")


@pytest.mark.parametrize("path", recorded.YOLOV5, ids=recorded.label)
@pytest.mark.parametrize("evidence", ["specs", "sample", "float sample"])
def test_activation_of_real_exports(path, evidence):
    recording = read_recording(path)
    specs, sample = recording.specs, recording.outputs
    if evidence == "float sample":
        sample = [spec.dequantize(codes) for spec, codes in zip(specs, sample)]
        specs = [replace(spec, dtype="float32") for spec in specs]
    layout = infer_layout(specs, sample=None if evidence == "specs" else sample)
    assert (
        activations(layout)
        == ["sigmoid" if "logits" in path.parent.name else "none"] * 3
    )


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", ["uint8", "float16"])
@pytest.mark.parametrize("logits", [False, True])
def test_specs_and_a_sample_settle_order_and_activation(order, dtype, logits):
    export = random_export(order=order, dtype=dtype, logits=logits, places=(2, 0, 1))
    layout = infer_layout(export.specs, export.size, export.outputs)
    assert replace(layout, anchors_assumed=False) == export.layout()


def test_activation_is_judged_per_field():
    export = random_export(dtype="float32", order="nahwc")
    for output in export.outputs:
        output[..., :4] = output[..., :4] * 8 - 4
    layout = infer_layout(export.specs, sample=export.outputs)
    assert activations(layout) == ["sigmoid", "none", "none"]


def test_probabilities_under_a_wide_scale_are_seen_in_the_sample():
    export = random_export(dtype="float32")
    specs = [
        replace(s, dtype="int8", scale=0.023, zero_point=-25) for s in export.specs
    ]
    sample = [
        np.round(output / 0.023 - 25).astype(np.int8) for output in export.outputs
    ]
    assert activations(infer_layout(specs, sample=sample)) == ["none"] * 3


def test_symmetric_probabilities():
    assert activations(infer_layout(heads(scale=1 / 127, zero_point=0))) == ["none"] * 3


def test_families_and_p6_have_their_own_default_anchors():
    assert infer_layout(heads(), family="yolov7").levels[2].anchors[2] == (459, 401)
    p6 = infer_layout(heads((160, 80, 40, 20)), (1280, 1280))
    assert (p6.levels[3].stride, p6.levels[3].anchors[2]) == (64, (925, 792))


def test_numbers_as_runtimes_and_model_files_give_them():
    specs = heads(dtype=np.int8, scale=np.float32([0.0039]), zero_point=np.int32(-128))
    layout = infer_layout(
        specs, np.array([640, 640]), anchors=np.reshape(V5_ANCHORS, (3, 6))
    )
    assert layout.levels == infer_layout(heads()).levels
    assert not layout.anchors_assumed


@pytest.mark.parametrize(
    ("specs", "arguments", "message"),
    [
        (None, {}, "list of TensorSpec"),
        (heads(scale=None), {}, "needs a positive scale"),
        (heads(scale=0), {}, "needs a positive scale"),
        (heads(scale=float("nan")), {}, "needs a positive scale"),
        (heads(zero_point=None), {}, "zero_point None"),
        (heads(dtype="uint8"), {}, "zero_point -128; expected a whole number from 0"),
        (heads(dtype="int16"), {}, "unsupported type"),
        (heads(dtype="int32"), {}, "scores would be whole numbers"),
        (heads(dtype="float32"), {}, "sample=, or say logits="),
        (heads(axes="nwhc"), {}, "has axes 'nwhc'"),
        (heads(channels=256), {}, "No known layout"),
        (heads(), {"input_size": (640, 480)}, "at input size 640x480"),
        (heads(), {"input_size": 640}, r"expected \(height, width\)"),
        (heads((160, 80, 40, 20)), {}, "input_size="),
        (heads((160, 80, 40, 20)), {"input_size": (640, 640)}, "no default anchors"),
        (heads(), {"anchors": V5_ANCHORS[:2]}, "2 level"),
        (heads(), {"anchors": [[1, 2, 3]] * 3}, "expected pairs"),
        (heads(), {"anchors": [[0, 1] * 3] * 3}, "expected pairs"),
        (heads(), {"anchors": V5_ANCHORS[::-1]}, "Reverse the levels"),
        (
            heads(),
            {"anchors": np.divide(V5_ANCHORS, [[[8]], [[16]], [[32]]])},
            "in cells",
        ),
        (heads(), {"logits": True}, "yet logits=True"),
        (heads(), {"names": ["name"] * 46}, "46 class name.*80 classes"),
        (heads(), {"family": "resnet"}, "yolov5, .*yolo26"),
        (heads(), {"sample": [None] * 3}, "An output is None"),
        (
            heads((24,), 24),
            {"input_size": (192, 192), "anchors": [[9] * 6]},
            "axes=.nchw.* or as .*axes=.nhwc",
        ),
    ],
)
def test_doubts_and_mistakes_name_what_settles_them(specs, arguments, message):
    with pytest.raises(EdgepostError, match=message):
        infer_layout(specs, **arguments)


def test_data_that_contradicts_the_user():
    export = random_export(logits=True)
    with pytest.raises(EdgepostError, match="yet logits=False"):
        infer_layout(export.specs, sample=export.outputs, logits=False)


def test_a_blank_float_sample_settles_nothing():
    export = random_export(dtype="float32")
    with pytest.raises(EdgepostError, match="Nothing shows"):
        infer_layout(
            export.specs,
            sample=[output * 0 for output in export.outputs],
            family="yolov5",
        )


@pytest.mark.parametrize("path", recorded.YOLOV5, ids=recorded.label)
@pytest.mark.parametrize(("anchors", "classes"), [(1, 16), (2, 7)])
def test_a_wrong_split_into_three_anchors_is_seen_in_the_data(path, anchors, classes):
    recording = read_recording(path)
    cut = [
        codes.reshape(1, 3, 85, *codes.shape[2:])[:, :anchors, : 5 + classes]
        for codes in recording.outputs
    ]
    sample = [arrange(codes.transpose(0, 1, 3, 4, 2), "nchw")[1] for codes in cut]
    specs = [replace(spec, shape=x.shape) for spec, x in zip(recording.specs, sample)]
    with pytest.raises(EdgepostError, match=r"No known layout.*anchors="):
        infer_layout(specs, sample=sample)


def test_yolox_is_not_taken_for_one_anchor_per_level():
    recording = read_recording(
        recorded.DATA / "recordings/yolox-nano-int8/000000000139.npz"
    )
    with pytest.raises(EdgepostError, match="No known layout"):
        infer_layout(recording.specs, sample=recording.outputs, anchors=[[30, 30]] * 3)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("junk", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_is_no_evidence(dtype, junk):
    export = random_export(dtype=dtype)
    export.outputs[0][0, :, 0, 0] = junk
    layout = infer_layout(export.specs, sample=export.outputs)
    assert activations(layout) == ["none"] * 3
    assert not np.isfinite(export.outputs[0][0, :, 0, 0]).any()


def test_a_sample_is_read_in_place():
    export = random_export(size=(1280, 1280), classes=80, lit=0.001)
    tracemalloc.start()
    infer_layout(export.specs, sample=export.outputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(output.nbytes for output in export.outputs)
