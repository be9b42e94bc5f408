"""Writes a results file for COCO's evaluators."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from edgepost.coco import category_ids, result_rows
from edgepost.sinks.base import Result
from edgepost.sinks.files import FrameNames, RecordFile, check_replaceable

_category_ids = lru_cache(maxsize=4)(category_ids)
_is_number = re.compile(r"[0-9]{1,18}").fullmatch


class CocoSink:
    """Writes one array with a line per detection, as the results come."""

    def __init__(self, path: Path) -> None:
        check_replaceable("--coco", path, rb'\[(\n{"image_id"|\n]|$)')
        self._file, self._names = RecordFile(path), FrameNames()
        self._separator = "\n"

    def write(self, result: Result) -> None:
        origin = result.origin
        if not origin.stream and _is_number(origin.stem):  # 007 and 7 are one id
            origin = replace(origin, name=str(int(origin.stem)))
        name = self._names.of(origin)
        image_id = int(name) if _is_number(name) else name
        rows = result_rows(
            result.detections, image_id, _category_ids(result.layout.names)
        )
        if not self._file.started:
            self._file.add("[")
        if rows:
            file = {} if origin.stream else {"file_name": Path(result.origin.name).name}
            lines = ",\n".join(json.dumps({**row, **file}) for row in rows)
            self._file.add(self._separator + lines)
            self._separator = ",\n"

    def close(self) -> None:
        try:
            if self._file.started:
                self._file.add("\n]\n")
        finally:
            self._file.close()
