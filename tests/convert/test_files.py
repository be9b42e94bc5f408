"""What `convert` reads, writes and leaves alone."""

import sys
from pathlib import Path

import pytest

from edgepost import save_layout
from edgepost.convert import to_rknn
from edgepost.convert.publishing import publish
from edgepost.errors import EdgepostWarning
from edgepost.layout.storage import layout_beside
from edgepost.sources.listing import spread
from tests.convert import stock
from tests.convert.results import assert_near, detect, files

HEADS = "convert stock.onnx --to heads --output heads.onnx"


@pytest.fixture(autouse=True)
def _stock(edgepost):
    stock.save("stock.onnx")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("stock.onnx --to heads --output ./stock.onnx", 2, "is the input"),
        ("stock.onnx --to heads --output link.onnx", 2, "is the input"),
        ("stock.onnx --to heads --output a.rknn", 2, "ends in .onnx"),
        ("stock.onnx --to heads --output toy.onnx/a.onnx", 1, "Cannot write"),
        (
            "stock.onnx --to heads --output a.onnx --precision fp32",
            2,
            "for --to engine",
        ),
        ("stock.onnx --to heads --output a.onnx --imgsz 640", 2, "fixed at 256x320"),
        ("stock.onnx --to heads --output a.onnx --calibrate .", 1, "holds no pictures"),
        ("stock.onnx --to heads --output a.onnx --calibrate no", 1, "Cannot read no"),
        ("stock.onnx --to rknn --output a.rknn --board jetson", 2, "no Rockchip NPU"),
        ("no.onnx --to heads --output a.onnx", 1, "Cannot read no.onnx"),
        ("short.onnx --to heads --output a.onnx", 1, "short.onnx cannot be loaded"),
        ("empty.onnx --to heads --output a.onnx", 1, "empty.onnx cannot be loaded"),
        ("pictures/a.png --to heads --output a.onnx", 1, "not an .onnx model"),
    ],
)
def test_mistakes_change_no_file(edgepost, line, status, message):
    Path("link.onnx").symlink_to("stock.onnx")
    Path("short.onnx").write_bytes(Path("stock.onnx").read_bytes()[:999])
    Path("empty.onnx").touch()
    before = files()
    assert message in edgepost(f"convert {line}", status).err
    assert files() == before


def test_a_missing_toolkit_says_how_to_install_it(edgepost, monkeypatch):
    monkeypatch.setitem(sys.modules, "rknn", None)
    ran = edgepost("convert stock.onnx --to rknn --output a.rknn", 1)
    assert 'pip install ".[convert]"' in ran.err


def test_an_unreadable_picture_is_reported_and_stops_nothing(edgepost):
    Path("pictures/broken.jpg").write_text("no picture")
    Path("pictures/notes.txt").write_text("stray")
    ran = edgepost(f"{HEADS} --calibrate pictures", 1)
    assert "Calibrating on 2 picture(s)" in ran.err
    assert "broken.jpg cannot be read" in ran.err
    assert_near(detect("heads.onnx")[1], detect("stock.onnx")[1])


def test_pictures_are_picked_evenly():
    assert spread(range(1000), 4) == [0, 250, 500, 750]
    assert spread(range(3), 4) == [0, 1, 2]


def test_a_stale_layout_file_is_overruled_and_kept(edgepost):
    save_layout(detect("stock.onnx")[0], "heads.layout.yaml")
    stale = Path("heads.layout.yaml").read_text()
    assert "heads.layout.yaml is left as it is" in edgepost(HEADS).err
    assert Path("heads.layout.yaml").read_text() == stale
    assert_near(detect("heads.onnx")[1], detect("stock.onnx")[1])


def test_a_layout_file_is_not_shared_with_the_input():
    layout, _ = detect("toy.onnx")
    publish(Path("toy.onnx"), layout, Path("stock.rknn"))
    assert layout_beside(Path("stock.rknn")).is_file()
    assert detect("stock.onnx")[0].family == "yolov8"


def test_only_an_edited_layout_file_is_backed_up():
    layout, _ = detect("toy.onnx")
    output, own = Path("new/a.rknn"), Path("new/a.rknn.layout.yaml")
    for _ in range(2):
        publish(Path("toy.onnx"), layout, output)
    assert sorted(Path("new").iterdir()) == [output, own]
    for name in ("crimson", "scarlet"):
        own.write_text(own.read_text().replace("[red", f"[{name}"))
        with pytest.warns(EdgepostWarning, match="had been edited"):
            publish(Path("toy.onnx"), layout, output)
        assert name not in own.read_text()
    backups = "".join(path.read_text() for path in Path("new").glob("*.bak"))
    assert "crimson" in backups
    assert "scarlet" in backups


def test_a_rule_that_crashes_the_toolkit_is_left_out_once(edgepost, monkeypatch):
    Path("crashing.py").write_text(
        """
import json
rules = json.load(open("job.json"))["config"]["disable_rules"]
print("You can add disable_rules=['fuse_it'] in rknn.config()")
raise IndexError(f"without {rules}")
"""
    )
    monkeypatch.setattr(to_rknn, "check_toolkit", lambda: None)
    monkeypatch.setattr(to_rknn, "_PROGRAM", Path("crashing.py").resolve())
    before = files()
    ran = edgepost("convert stock.onnx --to rknn --output a.rknn", 1)
    assert ran.err.count("rule fuse_it failed") == 1
    assert "It said: IndexError: without ['fuse_it']" in ran.err
    assert files() == before
