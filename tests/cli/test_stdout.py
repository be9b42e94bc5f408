from pathlib import Path

import pytest

from edgepost.files import SAMPLE
from tests.helpers import python


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "arguments",
    [
        ["run"],
        ["inspect", str(SAMPLE)],
        ["bench", "--seconds", "0.01"],
        ["doctor"],
        ["record", "pictures", "--model", "toy.onnx"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_full_disk_is_explained(edgepost, arguments):
    ran = python(
        f"import os; os.chdir({str(Path.cwd())!r}); "
        "os.dup2(os.open('/dev/full', os.O_WRONLY), 1); "
        f"from edgepost.cli import main; main({arguments})"
    )
    assert ran.stderr.startswith("Error: Cannot write to standard output: No space")
