"""Times `edgepost eval` on a made-up data set of the size of COCO val2017.

python tools/benchmark_eval.py tests/data/recordings/yolov5n-sigmoid/000000004134
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edgepost.layout.names import default_names

PICTURES, OBJECTS, POINTS = 5000, 36781, 30


def write_set(recording: Path, folder: Path) -> Path:
    """Every picture is the one recording; a third of the objects are people."""
    described = json.loads(recording.with_suffix(".json").read_text())
    described = {k: v for k, v in described.items() if not k.startswith("expected")}
    height, width = described["image_hw"]
    images, annotations, random = [], [], np.random.default_rng(0)
    for index in range(PICTURES):
        name = described["image"] = f"{index}.jpg"
        images.append({"id": index, "file_name": name})
        (folder / f"{index}.json").write_text(json.dumps(described))
        (folder / f"{index}.npz").symlink_to(recording.with_suffix(".npz").resolve())
    turns = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    circle = (np.column_stack([np.cos(turns), np.sin(turns)]) + 1) / 2
    for _ in range(OBJECTS):
        corner, size = random.uniform(0.02, 0.5, (2, 2)) * (width, height)
        annotations.append(
            {
                "image_id": int(random.integers(PICTURES)),
                "category_id": int(random.integers(80)) * (random.random() > 0.3),
                "bbox": np.round([*corner, *size], 2).tolist(),
                "segmentation": [(corner + circle * size).round(2).ravel().tolist()],
            }
        )
    categories = [{"id": i, "name": name} for i, name in enumerate(default_names(80))]
    data = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "set.json").write_text(json.dumps(data))
    return folder / "set.json"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        file = write_set(Path(sys.argv[1]), Path(scratch))
        command = [sys.executable, "-m", "edgepost"]
        command += ["eval", "--model", scratch, "--data", file, "--no-check"]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{file.stat().st_size / 1e6:.0f} MB of JSON: "
            f"{time.perf_counter() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} "
            f"s of CPU, {used.ru_maxrss >> 10} MiB"
        )
