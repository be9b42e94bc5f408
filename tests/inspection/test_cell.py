import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from edgepost import Letterbox, Postprocessor
from edgepost.errors import OptionError
from edgepost.inspection.cell import best_cell, follow_cell
from tests import synthetic
from tests.inspection.exports import BUS, EVERY_KIND, SIZE, collapsed, export, inferred

WITH_OBJECTS = [kind for kind in EVERY_KIND if "blank" not in kind]


def follow(kind, cell=None, conf=0.25, letterbox=None):
    layout, outputs = export(kind)
    cell = cell or best_cell(layout, outputs)
    return follow_cell(layout, outputs, letterbox, cell, conf)


def table(lines):
    return [re.split(r"  +", line) for line in lines[2 : lines.index("")]]


def numbers(lines, start):
    line = next(line for line in lines if line.startswith(start))
    return [float(x) for x in re.findall(r"-?\d+\.\d+", line.split(":")[1])]


@pytest.mark.parametrize("kind", WITH_OBJECTS)
def test_the_bytes_at_the_offsets_are_the_codes(kind):
    layout, outputs = export(kind)
    tensors = {spec.name: (spec, x) for spec, x in zip(layout.tensors, outputs)}
    rows = table(follow(kind))
    assert len(rows) >= 6
    for _, name, _, byte, code, real, _ in rows:
        spec, output = tensors[name]
        raw = np.frombuffer(output.tobytes(), output.dtype, 1, int(byte))
        bits = raw.view(f"u{raw.itemsize}") if "float" in spec.dtype else raw
        assert int(code, 0) == bits[0]
        assert float(real) == pytest.approx(spec.dequantize(raw)[0], rel=1e-4)


@pytest.mark.parametrize("order", synthetic.ORDERS)
def test_a_cell_shows_its_own_values(order):
    made = synthetic.random_export(order=order, logits=True)
    lines = follow_cell(made.layout(), made.outputs, None, (1, 2, 3, 5), 0.25)
    logits = made.real[1][0, 2, 3, 5]
    logits = np.array([*logits[:5], *sorted(logits[5:], reverse=True)])
    shown = np.array([row[-2:] for row in table(lines)], float)
    assert_allclose(shown.T, [logits, 1 / (1 + np.exp(-logits))], rtol=1e-4)


@pytest.mark.parametrize("kind", WITH_OBJECTS)
def test_the_best_cell_leads_to_the_best_detection(kind):
    layout, outputs = export(kind)
    letterbox = Letterbox.fit((1080, 810), layout.input_size or SIZE)
    found = Postprocessor(layout)(outputs)[0]
    lines = follow(kind, letterbox=letterbox)
    for space, boxes in [("input", found), ("picture", letterbox.restore(found))]:
        assert_allclose(
            numbers(lines, f"Box in {space}")[-4:], boxes.xyxy[0], atol=0.01
        )
    name = layout.names[found.class_id[0]]
    assert f"{found.confidence[0]:.5g} for {name}, which passes" in lines[-1]
    if found.keypoints is not None:
        shown = numbers(lines, f"  {found.keypoints.shape[1]} keypoints")
        assert_allclose(shown, found.keypoints[0, :3].ravel(), atol=0.051)


@pytest.mark.parametrize(
    "kind",
    [
        "sample/sample",
        "yolov8n/bus",
        "yolo26n/bus",
        "yolo26n-obb/obb_test_top",
        "yolox-nano-int8/000000000139",
        "yolov8n-stock-normalized/bus",
        "anchored nhwc float16",
        "raw angles",
    ],
)
def test_the_formulas_give_the_numbers_beside_them(kind):
    worked = re.findall(r"^[\w ]{8} = (.*) = (.*)$", "\n".join(follow(kind)), re.M)
    assert len(worked) == 4
    for formula, result in worked:
        value = eval(formula.replace("^", "**"), {"exp": math.exp})
        assert value == pytest.approx(float(result), abs=0.05)


def test_decoded_rows_are_addressed_as_the_heads_they_came_from():
    cell = best_cell(*export("sample/sample"))
    assert best_cell(*export("v5 stock")) == cell == (2, 2, 10, 4)
    raw, decoded = (follow(x, (1, 1, 20, 7)) for x in ("sample/sample", "v5 stock"))
    assert raw[-2:] == decoded[-2:]
    assert "does not pass conf 0.25" in raw[-1]


def test_ranked_rows_are_no_pyramid_even_if_their_number_fits():
    layout, outputs = inferred(*export("end to end")[1], size=(192, 320))
    lines = follow_cell(layout, outputs, None, (0, 0, 0, 299), 0.25)
    assert lines[0] == "Cell 0,0,0,299: decoded row 299"


def test_rows_past_the_count_have_no_box():
    assert_allclose(
        numbers(follow("plugin", (0, 0, 0, 4)), "Box"), BUS[4, :4], atol=0.01
    )
    assert follow("plugin", (0, 0, 0, 5))[-1].startswith("No box")


def test_a_value_that_is_not_finite_is_shown_and_has_no_box():
    made = synthetic.planted_export({(0, 1, 2, 3): [np.nan, *[0.9] * 7]})
    layout = made.layout()
    lines = follow_cell(layout, made.outputs, None, (0, 1, 2, 3), 0.25)
    assert table(lines)[0][-1] == "nan"
    assert lines[-1].startswith("No box")
    assert best_cell(layout, made.outputs) is None


def test_collapsed_scores_have_no_best_cell():
    layout, outputs = collapsed()
    assert best_cell(layout, outputs) is None
    lines = follow_cell(layout, outputs, None, (2, 0, 10, 10), 0.25)
    assert lines[-1] == "Score: 0 for person, which does not pass conf 0.25"


@pytest.mark.parametrize(
    "cell", [(3, 0, 0, 0), (-1, 0, 0, 0), (0, 3, 0, 0), (2, 0, 12, 0), (0, 0, 0, -1)]
)
def test_a_cell_out_of_range_is_refused_with_the_ranges(cell):
    ranges = "0,0-2,0-47,0-79 or 1,0-2,0-23,0-39 or 2,0-2,0-11,0-19"
    with pytest.raises(OptionError, match=ranges):
        follow("yolov5n-logits-384x640/sample", cell)
