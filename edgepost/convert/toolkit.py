"""Runs rknn-toolkit2 on the job.json in the working folder.

It is a program of its own, and imports nothing of edgepost: the toolkit writes into
the working folder, prints from native code and renames the levels of `logging`.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml


def main() -> None:
    from rknn.api import RKNN

    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    toolkit = RKNN()
    _check(toolkit.config(**job["config"]), "config")
    _check(toolkit.load_onnx("model.onnx"), "load_onnx")
    if job["calibration"]:
        # Only the two steps of hybrid quantization let ranges be set between them.
        Path("dataset.txt").write_text("\n".join(job["calibration"]), encoding="utf-8")
        _check(toolkit.hybrid_quantization_step1("dataset.txt"), "calibration")
        _raise_ceilings(Path("model.quantization.cfg"), job["ceilings"])
        toolkit.release()
        toolkit = RKNN()
        files = "model.model", "model.data", "model.quantization.cfg"
        _check(toolkit.hybrid_quantization_step2(*files), "build")
    else:
        _check(toolkit.build(do_quantization=False), "build")
    _check(toolkit.export_rknn("model.rknn"), "export_rknn")
    _check(toolkit.init_runtime(), "the simulator")
    for name in job["checks"]:
        outputs = toolkit.inference([np.load(name)], data_format="nchw")
        np.savez(Path(name).with_suffix(".npz"), *outputs)


def _raise_ceilings(path: Path, ceilings: dict[str, float]) -> None:
    settings = yaml.safe_load(path.read_text(encoding="utf-8"))
    for name, entry in settings["quantize_parameters"].items():
        # An output is listed a second time, as int8.
        for tensor, ceiling in ceilings.items():
            if name in (tensor, f"{tensor}_int8"):
                entry["max"] = [max(value, ceiling) for value in entry["max"]]
    path.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")


def _check(status: Any, step: str) -> None:
    if status:
        raise SystemExit(f"{step} failed with status {status}")


if __name__ == "__main__":
    main()
