import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edgepost.coco import category_ids, result_rows
from edgepost.detections import Detections
from edgepost.layout.names import default_names
from edgepost.masks import MaskLogits


def test_category_ids():
    ids = category_ids(default_names(80))
    assert (ids[0], ids[11], ids[79]) == (1, 13, 90)
    assert [*category_ids(["cat", "dog"])] == [1, 2]


def test_a_row_has_a_corner_and_a_size():
    found = Detections(np.float32([[1, 2, 4, 8]]), np.float32([0.9]), np.array([1]))
    assert result_rows(found, "a", [5, 7]) == [
        {"image_id": "a", "category_id": 7, "bbox": [1, 2, 3, 6], "score": 0.9}
    ]


@pytest.mark.parametrize("bias", [-9, 0, 9])
@pytest.mark.parametrize(
    "box", [(0, 0, 12, 9), (3, 2, 8, 7), (5, 0, 12, 9), (0, 4, 3, 9), (12, 9, 12, 9)]
)
def test_the_evaluator_decodes_the_masks(box, bias):
    mask = pytest.importorskip("faster_coco_eval").mask
    crop = np.random.default_rng(0).normal(bias, 1, (9, 12)).astype(np.float32)
    logits = MaskLogits([crop], [(0, 0, 12, 9)], [box], (9, 12), (1, 1))
    found = Detections(np.float32([box]), np.ones(1), np.array([0]), mask_logits=logits)
    runs = result_rows(found, 1, [1])[0]["segmentation"]
    assert sum(runs["counts"]) == 9 * 12
    assert_array_equal(mask.decode(mask.frPyObjects([runs], 9, 12)[0]), found.mask[0])
