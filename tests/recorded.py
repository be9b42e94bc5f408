"""The committed recordings of real models."""

import json
from pathlib import Path

from edgepost import infer_layout
from edgepost.files import SAMPLE
from edgepost.sources.recordings import read_recording

DATA = Path(__file__).parent / "data"
YOLOV5 = [SAMPLE, *sorted(DATA.glob("recordings/yolov5*/*.npz"))]
OTHER_FAMILIES = sorted(set(DATA.glob("recordings/*/*.npz")) - set(YOLOV5))


def label(path):
    return f"{path.parent.name}/{path.stem}"


def description(path):
    return json.loads(path.with_suffix(".json").read_text())


def load(path=SAMPLE):
    """Returns a recording's inferred layout and its outputs."""
    recording = read_recording(path)
    size = recording.letterbox.input_size
    return infer_layout(recording.specs, size, recording.outputs), recording.outputs
