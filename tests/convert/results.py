"""What the tests of each target ask of a converted model."""

from pathlib import Path

import numpy as np

from edgepost import Detector
from edgepost.comparison import long_sides, recurs
from tests import toy_model

PICTURE = toy_model.picture(squares=[(64, 96, "red"), (160, 256, "blue")])


def detect(model, board="cpu", picture=PICTURE, **options):
    """Returns the layout that `run` would find, and the detections."""
    with Detector(model, board, **options) as detector:
        return detector.layout, detector(picture)


def assert_near(found, expected):
    assert sorted(found.class_id) == sorted(expected.class_id) == [0, 1]
    assert recurs(expected, found, long_sides(expected) / 10, 0.05).all()


def highest(spec):
    return float(spec.dequantize(np.array(127)))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
