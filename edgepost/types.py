"""Type aliases that every layer shares."""

import os
from typing import Any, Tuple, Union

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = Tuple[int, ...]
Size = Tuple[int, int]  # (height, width)
Window = Tuple[slice, slice]  # rows and columns
PathLike = Union[str, "os.PathLike[str]"]
