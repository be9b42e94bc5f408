import json
import shutil
from pathlib import Path

from tests.cli.test_run import TOY


def detections(result):
    return [json.loads(line)["detections"] for line in result.out.splitlines()]


def test_a_replay_equals_the_live_run_without_model_or_pictures(edgepost):
    options = f"pictures {TOY} --anchors '{[[40, 24] * 3] * 3}'"
    live = detections(edgepost(f"run {options} --jsonl -"))
    edgepost(f"record {options}")
    shutil.rmtree("pictures")
    Path("toy.onnx").unlink()
    assert detections(edgepost("run recordings --jsonl -")) == live
    assert [frame[0]["name"] for frame in live] == ["red", "blue"]


def test_anchors_can_be_corrected_at_replay(edgepost):
    edgepost(f"record pictures/a.png {TOY}")
    result = edgepost(f"run recordings/a.json --anchors '{[[32] * 6] * 3}' --jsonl -")
    ((found,),) = detections(result)
    assert (found["xyxy"], found["name"]) == ([192, 128, 256, 192], "red")


def test_no_recording_is_lost(edgepost):
    shutil.copy("pictures/b.png", "pictures/a.jpg")
    edgepost(f"record pictures {TOY} --out takes")
    assert sorted(path.stem for path in Path("takes").glob("*.npz")) == [
        "a",
        "a-2",
        "b",
    ]
    assert "--overwrite" in edgepost(f"record pictures {TOY} --out takes", status=1).err
    edgepost(f"record pictures {TOY} --out takes --overwrite")


def test_overwrite_spares_files_that_are_not_recordings(edgepost):
    Path("pictures/b.json").write_text("annotations")
    result = edgepost(f"record pictures {TOY} --out pictures --overwrite", status=1)
    assert "b.json is in the way" in result.err
    assert Path("pictures/b.json").read_text() == "annotations"


def test_an_interrupted_recording_leaves_the_old_one_whole(edgepost, monkeypatch):
    edgepost("record pictures --model toy.onnx --out takes")
    before = {path: path.read_bytes() for path in Path("takes").iterdir()}

    def interrupted(path, **tensors):
        path.write_bytes(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr("numpy.savez_compressed", interrupted)
    edgepost("record pictures --model toy.onnx --out takes --overwrite", 130)
    assert {path: path.read_bytes() for path in Path("takes").iterdir()} == before
