import gc
import json
import sys

import numpy as np
import pytest

from edgepost.errors import BackendError
from edgepost.tracking import Tracker
from tests.recorded import assert_same
from tests.viewing.results import TASKS, Camera, replayed, result, save_video


@pytest.fixture
def tracker():
    pytest.importorskip("trackers")
    return Tracker(0.25)


def box(left, score=0.9, class_id=0):
    return left, 100, left + 40, 180, score, class_id


def ids(tracker, rows, *where, **details):
    found = tracker.follow(result(rows, *where, **details)).detections
    assert found.tracker_id.dtype == np.int64
    return found.tracker_id.tolist()


def sequence(tracker, frames, stream=None):
    return [ids(tracker, rows, stream, frame) for frame, rows in enumerate(frames)]


@pytest.mark.parametrize("options", [{}, {"max_det": 2}, {"multi_label": True}])
@pytest.mark.parametrize("task", [*TASKS, "yolo26n", "yolov5n-logits"])
def test_the_detections_are_those_of_a_run_without_tracking(tracker, task, options):
    scores = replayed(task).detections.confidence
    for conf in (0.25, float(scores[-1]), 1):  # the second is a tie with a score
        tracker = Tracker(conf)
        assert tracker.detector_conf < conf
        expected = replayed(task, conf, **options).detections
        for frame in range(2):
            more = replayed(task, tracker.detector_conf, frame, **options)
            found = tracker.follow(more).detections
            assert_same(found, expected)
        assert sorted(found.tracker_id) == list(range(len(expected)))


def test_ids_stay_with_objects_that_cross_and_change_rank(tracker):
    seen = []
    for frame in range(40):
        rows = [box(5 * frame), box(205 - 5 * frame)]
        step = -1 if frame % 3 else 1
        seen.append(ids(tracker, rows[::step], None, frame)[::step])
    assert seen == [[-1, -1]] + [[0, 1]] * 39


@pytest.mark.parametrize("conf", [0, 0.01, 0.25, 0.9])
def test_the_least_score_gets_an_id(tracker, conf):
    least = np.nextafter(np.float32(conf), np.float32(1))
    assert sequence(Tracker(conf), [[box(0, least)]] * 2) == [[-1], [0]]


def test_hidden_boxes_keep_a_track_and_start_none(tracker):
    scores = [0.9] * 2 + [0.15] * 60 + [0.9]
    frames = [[box(5 * at, score), box(600, 0.15)] for at, score in enumerate(scores)]
    frames.append([box(315), box(600)])
    assert sequence(tracker, frames) == [[-1], [0], *[[]] * 60, [0], [0, -1]]


@pytest.mark.parametrize(("person", "car"), [(0, 2), (998, 999)])
def test_a_car_does_not_inherit_a_persons_id(tracker, person, car):
    frames = [[box(0, 0.9, each)] for each in (person, person, car, car, person)]
    assert sequence(tracker, frames) == [[-1], [0], [-1], [1], [0]]


def test_a_box_without_area_gets_no_id(tracker):
    assert sequence(tracker, [[(5, 5, 5, 5, 0.9, 0), box(0)]] * 3)[-1] == [-1, 0]


def test_streams_do_not_affect_each_other(tracker):
    busy, calm, file = Camera(), Camera(), Camera(local=True)
    for frame in range(3):
        crowd = ids(tracker, [box(300), box(0)], busy, frame, topic=f"site/{frame}")
        alone = [ids(tracker, [box(0)], each, frame) for each in (calm, file, None)]
    assert (crowd, alone) == ([0, 1], [[0]] * 3)


def test_pictures_start_anew_when_their_number_falls(tracker):
    seen = [ids(tracker, [box(0)], None, frame) for frame in (0, 1, 3, 0, 0, 1)]
    assert seen == [[-1], [0], [0], [-1], [0], [0]]


@pytest.mark.parametrize(
    ("rate", "frames"), [(None, 30), (10, 10), (60, 60), (0.1, 4), (90000, 30)]
)
def test_a_lost_track_waits_a_second(tracker, rate, frames):
    for missed, expected in ((frames - 2, [0]), (frames + 2, [-1])):
        scene = [[box(0)]] * 2 + [[]] * missed + [[box(0)]]
        assert sequence(tracker, scene, Camera(rate=rate))[-1] == expected


def test_objects_move_on_during_dropped_frames(tracker):
    camera, dropped = Camera(rate=30), 0
    for frame, more in enumerate([0] * 10 + [5, 0, 6, 1]):
        dropped += more
        seen = ids(
            tracker, [box(10 * (frame + dropped))], camera, frame, dropped=dropped
        )
        assert seen == [0 if frame else -1]


def test_a_slow_model_still_gets_ids(tracker):
    camera = Camera(rate=30)
    seen = [
        ids(tracker, [box(0)], camera, frame, dropped=89 * frame, timestamp=3 * frame)
        for frame in range(4)
    ]
    assert seen == [[-1], [0], [0], [0]]


def test_an_outage_ends_tracks_and_a_clock_set_back_does_not(tracker):
    camera = Camera(rate=30)
    seen = [
        ids(tracker, [box(0)], camera, frame, timestamp=timestamp)
        for frame, timestamp in enumerate([100, 100.03, 100.03, 160, 160.03, 50, 50.03])
    ]
    assert seen == [[-1], [0], [0], [-1], [1], [1], [1]]


def test_nothing_is_kept_of_ended_tracks_and_videos(tracker):
    camera = Camera()

    def objects_after(frames):
        for frame in frames:
            rows = [box(50 * (frame // 3 % 100))]
            ids(tracker, rows, camera, frame)
            ids(tracker, rows, Camera(local=True))
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(range(300))
    assert objects_after(range(300, 900)) < before + 100


@pytest.mark.parametrize(
    ("version", "advice"), [((3, 8), "needs Python 3.10"), ((3, 10), "track extra")]
)
def test_without_the_library_the_error_says_what_to_do(monkeypatch, version, advice):
    monkeypatch.setitem(sys.modules, "trackers", None)
    monkeypatch.setattr(sys, "version_info", version)
    with pytest.raises(BackendError, match=advice):
        Tracker(0.25)


def test_the_command_tracks_each_video_alone(tracker, edgepost):
    for name in ("one.avi", "two.avi"):
        save_video(name, 8)
    line = "run one.avi two.avi --model toy.onnx --imgsz 256x320 --json"
    plain, tracked = (json.loads(edgepost(x).out) for x in (line, f"{line} --track"))
    seen = [
        {each["name"]: each.pop("tracker_id") for each in frame["detections"]}
        for frame in tracked
    ]
    assert sorted(seen[1].values()) == [0, 1]
    assert seen == [{"red": None, "blue": None}, *[seen[1]] * 7] * 2
    assert [x["detections"] for x in tracked] == [x["detections"] for x in plain]
