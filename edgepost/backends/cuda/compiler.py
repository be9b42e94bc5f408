"""Compiles the kernels with nvcc once, and caches the binary."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from edgepost.errors import BackendError
from edgepost.files import shipped_folder

KERNELS = shipped_folder("kernels")
FLAGS = ("--cubin", "-std=c++14", "--fmad=false")

_DIGEST_SIZE = hashlib.sha256().digest_size


def kernel_binary(architecture: str) -> bytes:
    """Returns the cubin for an architecture such as "sm_87"."""
    recipe = hashlib.sha256(" ".join(FLAGS).encode())
    for source in sorted(KERNELS.glob("*.cu*")):
        recipe.update(source.read_bytes())
    entry = _cache_folder() / f"{architecture}-{recipe.hexdigest()[:24]}.bin"
    with suppress(OSError):
        # Boards lose power mid-write, and the driver crashes on a torn cubin.
        stored = entry.read_bytes()
        digest, binary = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        if hashlib.sha256(binary).digest() == digest:
            return binary
    binary = compile_kernels(architecture)
    with suppress(OSError):  # a read-only home only costs the next start some seconds
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(hashlib.sha256(binary).digest() + binary)
    return binary


def compile_kernels(architecture: str) -> bytes:
    nvcc = find_nvcc()
    if nvcc is None:
        raise BackendError(
            "The CUDA backend compiles its kernels on first use, but nvcc is not on "
            "PATH, under CUDA_HOME or in /usr/local/cuda. Install the CUDA toolkit "
            "(on a Jetson: sudo apt install nvidia-jetpack)."
        )
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "postprocess.cubin")
        source = KERNELS / "postprocess.cu"
        command = [nvcc, *FLAGS, f"-arch={architecture}", f"-o={binary}", str(source)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise BackendError(
                f"{nvcc} cannot compile the kernels for {architecture}. Check that "
                f"the CUDA toolkit supports this GPU. It said:\n{result.stderr.strip()}"
            )
        return binary.read_bytes()


def find_nvcc() -> str | None:
    """Also looks where JetPack puts nvcc, which is not on PATH."""
    homes = filter(None, [os.environ.get("CUDA_HOME"), "/usr/local/cuda"])
    folders = [*os.get_exec_path(), *(f"{home}/bin" for home in homes)]
    return shutil.which("nvcc", path=os.pathsep.join(folders))


def _cache_folder() -> Path:
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises without a user)
    return Path(os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache", "edgepost")
