"""Runs the CUDA tests on a GPU where there is one, and on stand-ins elsewhere."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from edgepost.backends.cuda.compiler import find_nvcc

STANDINS = Path(__file__).parent / "standins" / "cuda"
REAL_NVCC = find_nvcc()
_PROBE = "import pycuda.driver as cuda; cuda.init(); cuda.Device(0)"
HAS_GPU = not subprocess.run(
    [sys.executable, "-c", _PROBE], capture_output=True
).returncode

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EDGEPOST_TEST_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_report_header():
    return (
        f"CUDA tests run on: {'the GPU' if HAS_GPU else 'the CPU, through stand-ins'}"
    )


@pytest.fixture(scope="session")
def cuda(tmp_path_factory):
    """Makes the CUDA backend usable, in child processes too; returns the driver."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        if not HAS_GPU:
            if not shutil.which("c++"):
                pytest.skip("needs a GPU with PyCUDA, or a C++ compiler")
            patch.syspath_prepend(STANDINS)
            patch.setenv("PYTHONPATH", str(STANDINS), prepend=os.pathsep)
            patch.setenv("PATH", str(STANDINS / "bin"), prepend=os.pathsep)
        import pycuda.driver

        yield pycuda.driver


@pytest.fixture(scope="session", params=["numpy", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture(scope="session")
def corpus():
    """A folder with models/ and recordings/, which are not all ours to ship."""
    if not os.environ.get("EDGEPOST_CORPUS"):
        pytest.skip("EDGEPOST_CORPUS is not set")
    return Path(os.environ["EDGEPOST_CORPUS"])
