"""A PyTorch decode with torchvision's NMS, on the CPU or the GPU."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Sequence

import torch
import torchvision

from edgepost import Layout
from edgepost.types import Array


class TorchDecode:
    """Decodes all cells in place, thresholds on objectness, then picks classes."""

    def __init__(self, layout: Layout, conf: float, iou: float, device: str) -> None:
        self._layout, self._conf, self._iou = layout, conf, iou
        self._anchors = [
            torch.tensor(level.anchors, device=device).view(-1, 1, 1, 2)
            for level in layout.levels
        ]

    @torch.inference_mode()
    def __call__(self, outputs: Sequence[Any]) -> Array:
        levels = []
        for level, anchors in zip(self._layout.levels, self._anchors):
            spec = self._layout.tensors[level.box.tensor]
            codes = torch.as_tensor(outputs[level.box.tensor])
            p = codes.float().sub_(spec.zero_point).mul_(spec.scale)
            if level.classes.activation == "sigmoid":
                p.sigmoid_()
            rows, columns = codes.shape[2:]
            p = p.view(len(anchors), -1, rows, columns).permute(0, 2, 3, 1)
            p[..., :2].mul_(2).add_(_grid(rows, columns, p.device)).mul_(level.stride)
            p[..., 2:4].mul_(2).square_().mul_(anchors)
            levels.append(p.reshape(-1, p.shape[-1]))
        cells = torch.cat(levels)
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
def _grid(rows: int, columns: int, device: torch.device) -> torch.Tensor:
    y, x = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
    return (torch.stack([x, y], dim=-1) - 0.5).to(device)
