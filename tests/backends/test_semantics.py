"""Each rule of the result semantics, on cells planted to show it."""

import pytest

from edgepost import Postprocessor
from tests.synthetic import planted_export

SQUARES = [[(32, 32)] * 3] * 3


@pytest.fixture
def detect(backend):
    def detect(cells, anchors=SQUARES, **options):
        export = planted_export(cells, anchors=anchors)
        return Postprocessor(export.layout(), backend, **options)(export.outputs)[0]

    return detect


def cell(objectness, classes=(1, 0, 0), size=0.5):
    return [0.5, 0.5, size, size, objectness, *classes]


def test_box_follows_grid_and_anchor_and_is_not_clipped(detect):
    found = detect({(1, 2, 0, 3): [0.75, 0.25, 1, 0.5, 0.5, 0, 0.75, 0]})
    assert found.xyxy.tolist() == [[0, -16, 128, 16]]
    assert (found.confidence.tolist(), found.class_id.tolist()) == ([0.375], [1])


def test_ties_go_to_the_earlier_cell_and_the_lower_class(detect):
    places = [(0, 0, 1, 7), (0, 0, 2, 0), (0, 1, 0, 0), (1, 0, 0, 0)]
    found = detect(dict.fromkeys(reversed(places), cell(1, (0, 0.5, 0.5))), iou=1)
    assert (found.xyxy[:, :2] + 16).tolist() == [[60, 12], [4, 20], [4, 4], [8, 8]]
    assert found.class_id.tolist() == [1] * 4


@pytest.mark.parametrize(("nms", "scores"), [("exact", [1, 0.5]), ("fast", [1])])
def test_only_fast_nms_lets_a_suppressed_box_suppress(detect, nms, scores):
    chain = {(0, 0, 0, column): cell(1 - column / 4) for column in range(3)}
    assert detect(chain, nms=nms).confidence.tolist() == scores


@pytest.mark.parametrize("nms", ["exact", "fast"])
@pytest.mark.parametrize("width", [4, 10, 12, 16, 18, 24, 28, 36])
def test_an_overlap_of_just_iou_does_not_suppress(detect, nms, width):
    anchors = [[(40, 40), (width, 40), (1, 1)]] * 3
    nested = {(0, 0, 3, 3): cell(1), (0, 1, 3, 3): cell(0.5)}
    assert len(detect(nested, anchors, iou=width / 40, nms=nms)) == 2
    assert len(detect(nested, anchors, iou=width / 40 - 1e-5, nms=nms)) == 1


@pytest.mark.parametrize(("agnostic", "count"), [(False, 2), (True, 1)])
def test_classes_suppress_each_other_only_if_agnostic(detect, agnostic, count):
    cells = {(0, 0, 0, 0): cell(1), (0, 1, 0, 0): cell(0.5, (0, 1, 0))}
    assert len(detect(cells, agnostic=agnostic)) == count


def test_classes_filters_after_the_best_class_is_chosen(detect):
    cells = {(0, 0, 0, 0): cell(1, (0.9, 0.8, 0))}
    assert len(detect(cells, classes=[1])) == 0
    assert len(detect(cells, classes=[])) == 0
    assert detect(cells, classes="class1", multi_label=True).class_id.tolist() == [1]


@pytest.mark.parametrize("nms", ["exact", "fast"])
def test_boxes_without_area_overlap_nothing(detect, nms):
    cells = {(0, anchor, 2, 2): cell(1, size=0) for anchor in range(2)}
    assert len(detect({**cells, (0, 2, 2, 2): cell(0.5)}, iou=0, nms=nms)) == 3


@pytest.mark.parametrize(
    ("size", "iou", "kept"), [(0.5, 0.45, 2), (0.5, 0.45 - 1e-5, 1), (0, 0, 2)]
)
@pytest.mark.parametrize("between", [500, 1300], ids=["a crowd", "a long way"])
def test_the_same_holds_far_apart_in_rank(backend, size, iou, kept, between):
    specks = [(0, 2, 8 + index // 40, index % 40) for index in range(between)]
    cells = {(0, 0, 3, 3): cell(1, size=size), (0, 1, 3, 3): cell(0.5, size=size)}
    cells.update(dict.fromkeys(specks, cell(0.75)))
    export = planted_export(
        cells, (352, 320), anchors=[[(40, 40), (18, 40), (1, 1)]] * 3
    )
    post = Postprocessor(export.layout(), backend, iou=iou, max_det=2000)
    assert len(post(export.outputs)[0]) == between + kept
