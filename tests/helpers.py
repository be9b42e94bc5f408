"""Small things that several test modules need."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


class DeviceArray:
    def __init__(self, cuda, array, **interface):
        self.memory = cuda.mem_alloc(array.nbytes)
        cuda.memcpy_htod(self.memory, array)
        self.__cuda_array_interface__ = {
            "shape": array.shape,
            "typestr": array.dtype.str,
            "data": (int(self.memory), False),
            "version": 3,
            **interface,
        }


def loadable(model):
    """The ONNX Runtime for Python 3.8 lacks the ConvInteger that the corpus uses."""
    return sys.version_info >= (3, 9) or b"ConvInteger" not in model.read_bytes()


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=ROOT,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )


def own_threads():
    return {each for each in threading.enumerate() if each.name.startswith("edgepost")}


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value
