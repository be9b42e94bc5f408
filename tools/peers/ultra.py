"""Ultralytics' own decode, NMS and masks, run on the same tensors."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import torch
import torchvision  # noqa: F401 (Ultralytics uses its quicker NMS if it is loaded)
from ultralytics.nn.modules.head import OBB, Detect
from ultralytics.utils import nms, ops

from edgepost import Layout, Letterbox
from edgepost.layout.codings import ANGLE_CODINGS, BOX_CODINGS
from edgepost.layout.model import Field


class UltralyticsPeer:
    """Dequantizes and joins the tensors, and leaves the rest to the package.

    It reads anchor-free NCHW heads and stock tensors. Masks are built at picture size.
    """

    def __init__(self, layout: Layout, conf: float, iou: float, device: str) -> None:
        self._layout, self._conf, self._iou = layout, conf, iou
        self._head = None
        if not BOX_CODINGS[layout.box_coding].decoded:
            kind = OBB if layout.task == "obb" else Detect
            bins, count = layout.levels[0].box.count // 4, len(layout.levels)
            head = kind(len(layout.names), reg_max=bins, ch=[16] * count).to(device)
            head.stride = torch.tensor([lv.stride for lv in layout.levels])
            head.xyxy = layout.end2end
            self._head = head
            self._grids = [
                torch.empty(1, 0, *grid, device=device)
                for grid in layout.geometry.grids
            ]

    @torch.inference_mode()
    def __call__(
        self, outputs: Sequence[Any], letterbox: Letterbox | None = None
    ) -> Any:
        layout = self._layout
        used = {index: self._real(outputs, index) for index in layout.geometry.held}
        stock = self._decoded(used) if self._head else used[layout.levels[0].box.tensor]
        images = nms.non_max_suppression(
            stock,
            self._conf,
            self._iou,
            nc=len(layout.names),
            rotated=layout.task == "obb",
            end2end=layout.end2end,
        )
        if letterbox is None:
            return [rows.cpu().numpy() for rows in images]
        (rows,), size = images, letterbox.picture_size
        # Its own scaling guesses the padding, so it is given ours.
        place = (letterbox.gain,) * 2, (letterbox.pad_left, letterbox.pad_top)
        ops.scale_boxes(layout.input_size, rows[:, :4], size, place)
        prototypes = used[layout.prototypes.tensor][0]
        masks = ops.process_mask_native(prototypes, rows[:, 6:], rows[:, :4], size)
        return rows.cpu().numpy(), masks.cpu().numpy().view(np.bool_)

    def _real(self, outputs: Sequence[Any], index: int) -> torch.Tensor:
        spec, tensor = self._layout.tensors[index], torch.as_tensor(outputs[index])
        if spec.quantized:
            return tensor.float().sub_(spec.zero_point).mul_(spec.scale)
        return tensor.float()

    def _decoded(self, used: dict[int, torch.Tensor]) -> torch.Tensor:
        def part(field: Field) -> torch.Tensor:
            channels = self._layout.tensors[field.tensor].channels
            flat = used[field.tensor].view(len(used[field.tensor]), channels, -1)
            return flat[:, field.channel : field.channel + field.count]

        joined = {}
        for role, first in self._layout.levels[0].fields.items():
            if role != "score_sum":
                fields = dict.fromkeys(lv.fields[role] for lv in self._layout.levels)
                joined[role] = torch.cat([*map(part, fields)], 2)
                if first.activation == "sigmoid":
                    joined[role].sigmoid_()
        if "angle" in joined:
            factor, shift = ANGLE_CODINGS[self._layout.angle_coding]
            joined["angle"].mul_(factor).add_(shift)
        boxes = self._head._get_decode_boxes(
            {
                "boxes": joined.pop("box"),
                "feats": self._grids,
                "angle": joined.get("angle"),
            }
        )
        stock = torch.cat([boxes, *joined.values()], 1)
        if self._layout.end2end:
            return self._head.postprocess(stock.permute(0, 2, 1))
        return stock
