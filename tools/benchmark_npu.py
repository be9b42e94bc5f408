"""Times the RK3588 pipeline on a stand-in NPU, beside demo scripts."""

from __future__ import annotations

import ctypes
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).parents[1]))

from peers.demo import DemoScript
from rates import check_agreement, frame_rates, print_table, video

from edgepost import Detector, Layout
from edgepost.files import SAMPLE
from tests import npu as standin
from tests.synthetic import V5_ANCHORS

CORES = 3


@click.command(help=__doc__)
@click.option("--delay-ms", default=12.0, help="One inference on one core.")
@click.option("--size", default=(1080, 1920), nargs=2, help="Height and width.")
@click.option("--seconds", default=6.0, help="The length of a turn.")
@click.option("--rounds", default=3)
def main(delay_ms: float, size: tuple[int, int], seconds: float, rounds: int) -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        ctypes.CDLL(str(standin.build(folder)))
        npu = standin.Npu(folder, [SAMPLE], cores=CORES, delay_ms=delay_ms, log=False)
        os.environ.update(npu.env)
        sys.path.append(str(standin.STANDINS))

        detectors = {
            name: stack.enter_context(
                Detector(npu.model, "rk3588", anchors=V5_ANCHORS, **options)
            )
            for name, options in {
                "edgepost": {},
                "edgepost --zero-copy": {"zero_copy": True},
                "edgepost --workers 6": {"workers": 6},
                "edgepost --runtime rknnlite": {"runtime": "rknnlite"},
            }.items()
        }
        frames, ours = video(size), detectors["edgepost"]
        script = _demo_script(npu.model, ours.layout, 0)
        for detector in detectors.values():
            check_agreement(detector(frames[0]), script(frames[0]))

        own, cores = threading.local(), count()

        def give_thread_a_core() -> None:
            own.script = _demo_script(npu.model, ours.layout, 1 << next(cores))

        threads = ThreadPoolExecutor(CORES, initializer=give_thread_a_core)
        contenders = {
            **{name: detector.stream for name, detector in detectors.items()},
            "edgepost, a call per frame": partial(map, ours),
            "Demo script, a thread per core": partial(
                stack.enter_context(threads).map,
                lambda frame: own.script(frame),
                buffersize=2 * CORES,  # since Python 3.14
            ),
            "Demo script": partial(map, script),
        }
        rates = frame_rates(contenders, frames, seconds, rounds)
    print(f"{len(os.sched_getaffinity(0))} CPUs; frames of {size[1]}x{size[0]}")
    ideal = CORES * 1000 / delay_ms
    print_table(rates, {f"the ideal {ideal:.0f}": ideal, "demo": rates["Demo script"]})


def _demo_script(model: Path, layout: Layout, core_mask: int) -> DemoScript:
    from rknnlite.api import RKNNLite

    lite = RKNNLite()
    assert lite.load_rknn(str(model)) == lite.init_runtime(core_mask=core_mask) == 0
    return DemoScript(layout, lambda rgb: lite.inference([rgb[None]]))


if __name__ == "__main__":
    main()
