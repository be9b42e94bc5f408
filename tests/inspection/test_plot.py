import cv2
import numpy as np
import pytest

from edgepost import Postprocessor
from edgepost.files import SAMPLE
from edgepost.inspection.canvas import ORANGE, RED
from edgepost.inspection.heat import heat_map
from edgepost.inspection.histograms import chart, histograms
from edgepost.inspection.plot import plot
from edgepost.inspection.predictions import Predictions
from edgepost.layout.options import Options
from edgepost.sinks import drawing
from edgepost.sinks.drawing import _colour
from edgepost.sources.recordings import read_recording
from tests import synthetic
from tests.inspection.exports import BUS, EVERY_KIND, SIZE, collapsed, export, inferred


def predict(layout, outputs):
    return Predictions(layout, outputs, Options())


def count(image, colour):
    return np.count_nonzero((image == np.round(colour)).all(axis=2))


def hottest(predictions, level, size, zoom=0.5):
    """Returns the brightest place of a map over black, in input pixels."""
    backdrop = np.zeros((int(size[0] * zoom), int(size[1] * zoom), 3), np.uint8)
    canvas = heat_map(predictions, level, backdrop, size, backdrop.shape[1])
    grey = cv2.cvtColor(canvas.pixels[-len(backdrop) :], cv2.COLOR_BGR2GRAY)
    return (np.argwhere(grey == grey.max()).mean(axis=0)[::-1] + 0.5) / zoom


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_kind_of_export_is_drawn_with_its_boxes(kind):
    layout, outputs = export(kind)
    image = plot(layout, outputs, None, None, 0.25, 0.45)
    assert image.dtype == np.uint8
    assert 1400 <= image.shape[1] <= 1600
    found = Postprocessor(layout)(outputs)[0]
    best = found.class_id[0] if len(found) else 0
    assert (count(image, _colour(best)) > 100) == bool(len(found))


def test_a_crowd_is_not_hidden_by_its_labels(monkeypatch):
    labels, tag = [], drawing._tag
    monkeypatch.setattr(drawing, "_tag", lambda *x: labels.append(x[0]) or tag(*x))
    plot(*export("yolo26n-obb/obb_test_top"), None, None, 0.25, 0.45)
    assert labels == ["class1 0.69"] * 10


def test_the_picture_is_shown_and_left_as_it_was():
    picture = np.full((720, 1280, 3), (10, 200, 30), np.uint8)
    for letterbox in (read_recording(SAMPLE).letterbox, None):
        image = plot(*export("sample/sample"), letterbox, picture, 0.25, 0.45)
        assert count(image, (10, 200, 30)) > 300_000
    assert (picture == (10, 200, 30)).all()


@pytest.mark.parametrize(
    "kind", ["sample/sample", "v5 stock", "yolov5n-logits-384x640/sample"]
)
def test_the_heat_is_where_the_best_object_is(kind):
    layout, outputs = export(kind)
    box = Postprocessor(layout)(outputs)[0].xyxy[0]
    spot = hottest(predict(layout, outputs), 2, layout.input_size)
    assert np.abs(spot - (box[:2] + box[2:]) / 2).max() <= 32


def test_rows_without_a_grid_are_hot_at_their_centres():
    spot = hottest(predict(*export("plugin")), 0, SIZE)
    tied = BUS[BUS[:, 4] > BUS[0, 4] - 0.01]  # these get the same brightness
    assert np.abs(spot - (tied[:, :2] + tied[:, 2:4]).mean(axis=0) / 2).max() <= 8


def test_a_cell_finer_than_a_pixel_still_shows():
    made = synthetic.planted_export({(0, 1, 13, 7): [0.9] * 8}, size=(256, 256))
    spot = hottest(predict(made.layout(), made.outputs), 0, made.size, 1 / 16)
    assert np.abs(spot - (7.5 * 8, 13.5 * 8)).max() <= 8


def test_the_highest_score_is_that_of_the_top_code():
    layout, outputs = export("yolov8n-seg/bus")
    spec = layout.tensors[1]
    highest = predict(layout, outputs).plan.levels[0].ceiling
    assert highest == pytest.approx((127 - spec.zero_point) * spec.scale)


def test_a_collapse_is_plain_to_see():
    predictions = predict(*collapsed())
    assert predictions.plan.levels[0].ceiling == 0
    (box,), (classes,) = histograms(predictions)
    assert (box.collapsed, classes.collapsed) == (False, True)
    assert len(np.unique(classes.raw)) == 1
    healthy = export("yolov8n-stock-normalized/bus")
    assert count(plot(*healthy, None, None, 0.25, 0.45), RED) == 0
    assert count(plot(*collapsed(), None, None, 0.25, 0.45), RED) > 300


def test_only_the_keypoints_confidences_have_collapsed():
    fields = histograms(predict(*export("yolov8n-pose-collapsed/bus")))
    lost = [x.field for each in fields for x in each if x.collapsed]
    assert lost == ["keypoint confidence"]


@pytest.mark.parametrize(("dtype", "charts"), [("int8", 3), ("float16", 1)])
@pytest.mark.parametrize("order", synthetic.ORDERS)
def test_histograms_hold_the_first_image_and_no_padding(order, dtype, charts):
    batch = 1 if order == "apc" else 2
    made = synthetic.random_export(order=order, dtype=dtype, batch=batch)
    fields = {x[0].field: x for x in histograms(predict(made.layout(), made.outputs))}
    assert len(fields["classes"]) == charts
    shown = np.hstack([x.spec.dequantize(x.raw) for x in fields["classes"]])
    expected = np.hstack([level[0, ..., 5:].ravel() for level in made.real])
    assert np.array_equal(np.sort(shown), np.sort(expected))


def test_saturation_is_marked():
    (healthy, *_), *_ = histograms(predict(*export("yolov8n-seg/bus")))
    clipped = healthy._replace(raw=np.where(healthy.raw > 0, np.int8(127), healthy.raw))
    assert count(chart(healthy, 480).pixels, ORANGE) == 0
    assert count(chart(clipped, 480).pixels[:, -4:], ORANGE) > 100


@pytest.mark.parametrize("junk", [np.nan, np.inf, 3e38, -3e38])
def test_wild_values_leave_the_other_boxes(junk):
    layout, (rows,) = export("end to end")
    rows = rows.copy()
    rows[0, 1, :2] = rows[0, 10:20] = junk
    image = plot(layout, [rows], None, None, 0.25, 0.45)
    assert count(image, _colour(0)) > 100


def test_a_class_without_a_name_is_drawn():
    layout, outputs = inferred(*export("end to end")[1], names=["one", "two"])
    assert count(plot(layout, outputs, None, None, 0.25, 0.45), _colour(2)) > 100
