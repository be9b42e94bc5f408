"""Both backends against the float oracle, on generated exports."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepost import Postprocessor, infer_layout
from tests.oracle import assert_matches
from tests.synthetic import ORDERS, PACKINGS, random_export

DTYPES = ["int8", "uint8", "float16", "float32"]
STRIDES = [(8, 16, 32), (4, 8, 16, 32), (8, 16, 32, 64), (16, 32), (16,)]


@st.composite
def exports(draw):
    strides = draw(st.sampled_from(STRIDES))
    order = draw(st.sampled_from(ORDERS))
    seed = draw(st.integers(0, 2**16))
    random = np.random.default_rng(seed)
    counts = st.lists(st.integers(1, 4), min_size=len(strides), max_size=len(strides))
    dtypes = st.lists(st.sampled_from(DTYPES), min_size=4, max_size=4)
    export = random_export(
        seed,
        size=(draw(st.integers(65, 100)), draw(st.integers(65, 130))),
        strides=strides,
        anchors=[
            (random.uniform(1, 5, (count, 2)) * stride).tolist()
            for stride, count in zip(strides, draw(counts))
        ],
        classes=draw(st.sampled_from([1, 2, 7, 20])),
        batch=1 if order == "apc" else draw(st.integers(1, 3)),
        lit=draw(st.sampled_from([0.3, 0.02, 0, 1])),
        steps=draw(st.sampled_from([None, 1, 3])),
        dtype=draw(st.sampled_from(DTYPES) | dtypes),
        logits=draw(st.booleans()),
        order=order,
        places=draw(st.permutations(range(len(strides)))),
    )
    if len(strides) == 1:  # a lone small tensor can fit several axis orders
        axes = "nhwc" if order == "hwc8" else "nchw" if order in PACKINGS else order
        export.specs = [replace(spec, axes=axes) for spec in export.specs]
    return export


options = st.fixed_dictionaries(
    {
        "conf": st.sampled_from([0.25, 0, 0.001, 0.6, 1]),
        "iou": st.sampled_from([0.45, 0, 0.1, 0.7, 1]),
        "max_det": st.sampled_from([300, 1, 7, 65, 5000]),
        "classes": st.sampled_from([None, None, [0]]),
        "agnostic": st.booleans(),
        "multi_label": st.booleans(),
        "nms": st.sampled_from(["exact", "fast"]),
    }
)


def check(backend, export, **options):
    with Postprocessor(export.layout(), backend, **options) as post:
        results = post(export.outputs)
    assert len(results) == len(export.real[0])
    for image, found in enumerate(results):
        assert_matches(found, export.expected(image, **options))
    return results[0]


@given(exports(), options)
def test_any_export_with_any_options(backend, export, options):
    check(backend, export, **options)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_memory_order_and_type(backend, order, dtype):
    assert len(check(backend, random_export(order=order, dtype=dtype, classes=9))) > 10


def test_three_hundred_classes(backend):
    found = check(backend, random_export(classes=300, dtype="float32"))
    assert found.class_id.max() > 255


@given(st.integers(0, 999), st.sampled_from(DTYPES), st.booleans())
def test_threshold_that_falls_on_a_score(backend, seed, dtype, logits):
    export = random_export(seed, dtype=dtype, logits=logits)
    scores = export.expected(conf=0, iou=1)[:, 4]
    score = np.float32(scores[seed % 40])
    just_below = np.nextafter(score, np.float32(0))
    assert score not in check(backend, export, conf=score, iou=1).confidence
    assert score in check(backend, export, conf=just_below, iou=1).confidence


@pytest.mark.parametrize("steps", [None, 1], ids=["distinct", "all tied"])
def test_only_the_best_30000_candidates_go_on(backend, steps):
    export = random_export(size=(128, 128), classes=40, lit=1, steps=steps)
    found = check(backend, export, conf=0, iou=1, multi_label=True, max_det=10**6)
    assert len(found) == 30_000


@pytest.mark.parametrize("nms", ["exact", "fast"])
def test_flooded_frame_is_suppressed_to_the_last_candidate(backend, nms):
    export = random_export(size=(256, 320), classes=2, lit=1)
    found = check(backend, export, conf=0.001, iou=0.3, max_det=30_000, nms=nms)
    assert len(found) > 300


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("multi_label", [False, True])
def test_values_that_are_not_finite_never_become_boxes(
    backend, dtype, logits, multi_label
):
    export = random_export(dtype=dtype, logits=logits, order="nahwc", lit=1)
    random = np.random.default_rng(1)
    for real, output in zip(export.real, export.outputs):
        spoilt = random.random(real.shape) < 0.05
        junk = random.choice([np.nan, -np.nan, np.inf, -np.inf], spoilt.sum())
        real[spoilt] = output[spoilt] = junk
    found = check(backend, export, multi_label=multi_label)
    assert len(found)
    assert np.isfinite(found.xyxy).all()


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_box_logits_beside_score_probabilities(backend, dtype):
    export = random_export(dtype=dtype, order="nahwc")
    for real, output in zip(export.real, export.outputs):
        output[..., :4] = output[..., :4] * 8 - 4
        real[..., :4] = 1 / (1 + np.exp(-output[..., :4].astype(float)))
    layout = infer_layout(export.specs, sample=export.outputs)
    (found,) = Postprocessor(layout, backend)(export.outputs)
    assert_matches(found, export.expected())
