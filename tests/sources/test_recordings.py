import json
import shutil

import numpy as np
import pytest

from edgepost import EdgepostError, Letterbox, Postprocessor
from edgepost.files import SAMPLE
from edgepost.sources.recordings import Recording, read_recording, write_recording
from tests import recorded
from tests.oracle import assert_matches
from tests.synthetic import random_export


@pytest.fixture
def copy(tmp_path):
    shutil.copy(SAMPLE.with_suffix(".json"), tmp_path)
    shutil.copy(SAMPLE, tmp_path)
    return tmp_path / SAMPLE.name


def test_round_trip_of_packed_tensors(tmp_path):
    export = random_export(order="nc1hwc2")
    letterbox = Letterbox.fit((50, 70), export.size)
    written = Recording(tuple(export.specs), export.outputs, letterbox, export.layout())
    write_recording(written, tmp_path / "take.2.npz")
    read = read_recording(tmp_path / "take.2.json")
    assert (read.specs, read.letterbox, read.layout) == (
        written.specs,
        letterbox,
        written.layout,
    )
    assert_matches(Postprocessor(read.layout)(read.outputs)[0], export.expected())


def test_version_1_opens_whole():
    recording = read_recording(recorded.DATA / "version1" / "square.npz")
    post = Postprocessor(recording.layout)
    (found,) = post(recording.outputs, letterboxes=[recording.letterbox])
    assert (recording.model, recording.picture) == ("toy.onnx", "square.png")
    assert recording.layout.names == ("red", "blue")
    assert found.xyxy.tolist() == [[192, 128, 256, 192]]


@pytest.mark.parametrize("suffix", [".npz", ".json"])
@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_truncated(copy, suffix, share):
    path = copy.with_suffix(suffix)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(EdgepostError, match="record it again"):
        read_recording(copy)


@pytest.mark.parametrize("place", [50, 200, 300_000])
def test_a_flipped_byte(copy, place):
    data = bytearray(copy.read_bytes())
    data[place + 20] ^= 0x10
    copy.write_bytes(data)
    with pytest.raises(EdgepostError, match="damaged"):
        read_recording(copy)


def test_no_pickle_is_loaded(copy, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.savez(copy, **{f"out{index}": np.array([Trap()]) for index in range(3)})
    with pytest.raises(EdgepostError, match="not a recording"):
        read_recording(copy)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade edgepost"),
        ({"outputs": None}, "does not describe a recording"),
        ({"outputs": [{"key": "out0"}]}, "no 'name' key"),
        ({"image_hw": [0, 5]}, "height of image_hw"),
        ({"letterbox": {"gain": 0, "pad_left": 0, "pad_top": 0}}, "its letterbox"),
        ({"layout": []}, "not a layout"),
    ],
)
def test_bad_descriptions(copy, change, message):
    copy.with_suffix(".json").write_text(
        json.dumps({**recorded.description(copy), **change})
    )
    with pytest.raises(EdgepostError, match=message):
        read_recording(copy)
