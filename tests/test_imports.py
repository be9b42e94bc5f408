import re
import subprocess
import sys

import pytest

import edgepost
from edgepost.files import PACKAGE

# Each may import only from those before it.
LAYERS = [
    "layout",
    "backends",
    "postprocessor",
    "findings",
    "runtimes",
    "workers",
    "detector",
    "mqtt",
    "sources",
    "sinks",
    "tracking",
    "pipeline",
    "replay",
    "bench",
    "evaluation",
    "convert",
    "inspection",
    "cli",
]


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    source = "".join(file.read_text() for file in files)
    imported = set(re.findall(r"from edgepost(?:\.| import )(\w+)", source))
    assert imported
    assert not imported & set(LAYERS[LAYERS.index(layer) + 1 :])


def test_the_command_starts_without_heavy_imports():
    code = "import sys, edgepost.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent)
    assert not {b"numpy", b"cv2", b"yaml", b"logging"} & set(loaded.split())


def test_public_names_resolve():
    assert [
        getattr(edgepost, name).__name__ for name in edgepost.__all__
    ] == edgepost.__all__
