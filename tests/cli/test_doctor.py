import json
import os
from dataclasses import replace

import pytest

from edgepost.board import find_board
from edgepost.doctor.machine import examine
from edgepost.files import SAMPLE
from edgepost.sources.recordings import read_recording
from tests import toy_model
from tests.helpers import python

SELF_TESTS = [
    "File against runtime",
    "int8 against float",
    "Zero-copy against copy",
    "CUDA against NumPy",
]


def report(edgepost, options, status):
    findings = json.loads(edgepost(f"doctor --json {options}", status).out)
    return {finding["name"]: finding for finding in findings}


def statuses(findings):
    return [findings[name]["status"] for name in SELF_TESTS]


def examined(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return {found.name: found for found in examine(find_board("auto", root), 0, root)}


def test_a_pc_lacks_nothing(edgepost):
    lines = edgepost("doctor --model toy.onnx").out.splitlines()
    for start in ("ok   NumPy", "ok   OpenCV", "ok   int8 against float", "skip CUDA"):
        assert any(line.startswith(start) for line in lines)


def test_a_rockchip_board(librknnrt, tmp_path):
    found = examined(
        tmp_path,
        {
            "proc/device-tree/compatible": "radxa,rock-5b\0rockchip,rk3588\0",
            "proc/device-tree/model": "Radxa ROCK 5B\0",
            "sys/module/rknpu/version": "0.9.8\n",
            "sys/class/devfreq/fdab0000.npu/governor": "rknpu_ondemand\n",
            "sys/class/devfreq/fdab0000.npu/cur_freq": "300000000\n",
            "sys/class/devfreq/fdab0000.npu/max_freq": "1000000000\n",
            "sys/devices/system/cpu/cpufreq/policy4/scaling_governor": "performance\n",
        },
    )
    assert found["Board"].value == "rk3588 (Radxa ROCK 5B, rockchip,rk3588)"
    assert found["NPU driver"].value == "0.9.8"
    assert found["librknnrt.so"].value.startswith("2.3.2, /")
    assert found["Clock fdab0000.npu"].value == "rknpu_ondemand, 300 of 1000 MHz"
    assert (
        "tee /sys/class/devfreq/fdab0000.npu/gov" in found["Clock fdab0000.npu"].remedy
    )
    assert found["Clock cpu4"].status == "ok"
    assert "FAIL" not in {finding.status for finding in found.values()}


def test_a_jetson(no_tensorrt, tmp_path, monkeypatch):
    (tmp_path / "nvpmodel").write_text("#!/bin/sh\necho 'NV Power Mode: 15W'; echo 0")
    (tmp_path / "nvpmodel").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    release = "# R36 (release), REVISION: 4.3, GCID: 1"
    found = examined(tmp_path, {"etc/nv_tegra_release": release})
    assert (found["Jetson Linux"].value, found["Power mode"].value) == ("36.4.3", "15W")
    assert found["GPU"].status == "ok"
    assert "nvidia-jetpack" in found["TensorRT"].remedy


@pytest.mark.parametrize(
    ("board", "remedy"), [("rk3588", "to /usr/lib/"), ("jetson", "pip install pycuda")]
)
def test_what_is_missing_comes_with_its_remedy(board, remedy):
    ran = python(
        "import sys; sys.modules['pycuda'] = None; from edgepost.cli import main\n"
        f"main(['doctor', '--board', '{board}', '--model', 'absent.rknn'])"
    )
    assert ran.returncode == 1
    assert remedy in ran.stdout
    assert "Cannot read absent.rknn" in ran.stdout


def test_the_self_test_on_an_npu(make_npu, edgepost):
    def self_test(npu, model=None):
        return statuses(
            report(edgepost, f"--board rk3588 --model {model or npu.model}", 1)
        )

    recording = read_recording(SAMPLE)
    sound = make_npu([recording])
    assert self_test(sound) == ["ok", "ok", "ok", "skip"]
    assert self_test(make_npu([recording], scrambled=True))[:3] == ["ok", "ok", "FAIL"]
    specs = tuple(replace(spec, scale=0.0039) for spec in recording.specs)
    assert (
        self_test(make_npu([replace(recording, specs=specs)]), sound.model)[0] == "FAIL"
    )


def test_a_fault_of_ours_fails_the_self_test(plans, edgepost, monkeypatch):
    from edgepost.layout.tensors import TensorSpec
    from edgepost.letterbox import Letterbox

    def sees_red_anywhere(stride):
        weights, bias = toy_model.head(stride)
        return abs(weights) * 2, bias

    toy_model.save("toy.onnx", (64, 96), zero_point=0, make_head=sees_red_anywhere)
    options = "--board jetson --model toy.onnx"
    assert statuses(report(edgepost, options, 0)) == ["ok", "ok", "skip", "ok"]

    scale, dequantize = Letterbox.scale, TensorSpec.dequantize
    monkeypatch.setattr(Letterbox, "scale", lambda *all: scale(*all) | 128)
    monkeypatch.setattr(
        TensorSpec,
        "dequantize",
        lambda spec, raw: dequantize(spec, raw) + (raw.ndim == 4),
    )
    assert statuses(report(edgepost, options, 1)) == ["FAIL", "FAIL", "skip", "FAIL"]
