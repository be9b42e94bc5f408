"""Puts scores into the order of the results."""

from __future__ import annotations

import numpy as np

from edgepost.layout.options import MAX_CANDIDATES
from edgepost.types import Array

# NumPy takes a while to convert a Python number.
_HIGH_HALF, _LOW_HALF = np.array(-1 << 32), np.array(0xFFFFFFFF)


def best_first(scores: Array, conf: float) -> Array:
    """Returns the flat indices of the best scores above `conf`; earlier wins a tie."""
    (above,) = (scores > conf).ravel().nonzero()
    # Scores order like their bits. With the index in the key there are no ties, and
    # NumPy's unstable selection and sort are several times quicker.
    keys: Array = scores.take(above).view(np.int32).astype(np.int64)
    keys *= _HIGH_HALF
    keys += above
    if len(keys) > MAX_CANDIDATES:
        keys = np.partition(keys, MAX_CANDIDATES)[:MAX_CANDIDATES]
    keys.sort()
    keys &= _LOW_HALF
    return keys
