"""Writes detections for programs to read."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TextIO

from edgepost.detections import Detections
from edgepost.errors import OptionError
from edgepost.files import accessing
from edgepost.sinks.base import Result

_LINE_START = b'{"source":'


class JsonLinesSink:
    """Writes a line per frame to a file, or to `out` if there is no path."""

    def __init__(self, path: Path | None, out: TextIO) -> None:
        if path is not None:
            _check_replaceable(path)
        self._path, self._out = path, out
        self._file: TextIO | None = None

    def write(self, result: Result) -> None:
        line = json.dumps(frame_data(result))
        if self._path is None:
            print(line, file=self._out, flush=True)
            return
        with accessing("write", self._path):
            # Opened late, so that a run that cannot start leaves the last one's file.
            if self._file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._path.open("w", encoding="utf-8")
            print(line, file=self._file, flush=True)

    def close(self) -> None:
        if self._path and self._file:
            with accessing("write", self._path):
                self._file.close()


class JsonArraySink:
    """Writes one array to `out`: the same objects, with stage times."""

    def __init__(self, out: TextIO) -> None:
        self._out, self._started = out, False

    def write(self, result: Result) -> None:
        times = {stage: round(ms, 3) for stage, ms in result.milliseconds.items()}
        self._out.write(",\n" if self._started else "[\n")
        self._out.write(json.dumps({**frame_data(result), "milliseconds": times}))
        self._started = True

    def close(self) -> None:
        print("\n]" if self._started else "[]", file=self._out)


def _check_replaceable(path: Path) -> None:
    """Only results are replaced: `--jsonl *.jpg` must not cost the first picture."""
    with accessing("write", path):
        if path.suffix == ".jsonl" or not path.is_file():
            return
        with path.open("rb") as file:
            start = file.read(len(_LINE_START))
    if start not in (b"", _LINE_START):
        raise OptionError(
            f"--jsonl would overwrite {path}, which does not hold earlier results. "
            "Name another file."
        )


def frame_data(result: Result) -> dict[str, Any]:
    """Returns the object that stands for a frame in every JSON output."""
    extras = _extras(result.detections)
    return {
        "source": result.origin.name,
        "frame": result.origin.frame,
        **result.origin.details,
        "width": result.size[1],
        "height": result.size[0],
        "detections": [
            {
                "xyxy": [round(value, 3) for value in xyxy],
                "score": round(score, 6),
                "class_id": class_id,
                "name": name,
                **{key: values[index] for key, values in extras.items()},
            }
            for index, (xyxy, score, class_id, name) in enumerate(result.rows())
        ],
    }


def _extras(found: Detections) -> dict[str, list[Any]]:
    extras: dict[str, list[Any]] = {
        key: values.astype(float).round(4).tolist()
        for key, values in {"keypoints": found.keypoints, "xywhr": found.xywhr}.items()
        if values is not None
    }
    if found.tracker_id is not None:
        ids = found.tracker_id.tolist()
        extras["tracker_id"] = [None if each < 0 else each for each in ids]
    if found.mask_logits:
        extras["polygons"] = [
            [outline.tolist() for outline in outlines]
            for outlines in found.mask_logits.polygons()
        ]
    return extras
