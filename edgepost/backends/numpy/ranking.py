"""Puts scores into the order of the results."""

from __future__ import annotations

import numpy as np

from edgepost.layout.options import MAX_CANDIDATES
from edgepost.types import Array


def best_first(scores: Array, conf: float) -> Array:
    """Returns the flat indices of the best scores above `conf`; earlier wins a tie."""
    above = np.flatnonzero(scores > np.float32(conf))
    # Scores order like their bits. With the index in the key there are no ties, and
    # NumPy's unstable selection and sort are several times quicker.
    keys = above - (scores.take(above).view(np.int32).astype(np.int64) << 32)
    if len(keys) > MAX_CANDIDATES:
        keys = np.partition(keys, MAX_CANDIDATES)[:MAX_CANDIDATES]
    keys.sort()
    indices: Array = keys & 0xFFFFFFFF
    return indices
