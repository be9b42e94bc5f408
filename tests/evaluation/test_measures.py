"""Real recordings, scored against their own jittered detections."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgepost.coco import result_rows
from edgepost.detections import Detections, rotated_corners
from edgepost.evaluation.dataset import Dataset, Picture, Truth
from edgepost.layout.hints import Hints
from edgepost.layout.options import Options
from edgepost.replay import Replayer
from edgepost.sources.listing import list_recordings
from tests import recorded
from tests.evaluation.sets import write

RECORDINGS = recorded.DATA / "recordings"


def replayed(name, **options):
    replayer = Replayer("numpy", 0, Hints(), Options(**options), False)
    return [*replayer.replay(list_recordings([RECORDINGS / name]))]


def annotations(results, random):
    truths = []
    for image_id, result in enumerate(results):
        found = result.detections
        rows = result_rows(found, image_id, range(len(result.layout.names)))
        masks = (
            found.mask_logits.polygons() if found.mask_logits else [None] * len(rows)
        )
        for row, polygons in zip(rows, masks):
            row["bbox"] = (row["bbox"] * random.normal(1, 0.02, 4)).tolist()
            row.update(id=len(truths) + 1, area=row["bbox"][2] * row["bbox"][3] / 2)
            row["iscrowd"] = int(len(truths) % 7 == 3)
            if polygons:
                row["segmentation"] = [(max(polygons, key=len) + 2.0).ravel().tolist()]
            if "keypoints" in row:
                points = np.reshape(row["keypoints"], (-1, 3))
                points[:, :2] += random.normal(0, 7, (17, 2))
                points[:, 2] = 2 * (points[:, 2] > 0.5)
                row["keypoints"] = points.ravel().tolist()
                row["num_keypoints"] = int(points[:, 2].sum() / 2)
            truths.append(row)
    return {
        "info": {},
        "images": [
            {"id": i, "file_name": f"{Path(each.origin.name).stem}.jpg"}
            for i, each in enumerate(results)
        ],
        "annotations": truths,
        "categories": [
            {"id": i, "name": name} for i, name in enumerate(results[0].layout.names)
        ],
    }


@pytest.mark.parametrize(
    ("name", "measure", "iou_type"),
    [
        ("yolov5n-sigmoid", None, "bbox"),
        ("yolov8n-seg", "masks", "segm"),
        ("yolov8n-pose", "keypoints", "keypoints"),
    ],
)
def test_the_figures_are_those_of_pycocotools(scored, name, measure, iou_type):
    coco = pytest.importorskip("pycocotools.coco")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")
    results = replayed(name, conf=0.001, iou=0.7, multi_label=True)
    data = annotations(replayed(name, conf=0.05), np.random.default_rng(0))
    rows = []
    for image, result in zip(data["images"], results):
        image["height"], image["width"] = result.size
        rows += result_rows(result.detections, image["id"], range(80))
    file = write("truth.json", json.dumps(data))
    report = scored("--conf 0.001", file, RECORDINGS / name)
    report = report[measure] if measure else report

    truth = coco.COCO(str(file))
    evaluator = cocoeval.COCOeval(truth, truth.loadRes(rows), iou_type)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    assert 0.1 < report["map50_95"] < 0.99
    assert [report["map50_95"], report["map50"]] == pytest.approx(
        evaluator.stats[:2], abs=1e-6
    )


def yolo_set(name, describe, keys=""):
    """Labels a recording's picture with `describe(detections)`, in pixels."""
    (result,) = replayed(name, conf=0.5)
    lines = [
        " ".join(map(str, [class_id, *(points / result.size[::-1]).ravel()]))
        for class_id, points in zip(
            result.detections.class_id, describe(result.detections)
        )
    ]
    shutil.rmtree("set")
    write(f"set/labels/{Path(result.origin.name).stem}.txt", "\n".join(lines))
    return write(
        "set/data.yaml", f"val: images\nnc: {len(result.layout.names)}\n{keys}"
    )


def centre_and_size(found):
    low, high = found.xyxy[:, None, :2], found.xyxy[:, None, 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=1)


def test_masks_from_yolo_polygons(scored):
    def outlines(found):
        return [max(each, key=cv2.contourArea) for each in found.mask_logits.polygons()]

    data = yolo_set("yolov8n-seg", outlines)
    assert scored("", data, RECORDINGS / "yolov8n-seg")["masks"]["map50"] == 1


def test_keypoints_from_yolo_rows(scored):
    def points(found):
        return np.concatenate(
            [centre_and_size(found), found.keypoints[..., :2]], axis=1
        )

    data = yolo_set("yolov8n-pose", points, "kpt_shape: [17, 2]")
    report = scored("", data, RECORDINGS / "yolov8n-pose")
    assert (report["map50"], report["keypoints"]["map50_95"]) == (1, 1)


@pytest.mark.parametrize(
    ("name", "describe", "note"),
    [
        ("yolov8n-seg", centre_and_size, "Only boxes were scored"),
        ("yolov8n-pose", centre_and_size, "Only boxes were scored"),
        ("yolo26n-obb", lambda found: rotated_corners(found.xywhr), "not their angles"),
    ],
)
def test_what_is_not_scored_is_said(scored, name, describe, note):
    report = scored("", yolo_set(name, describe), RECORDINGS / name)
    assert report["map50"] == 1
    assert not {"masks", "keypoints"} & set(report)
    assert note in report["notes"][-1]


@pytest.mark.parametrize(("limit", "precision"), [(300, 1), (100, 67 / 101)])
def test_a_crowded_picture_counts_up_to_the_limit(limit, precision):
    pytest.importorskip("faster_coco_eval")
    from edgepost.evaluation.measures import Boxes
    from edgepost.evaluation.tally import Tally

    truths = [Truth(0, (10 * index, 0, 8, 8)) for index in range(150)]
    dataset = Dataset(Path("data"), [Picture(Path("a.jpg"), truths)], ("can",))
    assert Boxes().is_crowded(dataset)
    corners = np.float32([(x, 0, x + 8, 8) for x in range(0, 1500, 10)])
    tally = Tally(Boxes(), dataset, {0: 0}, limit)
    tally.add(0, (8, 1500), Detections(corners, np.ones(150), np.zeros(150, int)))
    assert dict(tally.scores()) == {0: pytest.approx((precision, precision))}
