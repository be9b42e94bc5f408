"""The result semantics, slow and obvious. No code is shared with edgepost."""

import numpy as np


def detect(
    heads,
    strides,
    anchors,
    logits,
    conf=0.25,
    iou=0.45,
    max_det=300,
    classes=None,
    agnostic=False,
    multi_label=False,
    nms="exact",
):
    """Returns rows of x1, y1, x2, y2, score, class for one image.

    `heads` holds real values as (anchor, row, column, 5 + classes), by rising stride.
    """
    candidates = []
    for head, stride, sizes in zip(heads, strides, anchors):
        for anchor, row, column in np.ndindex(head.shape[:3]):
            values = head[anchor, row, column].astype(np.float64)
            if not np.isfinite(values).all():
                continue
            exact = 1 / (1 + np.exp(-values)) if logits else values
            # Models compute in float32, and its rounding decides which scores tie.
            p = exact.astype(np.float32)
            scores = p[4] * p[5:]
            x = (2 * exact[0] - 0.5 + column) * stride
            y = (2 * exact[1] - 0.5 + row) * stride
            width, height = (2 * exact[2:4]) ** 2 * sizes[anchor]
            box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            for label in range(len(scores)) if multi_label else [values[5:].argmax()]:
                wanted = classes is None or label in classes
                if wanted and scores[label] > np.float32(conf):
                    candidates.append((*box, scores[label], label))
    candidates.sort(key=lambda candidate: -candidate[4])
    rows = np.array(candidates[:30_000], np.float64).reshape(-1, 6)

    suppressed = np.zeros(len(rows), bool)
    kept = []
    for index, best in enumerate(rows):
        if not suppressed[index]:
            kept.append(index)
            if len(kept) == max_det:
                break
        elif nms == "exact":
            continue
        worse = index + 1 + np.flatnonzero(agnostic | (rows[index + 1 :, 5] == best[5]))
        suppressed[worse] |= overlap(best, rows[worse]) > iou
    return rows[kept]


def overlap(box, others):
    sides = np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    union = (
        (box[2:4] - box[:2]).prod() + (others[:, 2:4] - others[:, :2]).prod(1) - shared
    )
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def assert_matches(found, rows, box_tolerance=2e-3):
    rows = np.array(rows).reshape(-1, 6)
    assert found.class_id.tolist() == rows[:, 5].tolist()
    np.testing.assert_allclose(found.confidence, rows[:, 4], rtol=0, atol=1e-6)
    np.testing.assert_allclose(found.xyxy, rows[:, :4], rtol=0, atol=box_tolerance)
