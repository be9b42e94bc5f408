"""The constants and structs of kernels/job.cuh, member for member."""

import numpy as np

THREADS = 512
ELEMENT_TYPES = ("int8", "uint8", "float16", "float32")


def _members(dtype: object, names: str) -> "list[tuple[str, object]]":
    return [(name, dtype) for name in names.split()]


FIELD = np.dtype(
    _members("i4", "tensor element_type first_offset image_step row_step column_step")
    + _members("i4", "table_zero sigmoid")
)
TILE = np.dtype(
    _members(FIELD, "box objectness classes")
    + _members("i4", "objectness_offset first_cell begin end columns")
    + _members("f4", "gate stride anchor_width anchor_height")
)
JOB = np.dtype(
    _members("u8", "tiles offsets tables wanted_classes")
    + _members("u8", "counters keys cell_boxes rival_boxes rival_classes")
    + _members("u8", "result_boxes result_scores result_classes result_counts")
    + _members("i4", "cell_count class_count key_capacity max_candidates max_det")
    + _members("i4", "multi_label agnostic fast_nms")
    + _members("f4", "conf iou best_possible_score")
    + _members("i4", "padding")
)
