"""The test of anchors, on real frames whose true anchors are known."""

from itertools import islice

import numpy as np
import pytest

from edgepost import Postprocessor, infer_layout
from edgepost.findings.anchors import AnchorTest
from edgepost.findings.confident import ConfidentCells
from edgepost.sources.recordings import read_recording
from tests import recorded, scenes
from tests.scenes import CUSTOM, V5, V7


def layout_of(frame, **hints):
    return infer_layout(frame.specs, frame.letterbox.input_size, **hints)


def verdicts(frames, labels=lambda frame: None, **hints):
    """Returns the test, and its verdict after each frame."""
    frames = list(frames)
    layout = layout_of(frames[0], **hints)
    test, confident, history = AnchorTest(layout), ConfidentCells(), []
    for frame in frames:
        box = frame.letterbox
        cells = confident(layout, frame.outputs, box.input_size, 0)
        test.add(*cells, box, labels(frame))
        history.append(test.verdict)
    return test, history


@pytest.mark.parametrize("seed", range(4))
def test_true_anchors_are_confirmed_and_never_contradicted(seed):
    frames = list(scenes.recordings())
    np.random.default_rng(seed).shuffle(frames)
    test, history = verdicts(frames)
    assert "wrong" not in history
    assert history[-1] == "right"
    assert test.finding() is None
    assert not test.best_layout().anchors_assumed


@pytest.mark.parametrize("path", recorded.YOLOV5, ids=recorded.label)
def test_no_recording_contradicts_its_anchors(path):
    assert verdicts([read_recording(path)])[1] != ["wrong"]


def test_one_crowded_frame_shows_wrong_ratios():
    frame = read_recording(recorded.named("yolov5n-logits"))
    test, history = verdicts([frame], anchors=CUSTOM)
    assert history == ["wrong"]
    assert "pairs of boxes" in test.finding().message


def test_pooled_frames_show_one_anchor_that_is_a_quarter_off():
    anchors = V5.copy()
    anchors[1, 1, 0] *= 1.25
    test, history = verdicts(scenes.recordings(anchors))
    assert history[-1] == "wrong"
    assert "two anchors" in test.finding().message


def test_the_fit_recovers_anchors_within_its_stated_error():
    test, _ = verdicts(scenes.recordings(CUSTOM))
    off = np.abs(np.log(test.fit.fitted / CUSTOM.reshape(-1, 2)))
    assert (off < 3 * test.fit.errors).all()
    assert test.fit.errors.max() < 0.04
    fitted = [level.anchors for level in test.best_layout().levels]
    np.testing.assert_allclose(fitted, CUSTOM, rtol=0.08)


@pytest.mark.parametrize(
    ("truth", "assumed", "fits"), [(V7, "yolov5", "yolov7"), (V5, "yolov7", "yolov5")]
)
def test_the_edges_tell_yolov7_from_yolov5(truth, assumed, fits):
    test, history = verdicts(scenes.recordings(truth), family=assumed)
    assert not test.fit.ratios_wrong
    assert "right" not in history
    assert history.index("wrong") < 24
    assert f"Those of {fits} fit" in test.finding().fix
    assert np.array_equal([lv.anchors for lv in test.best_layout().levels], truth)


@pytest.mark.parametrize("stretch", [(1.3, 1), (1, 0.7), (1, 1.25)])
def test_a_factor_on_one_axis_is_found(stretch):
    test, history = verdicts(scenes.recordings(V5 * stretch))
    assert "right" not in history
    assert [factor.wrong for factor in test.fit.factors] == [s != 1 for s in stretch]
    found = np.exp([factor.value for factor in test.fit.factors])
    np.testing.assert_allclose(found, stretch, rtol=0.05)


@pytest.mark.parametrize("margin", [12, 24, 48])
def test_black_bars_are_not_taken_for_a_factor(margin):
    assert "wrong" not in verdicts(scenes.recordings(margin=margin))[1]


def test_labels_give_the_factor_where_no_box_touches_an_edge():
    """The labels are the model's own boxes under its true anchors."""

    def labels(frame):
        post = Postprocessor(layout_of(frame, anchors=V7))
        (found,) = post(frame.outputs, letterboxes=[frame.letterbox])
        corners = found.xyxy.reshape(-1, 2, 2) / frame.letterbox.picture_size[::-1]
        return np.column_stack([found.class_id, corners.mean(1), np.ptp(corners, 1)])

    frames = list(islice(scenes.recordings(V7, margin=60), 6))
    assert verdicts(frames)[1][-1] is None
    test, history = verdicts(frames, labels)
    assert history[-1] == "wrong"
    assert "labelled objects show that the widths" in test.finding().message


def test_a_scene_that_stands_still_counts_once():
    frame = next(scenes.recordings(V7))
    once, again = verdicts([frame])[0], verdicts([frame] * 20)[0]
    assert (again.objects, again.verdict) == (once.objects, None)
    assert again.finding().code == "anchors-unsettled"


def test_noise_is_not_blamed_on_the_anchors():
    frames, noise = list(islice(scenes.recordings(), 12)), np.random.default_rng(0)
    for head in (head for frame in frames for head in frame.outputs):
        sizes = head.reshape(3, 85, -1)[:, 2:4]
        sizes[:] = noise.integers(30, 90, sizes.shape)
    test, history = verdicts(frames)
    assert history[-1] is None
    assert "no others would agree better" in test.finding().message


def test_stated_anchors_that_are_refuted_are_no_longer_trusted():
    frame = read_recording(recorded.named("yolov5n-logits"))
    assert verdicts([frame], anchors=CUSTOM)[0].best_layout().anchors_assumed
