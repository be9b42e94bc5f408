"""Files that the real converter built, and the stand-in's."""

import tracemalloc

import pytest

from edgepost import EdgepostError
from edgepost.files import SAMPLE
from edgepost.runtimes.rknn.file import RknnFile, RknnInput
from edgepost.sources.recordings import read_recording
from tests.recorded import DATA
from tests.standins.rknn.model_file import model_file
from tests.standins.rknn.tensors import Graph

HEADS = ["output0", "output1", "output2"]
SQUARE = ((64, 64),)


def read(name, toolkit="2.5.0"):
    return RknnFile.read(DATA / "rknn" / f"{name}_{toolkit}.rknn")


def saved(tmp_path, data):
    (tmp_path / "x.rknn").write_bytes(data)
    return RknnFile.read(tmp_path / "x.rknn")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("heads", (SQUARE, (0, 0, 0), (255, 255, 255), False)),
        (
            "heads-imagenet",
            (SQUARE, (123.675, 116.28, 103.53), (58.395, 57.12, 57.375), True),
        ),
        ("dyn", (((64, 64), (32, 96)), (0, 0, 0), (255, 255, 255), False)),
        ("rv1106", (SQUARE, (), (), False)),
    ],
)
def test_the_input(name, expected):
    assert read(name).input() == RknnInput("images", *expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("heads", dict.fromkeys(HEADS, "ConvSigmoid")),
        ("permuted", dict(zip(HEADS, ["Conv", "ConvSigmoid", "ConvSigmoid"]))),
        ("rk3568", {"zbox": "Conv", "cls": "ConvSigmoid", "one": "Conv"}),
        ("rv1106", {}),
    ],
)
def test_last_operators(name, expected):
    assert read(name).last_operators() == expected


def test_the_custom_string():
    names = ("permuted", "heads", "rv1106")
    assert [read(name).custom_string() for name in names] == ["héllo", "", ""]


def test_a_payload_of_another_kind_leaves_the_json():
    file = read("rv1106")
    assert (file.format, file.targets) == (0x1004, ("rv1106",))
    assert [*map(str, file.outputs())] == [*map(str, read("heads").outputs())]
    assert {(spec.scale, spec.zero_point) for spec in file.outputs()} == {(None, None)}


@pytest.mark.parametrize(
    ("data", "encrypted"),
    [
        (read("encrypted", "2.3.2").data, True),
        (b"RKCE" + bytes(99), True),
        (b"<html>", False),
        (b"", False),
    ],
    ids=["2.3.2", "2.5.0", "foreign", "empty"],
)
def test_opaque_files_show_nothing(tmp_path, data, encrypted):
    file = saved(tmp_path, data)
    assert (file.encrypted, file.format) == (encrypted, 0)
    assert (file.input(), file.outputs()) == (None, None)
    assert (file.custom_string(), file.last_operators()) == ("", {})


def test_a_file_without_nodes(tmp_path):
    graph = Graph.of(read_recording(SAMPLE), 1)
    file = saved(tmp_path, model_file([graph], "rk3588", "2.3.2"))
    assert (file.custom_string(), file.last_operators()) == ("", {})
    assert file.input().sizes == (graph.input_size,)
    assert not file.encrypted


def test_notes_are_not_executed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = read("heads").data.replace(b"[255, 255, 255]", b"[open('a','w')]")
    assert saved(tmp_path, data).input() == RknnInput("images", SQUARE)
    assert not (tmp_path / "a").exists()


def test_an_impossible_shape_names_the_file(tmp_path):
    shape = b"".join(n.to_bytes(4, "little") for n in (4, 1, 21, 8, 8))
    file = saved(tmp_path, read("heads").data.replace(shape, shape[:-4] + bytes(4)))
    with pytest.raises(EdgepostError, match=r"x\.rknn is truncated or damaged"):
        file.outputs()


def test_the_payload_is_not_copied(tmp_path):
    file = read("heads")
    (start, end), weights = file.payload, bytes(8 << 20)
    length = (end - start + len(weights)).to_bytes(8, "little")
    parts = file.data[:16], length, file.data[24:end], weights, file.data[end:]
    large = saved(tmp_path, b"".join(parts))
    tracemalloc.start()
    found = large.outputs(), large.input(), large.last_operators()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == (file.outputs(), file.input(), file.last_operators())
    assert peak < 1 << 20
