"""Runs Ultralytics' architectures with random weights, and keeps its decoder's answers.

    python tools/make_fixtures.py tests/data/untrained

Each .npz holds the head's raw tensors, the stock export's tensor, and the detections.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
import torchvision  # noqa: F401 (Ultralytics uses its NMS if it is loaded)
from ultralytics.nn import tasks
from ultralytics.utils import nms, ops

SIZE = (128, 192)
CONF, IOU, TOP_K = 0.25, 0.45, 100
# The file's stem: the architecture, and changes to its configuration.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "yolov8-p2": ("yolov8n-p2", {"reg_max": 4}),
    "yolov8-p6": ("yolov8n-p6", {}),
    "yolov8-one-class": ("yolov8n", {"nc": 1}),
    "yolov8-obb": ("yolov8n-obb", {}),
    "yolov8-pose": ("yolov8n-pose", {"nc": 2, "kpt_shape": [5, 3], "reg_max": 8}),
    "yolov9": ("yolov9t", {"reg_max": 17}),
    "yolov10": ("yolov10n", {}),
    "yolo11-pose": ("yolo11n-pose", {"nc": 1, "kpt_shape": [4, 2], "reg_max": 8}),
    "yolo11-seg": ("yolo11n-seg", {"reg_max": 8}),
    "yolo26-obb": ("yolo26n-obb", {}),
    "yolo26-pose": ("yolo26n-pose", {"nc": 1, "kpt_shape": [5, 3]}),
    "yolo26-seg": ("yolo26n-seg", {}),
}
_EXTRA_BRANCHES = ("cv4_kpts", "cv4")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@torch.no_grad()
def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stem, (architecture, changes) in MODELS.items():
        torch.manual_seed(0)
        config = {**tasks.yaml_model_load(f"{architecture}.yaml"), "nc": 3, **changes}
        if "seg" in stem:
            config["head"][-1][3][1] = 8  # fewer prototypes keep the file small
        model = tasks.DetectionModel(config, verbose=False)
        arrays = run(model, one_to_one=stem.startswith(("yolov10", "yolo26")))
        np.savez_compressed(folder / f"{stem}.npz", **arrays)
        print(f"{stem}: {len(arrays['detections'])} detections")


def run(model: Any, one_to_one: bool) -> dict[str, Any]:
    head, picture = model.model[-1], torch.rand(1, 3, *SIZE)
    head.end2end, head.max_det = one_to_one, TOP_K
    prefix = "one2one_" if one_to_one else ""
    extra = next((name for name in _EXTRA_BRANCHES if hasattr(head, name)), None)
    branches = {"box": ("cv2", 3), "classes": ("cv3", -6.5), "extras": (extra, 0.3)}
    arrays: dict[str, Any] = {"size": SIZE, "strides": head.stride.int().numpy()}
    for role, (name, mean) in branches.items():
        for level, branch in enumerate(getattr(head, prefix + name) if name else ()):
            spread = 2.5 if role == "classes" else 0.8
            branch.register_forward_hook(keeper(arrays, f"{role}{level}", mean, spread))

    # In training mode the batch norms keep the signal alive through random weights.
    model.train()
    head.training, head.export = False, True
    if hasattr(head, "proto"):
        head.proto.training = False
        head.proto.register_forward_hook(keeper(arrays, "prototypes", 0, 1))
    result = model.predict(picture)
    stock, prototypes = result if isinstance(result, tuple) else (result, None)
    arrays["stock"] = stock.numpy().copy()

    rotated = hasattr(head, "ne")
    (rows,) = nms.non_max_suppression(
        stock, CONF, IOU, nc=head.nc, rotated=rotated, end2end=one_to_one
    )
    arrays["detections"] = rows.numpy()
    if prototypes is not None:
        masks = ops.process_mask(prototypes[0], rows[:, 6:], rows[:, :4], SIZE, True)
        arrays["masks"] = np.packbits(masks.numpy(), axis=-1)
    if hasattr(head, "kpt_shape"):
        arrays["keypoint_shape"] = head.kpt_shape
    return arrays


def keeper(arrays: dict[str, Any], key: str, mean: float, spread: float) -> Any:
    """Gives a tensor a trained model's range, in half precision, and keeps it."""

    def hook(module: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
        centred = output - output.mean((2, 3), keepdim=True)
        halved = (centred / centred.std() * spread + mean).half()
        arrays[key] = halved.numpy()
        return halved.float()

    return hook


if __name__ == "__main__":
    main()
