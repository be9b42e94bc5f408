"""Writes detections for programs to read."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Callable, Sequence

from edgepost.detections import Detections
from edgepost.sinks.base import Result
from edgepost.sinks.files import RecordFile, check_replaceable
from edgepost.sources.base import Source


class JsonLinesSink:
    """Emits a line per frame."""

    def __init__(self, emit: Callable[[str], None]) -> None:
        self._emit = emit

    def write(self, result: Result) -> None:
        self._emit(json.dumps(frame_data(result)) + "\n")

    def close(self) -> None:
        pass


class JsonLinesFile(JsonLinesSink):
    """Replaces earlier results, but appends those of live sources: none comes twice."""

    def __init__(self, path: Path, sources: Sequence[Source]) -> None:
        if path.suffix != ".jsonl":
            check_replaceable("--jsonl", path, b'{"source":')
        self._file = RecordFile(path, lambda: any(each.live for each in sources))
        super().__init__(self._file.add)

    def close(self) -> None:
        self._file.close()


class JsonArraySink:
    """Emits one array: the same objects, with stage times."""

    def __init__(self, emit: Callable[[str], None]) -> None:
        self._emit, self._started = emit, False

    def write(self, result: Result) -> None:
        times = {stage: round(ms, 3) for stage, ms in result.milliseconds.items()}
        text = json.dumps({**frame_data(result), "milliseconds": times})
        self._emit((",\n" if self._started else "[\n") + text)
        self._started = True

    def close(self) -> None:
        self._emit("\n]\n" if self._started else "[]\n")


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
