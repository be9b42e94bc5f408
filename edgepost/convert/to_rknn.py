"""Builds raw heads into a .rknn file, and runs it in the toolkit's simulator."""

from __future__ import annotations

import json
import logging
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterable

import numpy as np
from onnx import TensorProto

from edgepost.board import find_board
from edgepost.convert import graph as edit
from edgepost.convert.draft import Built, Draft
from edgepost.convert.ranges import score_ceilings
from edgepost.convert.running import Outputs
from edgepost.errors import BackendError, InputError, OptionError
from edgepost.layout.metadata import brief
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.onnx_graph import picture_input
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.types import Array, Size

_DEFAULT_BOARD = "rk3588"
_NEWEST_OPSET = 19
_CUSTOM_STRING_LIMIT = 1024
_PROGRAM = Path(__file__).with_name("toolkit.py")
_LOG = logging.getLogger("edgepost")


def soc_for(board: str) -> str:
    """Returns the toolkit's name for a board's SoC."""
    profile = find_board(board)
    if not profile.npu_targets and board.lower() == "auto":
        profile = find_board(_DEFAULT_BOARD)
    if not profile.npu_targets:
        raise OptionError(
            f"The board {profile.name} has no Rockchip NPU. Name one that has, such "
            f"as {_DEFAULT_BOARD}, or leave --board out."
        )
    return profile.npu_targets[0]


def check_toolkit() -> None:
    if not find_spec("rknn"):
        raise BackendError(
            "rknn-toolkit2 is not installed. It needs Linux and Python 3.12 or older "
            f"(this is {sys.version.split()[0]}). There, in a clone of edgepost, run: "
            'pip install ".[convert]"'
        )


def build_rknn(draft: Draft, soc: str) -> Built:
    layout, pictures, folder = draft.layout, draft.pictures, draft.folder
    _LOG.info("Building for %s with rknn-toolkit2.", soc.upper())
    batch = _fix_input(draft.origin, draft.model.graph, pictures.size)
    # Later opsets only give these operators more types. ONNX's own converter refuses
    # many of them, and the simulator's outputs are checked.
    opset = edit.opset_of(draft.model)
    opset.version = min(opset.version, _NEWEST_OPSET)
    draft.save()
    checks = _saved(pictures.for_checking(), batch, folder, "check")
    job = {
        # Pictures are in the model's colour order already, as they are on a board.
        "config": {
            "target_platform": soc,
            "mean_values": [[0] * 3],
            "std_values": [[255 / layout.feed.white] * 3],
            "custom_string": brief(layout, _CUSTOM_STRING_LIMIT),
        },
        "calibration": _saved(pictures.for_calibration(), batch, folder, "picture"),
        "ceilings": score_ceilings(draft.model.graph, layout),
        "checks": checks,
    }
    _run_toolkit(draft.origin, job, folder)
    built = folder / "model.rknn"
    specs = RknnFile.read(built).outputs()
    if specs is None:
        raise BackendError(
            "rknn-toolkit2 wrote a format whose scales cannot be read. Install the "
            "version that is tested: pip install rknn-toolkit2==2.5.0"
        )
    results = [(folder / name).with_suffix(".npz") for name in checks]
    outputs = [_as_on_board(path, specs, pictures.size) for path in results]
    return Built(built, f"the {soc.upper()} simulator", outputs)


def _fix_input(origin: Path, graph: Any, size: Size) -> int:
    """An NPU has no dynamic axes. Returns the batch size."""
    image = picture_input(graph).type.tensor_type
    batch = max(image.shape.dim[0].dim_value, 1)
    if image.shape.dim[3].dim_value == 3 or image.elem_type != TensorProto.FLOAT:
        raise InputError(
            f"The input of {origin} is uint8 or has its channels last; rknn-toolkit2 "
            "needs float [N,3,H,W]. Export it with such an input."
        )
    for axis, extent in zip(image.shape.dim, (batch, 3, *size)):
        axis.dim_value = extent
    return int(batch)


def _saved(pictures: Iterable[Array], batch: int, folder: Path, stem: str) -> list[str]:
    names = []
    for index, pixels in enumerate(pictures):
        names.append(f"{stem}{index}.npy")
        np.save(folder / names[-1], np.stack([pixels.transpose(2, 0, 1)] * batch))
    return names


def _run_toolkit(origin: Path, job: dict[str, Any], folder: Path) -> None:
    """When one of its optimizations crashes, the toolkit names it, to be left out."""
    disabled = job["config"]["disable_rules"] = []
    while True:
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        ran = subprocess.run(
            [sys.executable, str(_PROGRAM)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if not ran.returncode:
            return
        log = re.sub(r"\x1b\[[\d;]*m", "", ran.stdout.decode(errors="replace"))
        rule = re.search(r"disable_rules=\['(\w+)'\]", log)
        if not rule or rule[1] in disabled:
            break
        _LOG.info("The toolkit's rule %s failed. Building without it.", rule[1])
        disabled.append(rule[1])
    errors = re.findall(r"^\w*(?:Error|Exception): (?!Traceback).*", log, re.M)
    said = (errors or log.strip().splitlines() or ["nothing"])[-1]
    raise BackendError(
        f"rknn-toolkit2 could not build {origin} (exit status {ran.returncode}). "
        "Check that it has the packages and the memory that it needs, or export the "
        f"model with opset 12 to {_NEWEST_OPSET}. It said: {said}"
    )


def _as_on_board(path: Path, specs: list[TensorSpec], size: Size) -> Outputs:
    """The simulator dequantizes. Undoing that puts the file's scales to the test."""
    arrays = []
    with np.load(path) as stored:
        for spec, values in zip(specs, stored.values()):
            if spec.quantized:
                values = (np.rint(values / spec.scale) + spec.zero_point).clip(
                    -128, 127
                )
            arrays.append(values.astype(spec.dtype).reshape(spec.shape))
    return Outputs(specs, arrays, size)
