import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edgepost import EdgepostError, Letterbox, Postprocessor
from edgepost.postprocessor import CACHED_SIZES
from tests import recorded
from tests.oracle import assert_matches
from tests.synthetic import random_export


@pytest.fixture(scope="module")
def export():
    return random_export()


@pytest.mark.parametrize("order", ["nchw", "nahwc", "napc", "nc1hwc2"])
def test_size_and_batch_may_change_from_call_to_call(backend, order):
    post = Postprocessor(random_export(order=order).layout(), backend)
    for size, batch in [((96, 64), 1), ((160, 128), 3), ((32, 32), 2), ((96, 64), 1)]:
        export = random_export(size=size, batch=batch, order=order)
        results = post(export.outputs, size if order in ("napc", "nc1hwc2") else None)
        assert len(results) == batch
        assert_matches(results[-1], export.expected(batch - 1))


def test_more_sizes_than_the_cache_holds(backend, export):
    post = Postprocessor(export.layout(), backend)
    for step in [*range(1, CACHED_SIZES + 3), 1]:
        other = random_export(size=(32, 32 * step), lit=0.05)
        assert_matches(post(other.outputs)[0], other.expected())


def test_results_are_not_reused_buffers(backend, export):
    post = Postprocessor(export.layout(), backend)
    (first,) = post(export.outputs)
    post(random_export(seed=1).outputs)
    post.close()
    assert_matches(first, export.expected())


def test_views_and_read_only_arrays_give_the_same_result(backend, export):
    outputs = (np.asfortranarray(export.outputs[0]), *map(np.copy, export.outputs[1:]))
    outputs[1].flags.writeable = False
    assert_matches(
        Postprocessor(export.layout(), backend)(outputs)[0], export.expected()
    )


def test_slots_hold_separate_calls(backend, export):
    post, other = Postprocessor(export.layout(), backend), random_export(1, (96, 96))
    post.enqueue(export.outputs, slot=0)
    post.enqueue(other.outputs, slot=1)
    with pytest.raises(EdgepostError, match="busy"):
        post.enqueue(other.outputs, slot=0)
    assert_matches(post.collect(1)[0], other.expected())
    assert_matches(post.collect(0)[0], export.expected())
    with pytest.raises(EdgepostError, match="no work"):
        post.collect(0)


def test_threads_can_share_one(backend):
    exports = [random_export(seed) for seed in range(4)] * 5
    post = Postprocessor(exports[0].layout(), backend)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda export: post(export.outputs)[0], exports))
    for found, export in zip(results, exports):
        assert_matches(found, export.expected())


def test_letterboxes_give_clipped_picture_pixels(backend, export):
    post = Postprocessor(export.layout(), backend)
    (found,) = post(export.outputs, letterboxes=[Letterbox.fit((100, 192), (64, 96))])
    rows = export.expected()
    rows[:, :4] = np.clip((rows[:, :4] - [0, 7, 0, 7]) * 2, 0, [192, 100, 192, 100])
    assert_matches(found, rows)


def test_an_ordinary_frame_allocates_little_and_keeps_nothing():
    layout, outputs = recorded.load()
    post = Postprocessor(layout)
    post(outputs)
    tracemalloc.start()
    for _ in range(2000):
        post(outputs)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 30_000
    assert peak < 100_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conf": 25}, "conf is 25; expected a number from 0 to 1"),
        ({"conf": float("nan")}, "conf is nan"),
        ({"conf": "0.5"}, "conf is '0.5'"),
        ({"iou": -0.1}, "iou is -0.1"),
        ({"max_det": 0}, "max_det is 0"),
        ({"max_det": 1.5}, "max_det is 1.5"),
        ({"classes": [3]}, "classes holds 3; expected a number from 0 to 2"),
        ({"classes": [-1]}, "classes holds -1"),
        ({"classes": ["dog"]}, "classes holds 'dog'"),
        ({"nms": "soft"}, "exact, fast"),
        ({"backend": "opencl"}, "numpy, cuda"),
    ],
)
def test_bad_options(export, options, message):
    with pytest.raises(EdgepostError, match=message):
        Postprocessor(export.layout(), **options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda o: None, "None when inference has failed"),
        (lambda o: [o[0], None, o[2]], "An output is None"),
        (lambda o: o[0], "expected a list of arrays"),
        (lambda o: [], "Found 0 outputs; the layout has 3"),
        (lambda o: o[::-1], "in the order of the specs"),
        (lambda o: [x.astype(np.float32) for x in o], "is float32; .* expects int8"),
        (lambda o: [x.view(np.uint8) for x in o], "is uint8"),
        (lambda o: [x[:, :21] for x in o], r"\[1, 21, 8, 12\].*\[1, 24, 8, 12\]"),
        (lambda o: [x.transpose(0, 2, 3, 1) for x in o], r"\(nchw\)"),
        (lambda o: [x[0] for x in o], r"\[24, 8, 12\].*\[1, 24, 8, 12\]"),
        (lambda o: [o[0].repeat(2, 0), *o[1:]], r"hold \[1, 2\] images"),
        (lambda o: [x[:0] for x in o], r"hold \[0\] images"),
    ],
)
def test_bad_outputs_are_refused_and_do_no_harm(backend, export, spoil, message):
    post = Postprocessor(export.layout(), backend)
    with pytest.raises(EdgepostError, match=message):
        post(spoil(export.outputs))
    assert_matches(post(export.outputs)[0], export.expected())


def test_flat_tensors_of_a_new_size_ask_for_it(backend):
    post = Postprocessor(random_export(order="apc").layout(), backend)
    with pytest.raises(EdgepostError, match="input_size="):
        post(random_export(order="apc", size=(96, 96)).outputs)


def test_a_closed_one_says_so(backend, export):
    with Postprocessor(export.layout(), backend) as post:
        post(export.outputs)
    post.close()
    with pytest.raises(EdgepostError, match="closed"):
        post(export.outputs)
