import shlex
from types import SimpleNamespace

import cv2
import pytest

from edgepost.cli import main
from tests import toy_model


@pytest.fixture
def edgepost(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds toy.onnx and pictures/."""
    monkeypatch.chdir(tmp_path)
    toy_model.save(tmp_path / "toy.onnx")
    (tmp_path / "pictures").mkdir()
    cv2.imwrite("pictures/a.png", toy_model.picture(zoom=2))
    cv2.imwrite("pictures/b.png", toy_model.picture((320, 192), [(32, 32, "blue")], 2))

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
