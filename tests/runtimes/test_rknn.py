"""The NPU's runtimes, against a stand-in librknnrt.so that replays real recordings."""

import ctypes
import json
import os
import tracemalloc
from collections import deque
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgepost import Detector, EdgepostError, EdgepostWarning, Letterbox, Postprocessor
from edgepost.board import find_board
from edgepost.files import SAMPLE
from edgepost.runtimes.rknn import api
from edgepost.sources.recordings import read_recording
from tests import recorded
from tests.helpers import python

SIGMOID = [SAMPLE, *sorted(recorded.DATA.glob("recordings/yolov5n-sigmoid/*.npz"))]
DYNAMIC = [recorded.named("yolov5n-logits"), recorded.named("yolov5n-logits-384x640")]
WAYS = {"copy": {}, "zero-copy": {"zero_copy": True}, "lite": {"runtime": "rknnlite"}}

pytestmark = pytest.mark.filterwarnings("error:Zero-copy")
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def replayed(recording, detector, size=None):
    """Returns what the recording itself decodes to."""
    layout = replace(
        detector.layout,
        input_size=recording.letterbox.input_size,
        tensors=tuple(
            replace(spec, axes=settled.axes)
            for spec, settled in zip(recording.specs, detector.layout.tensors)
        ),
    )
    size = size or recording.letterbox.picture_size
    box = Letterbox.fit(size, layout.input_size, 0, layout.feed.padding)
    return Postprocessor(layout)(recording.outputs, letterboxes=[box])[0]


def test_structs_have_the_librarys_sizes():
    structs = api.Attribute, api.Input, api.Output, api.Memory, api.Versions, api.Shapes
    assert [*map(ctypes.sizeof, structs)] == [376, 32, 24, 40, 512, 33040]


@pytest.mark.parametrize("options", ["", "--zero-copy", "--runtime rknnlite"])
def test_the_command_gives_the_expected_detections(make_npu, edgepost, options):
    npu, order = make_npu(SIGMOID, delay_ms=2), [1, 0, 3, 2, 2, 1, 0, 1]
    os.mkdir("frames")  # noqa: PTH102
    for number, index in enumerate(order):
        cv2.imwrite(f"frames/{number}.png", npu.frame(index))
    ran = edgepost(f"run frames --board rk3588 --model {npu.model} --json {options}")
    frames = json.loads(ran.out)
    assert [frame["frame"] for frame in frames] == [*range(len(order))]
    for frame, index in zip(frames, order):
        rows = [[*d["xyxy"], d["score"], d["class_id"]] for d in frame["detections"]]
        expected = recorded.expected_in_picture(SIGMOID[index])
        np.testing.assert_allclose(np.reshape(rows, (-1, 6)), expected, atol=0.01)
    assert "on the NPU" in ran.err


@each_way
@pytest.mark.parametrize("path", recorded.DECODABLE[1:], ids=recorded.label)
def test_every_recording_comes_through_unchanged(make_npu, path, way):
    npu = make_npu([path], cores=1, std=1 if "yolox" in path.parent.name else 255)
    with Detector(npu.model, "rk3588", workers=1, **way) as detector:
        recorded.assert_same(
            detector(npu.frame(0)), replayed(npu.recordings[0], detector)
        )


@each_way
def test_a_collapsed_model_is_refused(make_npu, way):
    with pytest.raises(EdgepostError, match=r"scale 2\.558"):
        Detector(make_npu([recorded.COLLAPSED]).model, "rk3588", **way)


@each_way
@pytest.mark.parametrize("size", [(640, 640), (104, 104)], ids=str)
def test_the_npu_gets_letterboxed_rgb(make_npu, way, size):
    recording = read_recording(SAMPLE)
    if size != (640, 640):  # the NPU's rows are then padded to 112 pixels
        recording = cropped(recording, size[0], levels=1)
    npu = make_npu([recording])
    picture = np.random.default_rng(0).integers(0, 150, (300, 500, 3), np.uint8)
    anchors = None if size == (640, 640) else [[(10, 13)] * 3]
    with Detector(npu.model, "rk3588", workers=1, anchors=anchors, **way) as detector:
        detector(picture)
    expected = Letterbox.fit((300, 500), size).apply(picture)[None, ..., ::-1]
    np.testing.assert_array_equal(npu.last_input(), expected)


def cropped(recording, side, levels=3):
    """Cuts a YOLOv5 recording down to the top left corner of its input."""
    outputs = [
        np.ascontiguousarray(output[..., : side // stride, : side // stride])
        for output, stride in zip(recording.outputs[:levels], (8, 16, 32))
    ]
    specs = [replace(s, shape=x.shape) for s, x in zip(recording.specs, outputs)]
    box = Letterbox.fit((side, side), (side, side))
    return replace(recording, specs=tuple(specs), outputs=outputs, letterbox=box)


@pytest.mark.parametrize(
    ("board", "cores", "workers", "masks"),
    [
        ("rk3588", 3, None, [1, 2, 4]),
        ("rk3588", 3, 4, [1, 1, 2, 4]),
        ("rk3588", 3, 1, [0]),
        ("rk3576", 2, None, [1, 2]),
        ("rk3568", 1, None, [0]),
        ("rk3566", 1, 2, [0, 0]),
    ],
)
def test_each_context_has_its_core_and_its_thread(
    make_npu, board, cores, workers, masks
):
    npu = make_npu(SIGMOID, cores=cores, delay_ms=20, platform=board)
    cpu = min(os.sched_getaffinity(0))
    profile = replace(find_board(board), big_cpus=[cpu, 999])
    with Detector(npu.model, profile, workers=workers) as detector:
        assert len([*detector.stream([npu.frame(1)] * 12)]) == 12
    runs = {(r.context, r.thread, r.core_mask) for r in npu.calls("rknn_run")}
    contexts, threads, used = zip(*runs)
    assert sorted(used) == masks
    assert len(set(contexts)) == len(set(threads)) == len(masks)
    assert {run.affinity for run in npu.calls("rknn_run")} == {frozenset([cpu])}
    assert len(npu.calls("rknn_init")) == 1  # the others share its weights


@each_way
def test_a_dynamic_model_gets_the_smallest_shape_that_fits(make_npu, way):
    npu = make_npu(DYNAMIC)
    square, wide = npu.recordings
    cases = [((1080, 1920), wide), ((1920, 1080), square), ((200, 200), wide)]
    cases += [((500, 500), square), ((720, 1280), wide)]
    with Detector(npu.model, "rk3588", **way) as detector:
        frames = [np.zeros((*size, 3), np.uint8) for size, _ in cases * 2]
        for trace, (size, recording) in zip(detector.traces(frames), cases * 2):
            assert trace.letterbox.input_size == recording.letterbox.input_size
            recorded.assert_same(trace.detections, replayed(recording, detector, size))


def test_imgsz_picks_among_the_listed_shapes(make_npu):
    npu = make_npu(DYNAMIC)
    with Detector(npu.model, "rk3588", imgsz=(640, 640)) as detector:
        assert detector.trace(npu.frame(1)).letterbox.input_size == (640, 640)
    with pytest.raises(EdgepostError, match="one of 640x640, 384x640"):
        Detector(npu.model, "rk3588", imgsz=320)


@each_way
def test_a_fixed_batch_is_filled_from_the_stream(make_npu, way):
    npu, order = make_npu(SIGMOID, batch=2), [2, 0, 1, 3, 1]
    with Detector(npu.model, "rk3588", **way) as detector:
        before = len(npu.calls("rknn_run"))
        results = [*detector.stream(map(npu.frame, order))]
    assert len(npu.calls("rknn_run")) - before == 3
    for found, index in zip(results, order):
        recorded.assert_same(found, replayed(npu.recordings[index], detector))


@pytest.mark.parametrize("plane_gap", [False, True])
def test_zero_copy_finds_where_an_odd_grid_is_padded(make_npu, plane_gap):
    npu = make_npu([cropped(read_recording(SAMPLE), 416)], plane_gap=plane_gap)
    with Detector(npu.model, "rk3588", zero_copy=True) as detector:
        copies = len(npu.calls("rknn_outputs_get"))
        found = detector(npu.frame(0))
    assert len(found)
    recorded.assert_same(found, replayed(npu.recordings[0], detector))
    assert len(npu.calls("rknn_outputs_get")) == copies


@pytest.mark.parametrize(
    "fault",
    [
        {"scrambled": True},
        {"fail": {"rknn_create_mem": (6, -4)}},
        {"fail": {"rknn_set_io_mem": (2, -5)}},
        {"fail": {"rknn_query:9": (1, -1)}},
    ],
    ids=str,
)
def test_zero_copy_that_fails_its_check_is_not_used(make_npu, fault):
    npu = make_npu(SIGMOID, **fault)
    with pytest.warns(EdgepostWarning, match="Zero-copy is not used"):
        detector = Detector(npu.model, "rk3588", zero_copy=True)
    with detector:
        assert len(npu.live_contexts()) == 3
        recorded.assert_same(
            detector(npu.frame(1)), replayed(npu.recordings[1], detector)
        )


def test_an_ultralytics_folder_brings_its_names(make_npu, tmp_path):
    npu, folder = make_npu([recorded.named("yolov8n")]), tmp_path / "best_rknn_model"
    folder.mkdir()
    npu.model.rename(folder / "best-rk3588.rknn")
    names = "".join(f"  {index}: thing {index}\n" for index in range(80))
    (folder / "metadata.yaml").write_text(f"task: detect\nnames:\n{names}")
    with Detector(folder, "rk3588") as detector:
        assert detector.names[5] == "thing 5"


@pytest.mark.parametrize("options", ["", "--zero-copy"])
def test_what_is_recorded_on_the_npu_replays_anywhere(make_npu, edgepost, options):
    npu = make_npu(DYNAMIC)
    cv2.imwrite("wide.png", npu.frame(1))
    model = f"--board rk3588 --model {npu.model} {options}"
    edgepost(f"record wide.png {model}")
    ran, again = (
        json.loads(edgepost(f"run {source} --json").out)[0]["detections"]
        for source in (f"wide.png {model}", "recordings")
    )
    assert ran
    assert ran == again


def test_rknnlite_leaves_logging_and_json_alone(make_npu):
    ran = python(f"""
import ctypes, logging
from edgepost.cli import main
from edgepost.runtimes.rknn import lite

def noisy(load=lite.load):
    return lambda *all: (print("Python"), ctypes.CDLL(None).puts(b"C"), load(*all))[-1]
lite.load = noisy()
model = "{make_npu(SIGMOID).model}"
line = "run --board rk3588 --runtime rknnlite --json --model"
main([*line.split(), model], standalone_mode=False)
logging.basicConfig(level="INFO")
logging.warning("intact")
""")
    assert len(json.loads(ran.stdout)[0]["detections"]) == 4
    assert {"Python", "C", "WARNING:root:intact"} <= set(ran.stderr.splitlines())


@each_way
def test_memory_stays_flat_without_the_collectors_help(make_npu, no_collector, way):
    npu = make_npu([cropped(read_recording(SAMPLE), 160)], log=False)
    with Detector(npu.model, "rk3588", **way) as detector:
        tracemalloc.start()
        deque(detector.stream(npu.frame(0) for _ in range(600)), maxlen=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 30e6  # RKNNLite's cycles alone would be 360 MB
