"""A PyTorch decode with torchvision's NMS, on the CPU or the GPU."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Sequence

import torch
import torchvision

from edgepost import Layout
from edgepost.layout.model import Level
from edgepost.types import Array


class TorchDecode:
    """For models with objectness, which the Ultralytics package does not read.

    It decodes all cells in place, thresholds on objectness, then picks classes.
    """

    def __init__(self, layout: Layout, conf: float, iou: float, device: str) -> None:
        self._layout, self._conf, self._iou = layout, conf, iou
        self._anchors = [
            torch.tensor(level.anchors, device=device).view(-1, 1, 1, 2)
            for level in layout.levels
        ]

    @torch.inference_mode()
    def __call__(self, outputs: Sequence[Any]) -> list[Array]:
        levels = [
            self._decoded(torch.as_tensor(outputs[level.box.tensor]), level, anchors)
            for level, anchors in zip(self._layout.levels, self._anchors)
        ]
        images = torch.cat(levels, 1) if levels[1:] else levels[0]
        return [*map(self._suppressed, images)]

    def _decoded(self, p: torch.Tensor, level: Level, anchors: Any) -> torch.Tensor:
        spec = self._layout.tensors[level.box.tensor]
        if not level.stride:
            return p
        p = p.to(torch.float32, copy=True)
        if spec.quantized:
            p.sub_(spec.zero_point).mul_(spec.scale)
        if level.classes.activation == "sigmoid":
            p.sigmoid_()
        images, _, rows, columns = p.shape
        p = p.view(images, level.boxes_per_cell, -1, rows, columns)
        p = p.permute(0, 1, 3, 4, 2)
        centre, size = p[..., :2], p[..., 2:4]
        if level.anchors:
            centre.mul_(2).add_(_grid(rows, columns, -0.5, p.device))
            size.mul_(2).square_().mul_(anchors)
        else:
            centre.add_(_grid(rows, columns, 0.0, p.device))
            size.exp_().mul_(level.stride)
        centre.mul_(level.stride)
        return p.reshape(images, -1, p.shape[-1])

    def _suppressed(self, cells: torch.Tensor) -> Array:
        cells = cells[cells[:, 4] > self._conf]
        best, label = cells[:, 5:].max(dim=1)
        half = cells[:, 2:4] / 2
        found = torch.column_stack(
            [cells[:, :2] - half, cells[:, :2] + half, best * cells[:, 4], label]
        )
        found = found[found[:, 4] > self._conf]
        kept = torchvision.ops.nms(
            found[:, :4] + found[:, 5:] * 4096, found[:, 4], self._iou
        )
        return found[kept[:300]].cpu().numpy()


@lru_cache(maxsize=None)
def _grid(rows: int, columns: int, origin: float, device: torch.device) -> torch.Tensor:
    y, x = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
    return (torch.stack([x, y], dim=-1) + origin).to(device)
