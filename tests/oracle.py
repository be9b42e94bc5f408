"""The result semantics, slow and obvious. No code is shared with edgepost."""

import numpy as np


def detect(heads, strides, anchors, logits, **options):
    """Returns rows of x1, y1, x2, y2, score, class for one image of anchored heads.

    `heads` holds real values as (anchor, row, column, 5 + classes), by rising stride.
    """
    cells = []
    for head, stride, sizes in zip(heads, strides, anchors):
        for anchor, row, column in np.ndindex(head.shape[:3]):
            values = head[anchor, row, column].astype(np.float64)
            if not np.isfinite(values).all():
                continue
            exact = sigmoid(values) if logits else values
            # Models compute in float32, and its rounding decides which scores tie.
            p = exact.astype(np.float32)
            x = (2 * exact[0] - 0.5 + column) * stride
            y = (2 * exact[1] - 0.5 + row) * stride
            box = corners(x, y, *(2 * exact[2:4]) ** 2 * sizes[anchor])
            cells.append((box, p[4] * p[5:], values[5:].argmax(), ()))
    return select(cells, **options)


def detect_free(levels, strides, size, coding, logits, extras=None, **options):
    """The same without anchors; extras follow the class in each row.

    Each level maps roles to real values as (channel, row, column).
    """
    cells = []
    for level, stride in zip(levels, strides):
        for row, column in np.ndindex(level["box"].shape[1:]):
            own = {role: x[:, row, column].astype(float) for role, x in level.items()}
            if not all(np.isfinite(values).all() for values in own.values()):
                continue
            scores = np.float32(1)
            for role in own.keys() & {"objectness", "classes"}:
                p = sigmoid(own[role]) if logits else own[role]
                scores = scores * p.astype(np.float32)
            more = _extras(own, extras, column, row, stride, size)
            angle = more[0] if "angle" in own else 0
            box = _box(own["box"], coding, column, row, stride, size, angle)
            cells.append((box, scores, own["classes"].argmax(), more))
    return select(cells, rotated="angle" in levels[0], **options)


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def corners(x, y, width, height):
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _box(v, coding, column, row, stride, size, angle):
    if coding.endswith(("xywhn", "xyxyn")):
        v = v * [size[1], size[0], size[1], size[0]]
    if coding.startswith("xy"):
        return corners(*v) if "wh" in coding else tuple(v)
    if coding == "exponential":
        return corners(*np.array([v[0] + column, v[1] + row, *np.exp(v[2:])]) * stride)
    if coding == "distribution":
        weights = np.exp(v.reshape(4, -1))
        v = weights @ np.arange(weights.shape[1]) / weights.sum(axis=1)
    left, top, right, bottom = v
    across, down = (right - left) / 2, (bottom - top) / 2
    x = column + 0.5 + across * np.cos(angle) - down * np.sin(angle)
    y = row + 0.5 + across * np.sin(angle) + down * np.cos(angle)
    return corners(*np.array([x, y, left + right, top + bottom]) * stride)


def _extras(own, coding, column, row, stride, size):
    if "angle" in own:
        return own["angle"] if coding == "radians" else (own["angle"] - 0.25) * np.pi
    if "keypoints" not in own:
        return own.get("coefficients", [])
    points = own["keypoints"].reshape(-1, 3)
    if coding == "normalised":
        points[:, :2] *= size[::-1]
    elif coding != "pixels":
        factor, origin = (2, 0) if coding == "half_offsets" else (1, 0.5)
        points[:, :2] = (points[:, :2] * factor + origin + [column, row]) * stride
        points[:, 2] = sigmoid(points[:, 2])
    return points.ravel()


def select(
    cells,
    conf=0.25,
    iou=0.45,
    max_det=300,
    classes=None,
    agnostic=False,
    multi_label=False,
    nms="exact",
    end2end=False,
    rotated=False,
):
    """Takes each cell's corners, scores, best class and extras."""
    candidates = [
        (*box, scores[label], label, *extras)
        for box, scores, best, extras in cells
        for label in (range(len(scores)) if multi_label or end2end else [best])
        if (classes is None or label in classes) and scores[label] > np.float32(conf)
    ]
    candidates.sort(key=lambda candidate: -candidate[4])
    width = 6 + (len(cells[0][3]) if cells else 0)
    rows = np.array(candidates[:30_000], np.float64).reshape(-1, width)
    if end2end:
        return rows[:max_det]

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
        suppressed[worse] |= (probiou if rotated else overlap)(best, rows[worse]) > iou
    return rows[kept]


def overlap(box, others):
    sides = np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    union = (
        (box[2:4] - box[:2]).prod() + (others[:, 2:4] - others[:, :2]).prod(1) - shared
    )
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def probiou(box, others):
    """From the definition: the Hellinger distance between two Gaussians."""

    def gaussian(rows):
        cosine, sine = np.cos(rows[:, 6]), np.sin(rows[:, 6])
        turn = np.array([[cosine, -sine], [sine, cosine]]).transpose(2, 0, 1)
        axes = turn * (rows[:, None, 2:4] - rows[:, None, :2])
        return (rows[:, :2] + rows[:, 2:4]) / 2, axes @ axes.transpose(0, 2, 1) / 12

    (mean, spread), (means, spreads) = gaussian(box[None]), gaussian(others)
    between, step = (spread + spreads) / 2, means - mean
    distance = np.einsum("ni,nij,nj->n", step, np.linalg.inv(between), step) / 8
    volumes = np.linalg.det(spread) * np.linalg.det(spreads)
    distance += np.log(np.linalg.det(between) / np.sqrt(volumes)) / 2
    return 1 - np.sqrt(1 - np.exp(-distance) + 1e-7)


def mask_logits(coefficients, prototypes, box, size, gain=1, pad=(0, 0)):
    """Returns bilinear logits at `size`, and -1 outside the box.

    `gain` and `pad` lead from those pixels to the prototypes' pixels, down and across.
    """
    logits = np.tensordot(coefficients, prototypes, 1)
    for axis, scale, shift in zip((0, 1), np.broadcast_to(gain, 2), pad):
        places = (np.arange(size[axis]) + 0.5) * scale + shift - 0.5
        known = np.arange(logits.shape[axis])
        weights = np.array(
            [np.interp(places, known, unit) for unit in np.eye(len(known))]
        )
        logits = logits @ weights if axis else weights.T @ logits
    y, x = np.indices(size)
    inside = (box[0] <= x) & (x < box[2]) & (box[1] <= y) & (y < box[3])
    return np.where(inside, logits, -1)


def assert_mask(mask, logits):
    # OpenCV 4 rounds a sample's place to 1/32 of a prototype pixel.
    clear = np.abs(logits) > 0.04 * np.abs(logits).max()
    np.testing.assert_array_equal(mask[clear], logits[clear] > 0)


def unturned(found):
    """Returns the corners that `assert_matches` expects: before any rotation."""
    if found.xywhr is None:
        return found.xyxy
    return np.transpose(corners(*found.xywhr[:, :4].T))


def assert_matches(found, rows, box_tolerance=2e-3):
    rows = np.array(rows).reshape(-1, np.shape(rows)[-1] or 6)
    assert found.class_id.tolist() == rows[:, 5].tolist()
    np.testing.assert_allclose(found.confidence, rows[:, 4], rtol=0, atol=1e-6)
    np.testing.assert_allclose(unturned(found), rows[:, :4], rtol=0, atol=box_tolerance)
    if found.xywhr is not None:
        np.testing.assert_allclose(found.xywhr[:, 4], rows[:, 6], rtol=0, atol=1e-5)
    if found.keypoints is not None:
        expected = rows[:, 6:].reshape(found.keypoints.shape)
        np.testing.assert_allclose(
            found.keypoints, expected, rtol=0, atol=box_tolerance
        )
