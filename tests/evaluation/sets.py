"""Small data sets, on which the toy model is perfect."""

import json
from pathlib import Path

SCENES = {
    "a": [(64, 96, "red")],
    "b": [(64, 64, "blue"), (160, 224, "red")],
    "empty": [],
}


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
    return Path(path)


def write_coco(path, change=lambda data: None):
    """The ids are in another order than the model's classes."""
    ids = {"blue": 3, "red": 7}
    data = {
        "images": [
            {"id": stem, "file_name": f"{stem}.png", "height": 256, "width": 320}
            for stem in SCENES
        ],
        "annotations": [
            {"image_id": stem, "category_id": ids[c], "bbox": [x - 42, y - 29, 116, 90]}
            for stem, squares in SCENES.items()
            for y, x, c in squares
        ],
        "categories": [{"id": each, "name": name} for name, each in ids.items()],
    }
    change(data)
    return write(path, json.dumps(data))
