"""Shows that memory and threads stay flat: over time, and over a folder's size.

    python tools/soak.py streams --minutes 20 [OPTIONS OF edgepost run]
    python tools/soak.py folder --pictures 5000 [OPTIONS OF edgepost run]

Both use the tests' toy model, which is quick enough for many frames to pass.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cv2

from tests import toy_model
from tests.streams import footage

OUTPUTS = "--save out --coco a.json --jsonl a.jsonl"


def start(*arguments: str) -> subprocess.Popen[bytes]:
    toy_model.save("toy.onnx")
    common = shlex.split(f"{footage.TOY} {OUTPUTS}")
    command = [sys.executable, "-m", "edgepost", "run", *common, *arguments]
    with Path("log").open("w") as log:
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)


def usage(process: int) -> str:
    status = dict(
        re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    )
    files = len([*Path(f"/proc/{process}/fd").iterdir()])
    resident = int(status["VmRSS"]) / 1024
    return f"{resident:.1f} MiB, {status['Threads']} threads, {files} files"


def soak_streams(minutes: int, options: list[str]) -> None:
    """Four RTSP cameras, of which one is cut for three seconds each minute."""
    cameras = [footage.Camera(".", row) for row in range(4)]
    process = start(*(camera.url for camera in cameras), *options)
    try:
        for minute in range(minutes):
            time.sleep(30)
            cameras[minute % 4].cut()
            time.sleep(3)
            cameras[minute % 4].start()
            time.sleep(27)
            print(f"minute {minute + 1}: {usage(process.pid)}", flush=True)
    finally:
        process.terminate()
        process.wait()
        for camera in cameras:
            camera.cut()
    print("".join(Path("log").read_text().rpartition("frames in")[1:]))
    frames = footage.written("a.jsonl")
    for row, camera in enumerate(cameras):
        own = [frame for frame in frames if frame["source"] == camera.name]
        found = [each for frame in own for each in frame["detections"]]
        strays = sum(footage.place_of(each["xyxy"])[0] != row for each in found)
        print(f"{camera.name}: {len(own)} frames, {strays} boxes of another stream")


def soak_folder(pictures: int, options: list[str]) -> None:
    jpeg = cv2.imencode(".jpg", footage.frame(0))[1].tobytes()
    for count in (pictures, 10 * pictures):
        folder = Path(f"pictures{count}")
        folder.mkdir()
        for number in range(count):
            (folder / f"IMG_{number:08}.jpg").write_bytes(jpeg)
        process = start(str(folder), "--save-txt", f"labels{count}", *options)
        _, status, used = os.wait4(process.pid, 0)
        print(
            f"{count} pictures: status {status}, peak {used.ru_maxrss / 1024:.1f} MiB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["streams", "folder"])
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--pictures", type=int, default=5000)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if arguments.kind == "streams":
            soak_streams(arguments.minutes, options)
        else:
            soak_folder(arguments.pictures, options)


if __name__ == "__main__":
    main()
