import json
from pathlib import Path

import cv2
import pytest

from tests import toy_model
from tests.evaluation.sets import SCENES, write, write_coco


@pytest.fixture
def scored(edgepost):
    """Writes the toy scenes in both formats; returns what `eval --json` prints."""
    pytest.importorskip("faster_coco_eval")
    Path("set/images/val").mkdir(parents=True)
    for stem, squares in SCENES.items():
        cv2.imwrite(f"set/images/val/{stem}.png", toy_model.picture(squares=squares))
        rows = [
            f"{int(colour == 'blue')} {(x + 16) / 320} {(y + 16) / 256} "
            f"{116 / 320} {90 / 256}\n"
            for y, x, colour in squares
        ]
        if rows:
            write(f"set/labels/val/{stem}.txt", "".join(rows))
    write("set/data.yaml", "val: images/val\nnames: [red, blue]\n")
    write_coco("set/annotations/instances_val.json")

    def run(options="", data="set/data.yaml", model="toy.onnx --imgsz 320", status=0):
        line = f"eval --json --conf 0.1 --model {model} --data {data} {options}"
        printed = edgepost(line, status)
        return {"err": printed.err, **json.loads(printed.out or "{}")}

    return run
