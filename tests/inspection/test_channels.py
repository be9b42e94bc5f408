import re
from dataclasses import replace

import numpy as np
import pytest

from edgepost import infer_layout
from edgepost.inspection.channels import channel_map
from tests import synthetic, trained
from tests.forms import store
from tests.inspection.exports import EVERY_KIND, SIZE, export


def text_of(kind):
    return unwrapped(export(kind)[0])


def unwrapped(layout):
    return re.sub(r"(?<=[;,])\n +", " ", "\n".join(channel_map(layout)))


def read_as_told(text, stride, tensor, run, output, place):
    """Does what a C decoder would: finds a value from the map's numbers alone."""
    section = text[text.index(f"stride {stride}:") :]
    section = section[section.index(repr(tensor)) :]
    listed = re.search(r"bytes per (.*)", section)[1]
    steps = {k: int(v) for k, v in re.findall(r"(\w+)(?: \(.*\))? (\d+)", listed)}
    first, byte = map(int, re.search(rf"{run} (\d+)\S* @(\d+)", section).groups())
    channel, row, column = place
    if block := re.search(r"block \(of (\d+)\)", listed):
        blocks, channel = divmod(first % int(block[1]) + channel, int(block[1]))
        byte += blocks * steps["block"] - first % int(block[1]) * steps["channel"]
    byte += channel * steps["channel"] + row * steps["row"] + column * steps["column"]
    return np.frombuffer(output.tobytes(), output.dtype, 1, byte)


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_the_map_is_compact_and_names_every_tensor(kind):
    layout, _ = export(kind)
    lines = channel_map(layout)
    assert len(lines) <= 32
    assert all(len(line) <= 100 and line.isascii() for line in lines)
    assert all(repr(spec.name) in "".join(lines) for spec in layout.tensors)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize("order", synthetic.ORDERS)
def test_the_offsets_and_steps_lead_to_the_values(order, dtype):
    made = synthetic.random_export(order=order, dtype=dtype, classes=20)
    text = unwrapped(made.layout())
    for stride, spec, output, real in zip(
        made.strides, made.specs, made.outputs, made.real
    ):
        for anchor, channel in np.ndindex(3, 20):
            run = f"anchor {anchor} is .* classes"
            raw = read_as_told(text, stride, spec.name, run, output, (channel, 1, 2))
            assert spec.dequantize(raw) == real[0, anchor, 1, 2, 5 + channel]


@pytest.mark.parametrize("form", ["rows", "columns"])
def test_levels_are_found_in_a_flat_tensor(form):
    stored = store(trained.heads("yolov8n"), form)
    text = unwrapped(infer_layout(stored.specs, SIZE, stored.outputs))
    for stride, level in zip(trained.STRIDES, stored.levels):
        raw = read_as_told(text, stride, "out0", "bottom", *stored.outputs, (9, 7, 3))
        assert raw == level["box"][0, 9, 7, 3]


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (
            "sample/sample",
            "anchor 1 is 85-169: x, y, w, h 85-88 @544000; objectness 89",
        ),
        ("sample/sample", "classes: no activation owed"),
        ("yolov5n-logits/000000004134", "box: sigmoid still owed"),
        ("yolov8n/bus", "16 bins a side; softmax still owed"),
        ("yolov8n/bus", "not read: 'output2' (score sum), 'output5' (score sum)"),
        ("yolov8n-seg/bus", "prototypes: 80 rows of 80 cells"),
        ("yolov8n-pose/bus", "keypoints 0-50 @2048"),
        ("yolo26n-obb/obb_test_top", "radians = (angle - 0.25) * pi"),
        ("yolov8n-stock-normalized/bus", "bytes per channel 8400, row 1\n"),
        ("yolov8n-stock-normalized/bus", "stride 16 from row 6400 (40x40)"),
        ("v5 stock", "not read: 'out1', 'out2', 'out3'"),
        ("end to end", "x1, y1, x2, y2 0-3 @0; score 4 @16; class id 5 @20"),
    ],
)
def test_what_the_map_says(kind, said):
    assert said in text_of(kind)


def test_long_names_are_wrapped():
    layout, _ = export("yolov8n/bus")
    tensors = tuple(replace(spec, name="x" * 150) for spec in layout.tensors)
    assert max(map(len, channel_map(replace(layout, tensors=tensors)))) <= 100
