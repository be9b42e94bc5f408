import re
from pathlib import Path

import cv2

from tests import recorded, toy_model

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    toy_model.save("yolov5n-heads.onnx")
    cv2.imwrite("street.jpg", toy_model.picture(size=(480, 640)))
    names = {"outputs": recorded.load()[1]}
    exec("\n".join(re.findall(r"```python\n(.*?)```", README, re.S)), names)
    assert capsys.readouterr().out.startswith("red 0.9")
    assert names["found"].class_id.tolist() == [0, 15, 41, 60]
