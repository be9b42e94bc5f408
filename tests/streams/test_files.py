"""Videos, folders and patterns as sources."""

import os
import shutil
import subprocess
from pathlib import Path
from threading import Event

import cv2
import pytest

from edgepost.sources.arguments import is_stream
from edgepost.sources.damage import is_cut_short
from edgepost.sources.gstreamer import pipeline_frames
from tests.streams.footage import (
    COLUMNS,
    TOY,
    frame,
    lines,
    names_in,
    places,
    write_video,
)


def run(edgepost, arguments, status=0):
    result = edgepost(f"run {arguments} {TOY} --jsonl -", status)
    return lines(result.out), result.err


def moving(count, row=1):
    return [(row, number % COLUMNS) for number in range(count)]


def encode(name, options="", muxer="mp4mux"):
    """Writes 20 frames of H.264, with sound."""
    for number in range(20):
        cv2.imwrite(f"{number}.png", frame(number))
    pipeline = (
        f"audiotestsrc num-buffers=30 ! lamemp3enc ! queue ! {muxer} name=all "
        "! filesink location=made multifilesrc location=%d.png "
        f"caps=image/png,framerate=25/1 ! pngdec ! videoconvert {options} "
        "! video/x-raw,format=I420 ! x264enc ! h264parse ! queue ! all."
    )
    subprocess.run(["gst-launch-1.0", "-q", *pipeline.split()], check=True)
    Path("made").rename(name)


def test_videos_and_pictures_give_every_frame_in_order(edgepost):
    write_video("a.mp4", 40)
    write_video("Café 1%d b.AVI", 7, row=3)
    frames, said = run(edgepost, "a.mp4 pictures 'Café 1%d b.AVI'")
    assert [each["frame"] for each in frames] == [*range(40), 0, 1, *range(7)]
    assert places(frames[:40] + frames[42:]) == moving(40) + moving(7, row=3)
    assert [each["seconds"] for each in frames[:3]] == [0, 0.04, 0.08]
    assert "49 frames in" in said
    assert [line.split()[0] for line in said.splitlines() if line[:2] == "  "] == [
        *("ms", "read", "preprocess", "inference", "postprocess", "output")
    ]


def test_a_name_is_no_protocol_and_need_not_be_utf8(edgepost):
    write_video("a.mp4", 3)
    Path("videos").mkdir()
    shutil.copy("a.mp4", os.fsdecode(b"videos/caf\xe9.mp4"))
    shutil.copy("a.mp4", "cache:12.mp4")
    frames, _ = run(edgepost, "videos cache:12.mp4 --save out --save-txt out -q")
    assert places(frames) == moving(3) * 2
    assert len([*Path("out").glob("*.mp4")]) == 2


def test_patterns_reach_subfolders_and_pass_over_stray_files(edgepost):
    shutil.copytree("pictures", "site [1]/day 10")
    write_video("site [1]/day 9/clip.mp4", 2)
    for stray in ("Thumbs.db", "notes.txt", "._a.png"):
        Path("site [1]/day 10", stray).write_text("stray")
    frames, _ = run(edgepost, "'site [1]/**/*'")
    assert [(Path(each["source"]).name, each["frame"]) for each in frames] == [
        *(("a.png", 0), ("b.png", 1), ("clip.mp4", 0), ("clip.mp4", 1))
    ]
    assert "holds no pictures or videos" in run(edgepost, "'site*/*.gif'", 1)[1]


def test_a_damaged_video_gives_what_it_has_and_fails_the_run(edgepost):
    write_video("a.mp4", 40)
    data = bytearray(Path("a.mp4").read_bytes())
    starts = [i for i in range(len(data)) if data[i : i + 4] == b"\0\0\1\xb6"]
    data[starts[17] : starts[19]] = bytes(starts[19] - starts[17])
    Path("a.mp4").write_bytes(data)
    frames, said = run(edgepost, "a.mp4", 1)
    assert "a.mp4 cannot be read: it is damaged or cut short near frame 17" in said
    assert places(frames[-10:]) == moving(40)[-10:]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_video_that_is_cut_short_fails_the_run(edgepost, name):
    write_video(name, 100)
    assert "Warning" not in run(edgepost, name)[1]
    assert not is_cut_short(Path(name))
    os.truncate(name, Path(name).stat().st_size * 2 // 3)
    assert is_cut_short(Path(name))
    assert "cannot be read" in run(edgepost, name, 1)[1]


def test_damage_that_the_decoder_skips_gets_a_warning(edgepost):
    write_video("a.mkv", 100)
    data = bytearray(Path("a.mkv").read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    Path("a.mkv").write_bytes(data)
    assert "a.mkv has no frames from" in run(edgepost, "a.mkv")[1]


def test_a_bare_stream_of_frames_has_times_and_an_end(edgepost, web):
    jpegs = (cv2.imencode(".jpg", frame(number))[1].tobytes() for number in range(30))
    Path("a.mjpeg").write_bytes(b"".join(jpegs))
    frames, _ = run(edgepost, f"{web}/a.mjpeg --max-frames 40")
    assert places(frames) == moving(30)
    assert frames[25]["seconds"] == 1


def test_unreadable_videos_stop_no_other_source(edgepost):
    Path("text.mp4").write_text("not a video")
    frames, said = run(edgepost, "text.mp4 absent.mp4 pictures", 1)
    assert len(frames) == 2
    assert "text.mp4 cannot be read: it holds no video" in said
    assert "absent.mp4: No such file" in said
    assert "2 of 4 files" in said


def test_max_frames_ends_a_run(edgepost):
    write_video("a.mp4")
    assert places(run(edgepost, "a.mp4 pictures --max-frames 4")[0]) == moving(4)


def test_files_on_the_web_lose_no_frame(edgepost, web):
    write_video("a.avi", 60)
    frames, _ = run(edgepost, f"{web}/a.avi --save out")
    assert places(frames) == moving(60)
    (picture,), _ = run(edgepost, f"{web}/pictures/a.png --save out")
    assert picture["detections"][0]["name"] == "red"
    assert names_in("out") == ["a.jpg", "a.mp4"]


def test_a_finite_pipeline_loses_no_frame(edgepost, gstreamer):
    write_video("a b.mp4", 60)
    pipeline = 'filesrc location="a b.mp4" ! decodebin ! videoconvert ! appsink drop=1'
    assert places(run(edgepost, f"'{pipeline}'")[0]) == moving(60)


def test_padded_rows_and_a_change_of_size(edgepost, gstreamer):
    cv2.imwrite("0.png", frame(3)[:, :-3])
    cv2.imwrite("1.png", frame(4)[:131, :257])
    pipeline = "multifilesrc location=%d.png caps=image/png ! pngparse ! pngdec"
    frames, _ = run(edgepost, f"'{pipeline}' --save out")
    assert [(each["height"], each["width"]) for each in frames] == [
        (256, 317),
        (131, 257),
    ]
    decoded = pipeline_frames(pipeline.split(), Event())
    for number, (picture, *_) in enumerate(decoded):
        assert (picture == cv2.imread(f"{number}.png")).all()
    assert names_in("out") == ["pipeline-2.mp4", "pipeline.mp4"]


@pytest.mark.parametrize(
    ("board", "element"), [("rk3588", "mppvideodec"), ("jetson", "nvv4l2decoder")]
)
def test_boards_decode_in_hardware(edgepost, board_decoders, cuda, board, element):
    name = 'a "b" ! c\\.mp4'
    encode(name)
    options = f"'{name}' --board {board} --runtime onnx"
    frames, said = run(edgepost, options)
    assert places(frames) == moving(20)
    assert [each["seconds"] for each in frames[:3]] == [0, 0.04, 0.08]
    assert "by the CPU" not in said
    assert element in board_decoders.read_text()
    board_decoders.unlink()
    assert places(run(edgepost, f"{options} --software-decoder")[0]) == moving(20)
    assert not board_decoders.exists()


@pytest.mark.parametrize("board", ["cpu", "rk3588"])
def test_a_phones_video_is_turned_upright(edgepost, board_decoders, board):
    encode("a.mp4")
    data, one = Path("a.mp4").read_bytes(), 1 << 16
    level, turned = (
        b"".join(value.to_bytes(4, "big", signed=True) for value in matrix)
        for matrix in ((one, 0, 0, 0, one), (0, one, 0, -one, 0))
    )
    head, mark, tracks = data.partition(b"tkhd")
    Path("a.mp4").write_bytes(head + mark + tracks.replace(level, turned))
    frames, _ = run(edgepost, f"a.mp4 --board {board}")
    assert places(frames)[:3] == [(0, 6), (1, 6), (2, 6)]


def test_what_the_hardware_cannot_decode_goes_to_the_cpu(edgepost, board_decoders):
    write_video("a.mp4")
    frames, said = run(edgepost, "a.mp4 --board rk3588")
    assert places(frames) == moving(25)
    assert said.count("decoded by the CPU") == 1


def test_a_board_without_gstreamer_decodes_on_the_cpu(edgepost, monkeypatch):
    write_video("a.mp4")
    monkeypatch.setenv("PATH", "")
    frames, said = run(edgepost, "a.mp4 --board rk3588")
    assert places(frames) == moving(25)
    assert "Install gstreamer1.0-tools" in said


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("0", True),
        ("/dev/video9", True),
        ("RTSP://host/a", True),
        ("v4l2src", True),
        ("videotestsrc num-buffers=3", True),
        ("gst-launch-1.0 -v a ! b", True),
        ("mysrc/*.jpg", False),
        ("robin", False),
        ("cabin 2/a.jpg", False),
        ("wow!.jpg", False),
        ("20270107", False),
    ],
)
def test_streams_are_told_from_paths(argument, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert is_stream(argument) == expected
