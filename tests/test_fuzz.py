"""Damaged files give a result or an error that names them, in bounded memory.

EDGEPOST_TEST_EXAMPLES lengthens the run.
"""

import io
import json
import re
import shutil
import tracemalloc
import zipfile
from random import Random

import numpy as np
import pytest
import yaml
from hypothesis import settings

from edgepost import EdgepostError, load_layout
from edgepost.board import find_board
from edgepost.layout.names import load_names
from edgepost.runtimes.ncnn_graph import read_graph
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.settings import Settings
from edgepost.runtimes.tensorrt.plan import read_plan
from edgepost.sources.dumps import read_dumps
from edgepost.sources.recordings import read_recording
from tests.recorded import DATA

MAX_PEAK_BYTES = 8 << 20

RECORDING = DATA / "version1" / "square.npz"
LAYOUT = (DATA / "version1" / "yolov8n-pose.yaml").read_bytes()
NAMES = {"names": {"0": "red", "1": "blue"}, "imgsz": [64, 64], "dla": 0, "stride": 32}
GRAPH = b"""7767517
5 6
Input images 0 1 images
Split split 1 2 images a b
Convolution conv 1 1 a head 0=21 1=1 3=2 6=63 9=2 -23310=1,0.1
Reshape flat 1 1 head out 0=64 1=7 2=3
Pooling pool 1 1 b pooled 1=2 2=2
"""

COUNTS = [0, 1, 255, 1 << 16, 1 << 28, (1 << 31) - 1, 1 << 31, (1 << 32) - 1]
VALUES = [
    *(None, True, 0, -1, 3, 1 << 31, 1 << 64, 10**99, 10**400, 0.5, 1e308),
    *(float("nan"), float("inf"), "", "x", "\0", "\ud800", "O", "(9999999999,)f4", ","),
    *([], [[]], [1, 2], [None], ["x", "y"], [1 << 40] * 4, {}, {"x": 1}, {"0": {}}),
]
WORDS = [
    *b"-1 0 99999999999 1e999 0x7f 1:1:1 .nan ~ [ { ] ' \" \\U99999999 = , ?".split(),
    *b"&a *a <<: !!set !!map !!bool !!int !!float !!binary !!timestamp !!omap".split(),
    *(b"", b"\n", b"\0", b"\xff", b"9" * 5000, b"[" * 200, b"2001-02-30"),
]


def damage_bytes(data, dice, places=None):
    """Cuts the data short, or flips bits and plants counts and offsets in it."""
    if dice.random() < 0.15:
        return data[: dice.randrange(len(data))]
    data = bytearray(data)
    for _ in range(dice.choice([1, 1, 2, 8])):
        place = dice.choice(places or range(len(data)))
        if dice.random() < 0.5:
            data[place] ^= 1 << dice.randrange(8)
        else:
            data[place : place + 4] = dice.choice(COUNTS).to_bytes(4, "little")
    return bytes(data)


def damage_words(text, dice):
    if dice.random() < 0.25:
        return damage_bytes(text, dice)
    parts = re.split(rb"([\w.]+)", text)
    for _ in range(dice.choice([1, 1, 3])):
        place = dice.randrange(1, len(parts), 2)
        kept = dice.choice([b"", b" " + parts[place]])
        parts[place] = dice.choice(dice.choice([WORDS, parts])) + kept
    return b"".join(parts)


def damage_values(data, dice):
    """Replaces or drops one value, at any depth."""
    if not (data and isinstance(data, (dict, list))) or dice.random() < 0.1:
        return dice.choice(VALUES)
    copy = data.copy()
    key = dice.choice([*data] if isinstance(data, dict) else range(len(data)))
    copy[key] = damage_values(data[key], dice)
    if dice.random() < 0.05:
        del copy[key]
    return copy


def damage_json(text, dice):
    if dice.random() < 0.3:
        return damage_words(text, dice)
    return json.dumps(damage_values(json.loads(text), dice)).encode()


def damage_yaml(text, dice):
    if dice.random() < 0.5:
        return damage_words(text, dice)
    return yaml.safe_dump(damage_values(yaml.safe_load(text), dice)).encode()


def damage_rknn(data, dice):
    """Most of a file is weights, so this aims at the bytes that the reader uses."""
    end = 64 + int.from_bytes(data[16:24], "little")
    if dice.random() < 0.25:
        trailer = damage_json(data[end + 8 :], dice)
        return data[:end] + len(trailer).to_bytes(8, "little") + trailer
    names = [match.start() for match in re.finditer(rb"RKNN|images|output|Conv", data)]
    middle = dice.choice(names[: dice.choice([2, None])])
    places = range(max(middle - 300, 0), min(middle + 300, len(data) - 4))
    return damage_bytes(data, dice, places[:: dice.choice([1, 4])])


def damage_npy(data, dice):
    if dice.random() < 0.5:
        return damage_bytes(data, dice, range(128))
    header = damage_words(data[10:128], dice)
    return data[:8] + len(header).to_bytes(2, "little") + header + data[128:]


def damage_engine(text, dice):
    prefix = damage_json(text, dice)
    data = len(prefix).to_bytes(4, "little") + prefix + b"ftrt"
    return damage_bytes(data, dice) if dice.random() < 0.2 else data


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npz(member, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr(zipfile.ZipInfo("a.npy"), member, method)
    return stream.getvalue()


def read_rknn(path):
    file = RknnFile.read(path)
    assert isinstance(file.custom_string(), str)
    errors = []
    for accessor in (file.input, file.outputs, file.last_operators):
        try:
            accessor()
        except EdgepostError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def read_dump(path):
    return read_dumps([path], [(1, 6, 4, 4)])


def read_engine(path):
    return read_plan(path, Settings(find_board("jetson")))


def rknn(name):
    return (DATA / "rknn" / f"{name}_2.5.0.rknn").read_bytes()


ARRAY = npy(np.arange(96.0))
NAMES_JSON = json.dumps(NAMES).encode()
DESCRIPTION = RECORDING.with_suffix(".json").read_bytes()
READERS = {
    "permuted.rknn": (read_rknn, rknn("permuted"), damage_rknn),
    "dynamic.rknn": (read_rknn, rknn("dyn"), damage_rknn),
    "rv1106.rknn": (read_rknn, rknn("rv1106"), damage_rknn),
    "square.json": (read_recording, DESCRIPTION, damage_json),
    "square.npz": (read_recording, RECORDING.read_bytes(), damage_bytes),
    "dump.npy": (read_dump, ARRAY, damage_npy),
    "dump.npz": (read_dump, npz(ARRAY, zipfile.ZIP_STORED), damage_bytes),
    "member.npz": (read_dump, ARRAY, lambda data, dice: npz(damage_npy(data, dice))),
    "dump.bin": (read_dump, bytes(384), damage_bytes),
    "model.param": (read_graph, GRAPH, damage_words),
    "layout.yaml": (load_layout, LAYOUT, damage_yaml),
    "names.txt": (load_names, b"0: red\n1: blue\n2: traffic light\n", damage_words),
    "names.json": (load_names, NAMES_JSON, damage_json),
    "names.yaml": (load_names, yaml.safe_dump(NAMES).encode(), damage_yaml),
    "model.engine": (read_engine, NAMES_JSON, damage_engine),
}


def refusal(read, path, data):
    """Returns the error's message, or "" if the data is read."""
    path.write_bytes(data)
    message = ""
    tracemalloc.start()
    try:
        read(path)
    except EdgepostError as error:
        message = str(error)
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < MAX_PEAK_BYTES
    assert not message or str(path.with_suffix("")) in message
    return message


@pytest.fixture
def folder(tmp_path):
    for suffix in (".npz", ".json"):
        shutil.copy(RECORDING.with_suffix(suffix), tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", READERS)
def test_random_damage(folder, name):
    read, whole, damage = READERS[name]
    messages = {
        refusal(read, folder / name, damage(whole, Random(seed)))
        for seed in range(settings().max_examples)
    }
    # A damaged prefix makes a bare plan, which only TensorRT can judge.
    assert any(messages) or read is read_engine


@pytest.mark.parametrize("change", [{"shape": [1 << 40]}, {"dtype": "int32"}])
def test_a_description_of_other_tensors(folder, change):
    data = json.loads(DESCRIPTION)
    data["outputs"][0].update(change)
    message = refusal(read_recording, folder / "square.json", json.dumps(data).encode())
    assert "where its .json file describes" in message


def aliases(first, template, count):
    lines = [
        f"a{n + 1}: &a{n + 1} " + template.replace("@", f"*a{n}") for n in range(count)
    ]
    return "\n".join([f"a0: &a0 {first}", *lines, f"version: *a{count}"])


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".yaml", aliases("x", "[@, @, @, @]", 20), "100000 values"),
        (".yaml", aliases("{x: 1}", "{<<: [@, @, @, @]}", 12), "100000 values"),
        (".yaml", aliases("x" * 9999, "[@, @, @, @]", 6), "100000 values"),
        (".yaml", aliases("x", "[@]", 99), "32 levels"),
        (".yaml", "&a [*a]", "holds it"),
        (".yaml", "- " * 50_000, "32 levels"),
        (".json", "[" * 50_000, "32 levels|Expecting value"),
        (".json", "[" * 99 + "]" * 99, "32 levels"),
        (".yaml", "version: [0x" + "f" * 5000 + "]", "100 digits"),
        (".json", "9" * 400, "100 digits"),
        (".yaml", "version: [!!bool maybe]", "line 1 is no .*bool"),
        (".yaml", "version: !!map [1]", "expected a mapping"),
        (".yaml", "!!python/object/apply:print [1]", "constructor"),
    ],
    ids=lambda text: text[:20],
)
def test_documents_beyond_the_limits(tmp_path, suffix, text, message):
    for read in (load_layout, load_names):
        assert re.search(message, refusal(read, tmp_path / f"a{suffix}", text.encode()))


def test_aliases_within_the_limits(tmp_path):
    (tmp_path / "a.yaml").write_text("x: &x {names: [a, b]}\n<<: *x")
    assert load_names(tmp_path / "a.yaml") == ("a", "b")


@pytest.mark.parametrize(
    ("method", "size", "message"),
    [
        (zipfile.ZIP_DEFLATED, 1 << 31, "limit of 256 tensors and 512 MiB"),
        (zipfile.ZIP_DEFLATED, 400_000_128, "damaged"),
        (zipfile.ZIP_STORED, 400_000_128, "damaged"),
        (zipfile.ZIP_BZIP2, 400_000_128, "not compressed as NumPy"),
    ],
)
def test_an_archive_that_backs_its_headers_lie(tmp_path, method, size, message):
    member = ARRAY.replace(b"(96,), }      ", b"(50000000,), }")
    data = bytearray(npz(member, method))
    place = data.rindex(b"PK\1\2") + 24
    data[place : place + 4] = size.to_bytes(4, "little")
    assert message in refusal(read_dump, tmp_path / "a.npz", data)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5 6", "5 5", "declares 5 blobs, and its layers make 6"),
        ("5 6", "5 2000000000", "limit is 65536"),
        ("1 1 a head", "1 1 out head", "Line 5 .* makes its input 'out'"),
        ("b pooled", "b head", "'head' has been made already"),
        ("1 1 a head", "0 1 head", "does not have 0 input"),
        ("1 2 images", "1 3 images", r"1 input\(s\) and 3 output"),
        ("1 1 a head", "1 1 a head x", "found 'x' where a setting"),
        ("9=2", "99=2", "a setting 99"),
        ("=1,0.1", "=3,0.1", r"1 item\(s\), not 3"),
        ("3=2", "3=0", "stride is 0"),
        ("0=64 1=7", "0=-1 1=-1", "only one extent"),
        ("conv", "c" * 256, "over 255 bytes"),
    ],
)
def test_slips_in_a_graph_that_ncnn_does_not_survive(tmp_path, old, new, message):
    path = tmp_path / "a.param"
    assert not refusal(read_graph, path, GRAPH)
    slipped = GRAPH.replace(old.encode(), new.encode())
    assert re.search(message, refusal(read_graph, path, slipped))
