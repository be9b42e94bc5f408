"""Results to publish, without a model."""

from types import SimpleNamespace

import numpy as np

from edgepost.detections import Detections
from edgepost.sinks.base import Result
from edgepost.sources.base import Origin

CAMERA = SimpleNamespace(drops=True)


def result_of(origin):
    box, score = np.float32([[1, 2, 3, 4]]), np.float32([0.5])
    found = Detections(box, score, np.int32([0]))
    return Result(origin, (48, 64), found, SimpleNamespace(names=["red"]), {}, None)


def result(frame=0, stream=None, **origin):
    return result_of(Origin("somewhere", frame, stream, **origin))
