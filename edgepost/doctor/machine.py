"""Reports the board, its software and its clocks."""

from __future__ import annotations

import platform
import re
import shutil
import subprocess
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Iterator

import cv2
import numpy as np

from edgepost import __version__
from edgepost.backends import open_backend
from edgepost.board import ROOT, Board, device_tree
from edgepost.doctor.line import Line
from edgepost.errors import EdgepostError
from edgepost.files import read_setting
from edgepost.runtimes import RUNTIMES, TENSORRT_REMEDY
from edgepost.runtimes.rknn import diagnosis

_CLOCKS = {
    # The folders; in each the governor, the rate and the highest; their units per MHz.
    "sys/devices/system/cpu/cpufreq/policy*": (
        ("scaling_governor", "scaling_cur_freq", "scaling_max_freq"),
        1_000,
    ),
    "sys/class/devfreq/*": (("governor", "cur_freq", "max_freq"), 1_000_000),
}


def examine(board: Board, device: int = 0, root: Path = ROOT) -> Iterator[Line]:
    named = [read_setting(root / "proc/device-tree/model"), *device_tree(root)[-1:]]
    machine = ", ".join(filter(None, named)) or "no device tree"
    for name, value in {
        "edgepost": __version__,
        "Board": f"{board.name} ({machine})",
        "System": platform.platform(),
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "OpenCV": cv2.__version__,
    }.items():
        yield Line("ok", name, value)
    if board.npu_cores:
        yield from _rockchip(root)
    if board.backend == "cuda":
        yield from _nvidia(device, root)
    for name, module in {"onnx": "onnxruntime", "ncnn": "ncnn"}.items():
        remedy = f"{RUNTIMES[name].remedy} (optional)"
        yield Line.of(module, _version(module), remedy, needed=False)
    yield Line("ok", "Power mode", _power_mode() or "none to choose")
    yield from _clocks(board, root)


def _rockchip(root: Path) -> Iterator[Line]:
    if not device_tree(root):
        yield Line("note", "Device tree", "missing", diagnosis.NO_DEVICE_TREE)
    yield Line.of("NPU driver", diagnosis.driver_version(root), diagnosis.NO_DRIVER)
    problem = next(diagnosis.library_problems(), "")
    yield Line.of("librknnrt.so", "" if problem else _library_version(), problem)
    lite = ""
    with suppress(metadata.PackageNotFoundError):  # importing it would alter logging
        lite = metadata.version("rknn-toolkit-lite2")
    remedy = f"Only for runtime='rknnlite'. {diagnosis.GET_LITE}"
    yield Line.of("rknn-toolkit-lite2", lite, remedy, needed=False)


def _library_version() -> str:
    """The loaded library answers no query without a model, but its file has a label."""
    for path in re.findall(r"/.*librknnrt.*", read_setting(ROOT / "proc/self/maps")):
        if label := re.search(r"librknnrt version: (\S+)", read_setting(Path(path))):
            return f"{label[1]}, {path}"
    return "found; --model shows its version"


def _nvidia(device: int, root: Path) -> Iterator[Line]:
    release = read_setting(root / "etc/nv_tegra_release")
    if numbers := re.match(r"# R(\d+).*?REVISION: ([\d.]+)", release):
        yield Line("ok", "Jetson Linux", "{}.{}".format(*numbers.groups()))
    try:
        open_backend("cuda", device).close()
    except EdgepostError as error:
        yield Line("FAIL", "CUDA backend", "does not start", str(error))
    else:
        import pycuda
        import pycuda.driver as cuda

        from edgepost.backends.cuda.device import find_gpu

        gpu, (major, minor) = find_gpu(device), divmod(cuda.get_driver_version(), 1000)
        yield Line("ok", "GPU", f"{gpu.name} ({gpu.architecture})")
        yield Line("ok", "CUDA driver", f"{major}.{minor // 10}")
        yield Line("ok", "PyCUDA", pycuda.VERSION_TEXT)
    yield Line.of("TensorRT", _version("tensorrt"), f"{TENSORRT_REMEDY}.")


def _version(module: str) -> str:
    try:
        return str(import_module(module).__version__)
    except ImportError:
        return ""


def _power_mode() -> str:
    if not shutil.which("nvpmodel"):
        return ""
    answer = subprocess.run(
        ["nvpmodel", "-q"], capture_output=True, text=True, check=False
    )
    mode = re.search(r"Power Mode: *(\S+)", answer.stdout)
    return mode[1] if mode else "unknown; ask with: sudo nvpmodel -q"


def _clocks(board: Board, root: Path) -> Iterator[Line]:
    lines = []
    for pattern, (files, per_mhz) in _CLOCKS.items():
        for folder in sorted(root.glob(pattern)):
            governor, *rates = (read_setting(folder / name) for name in files)
            now, most = (int(n) // per_mhz if n.isdecimal() else "?" for n in rates)
            name = f"Clock {folder.name.replace('policy', 'cpu')}"
            value = f"{governor or 'no governor'}, {now} of {most} MHz"
            remedy = (
                f"echo performance | sudo tee /{folder.relative_to(root)}/{files[0]}"
            )
            if board.backend == "cuda":
                remedy = "sudo jetson_clocks"
            if now == most or governor == "performance":
                lines.append(Line("ok", name, value))
            else:
                lines.append(Line("note", name, value, f"For speed: {remedy}"))
    yield from lines or [Line("skip", "Clocks", "no governors are visible")]
