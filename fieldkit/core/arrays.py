"""This module defines the array type of all signatures. An array's name gives its frame and its unit."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def ranks(counts: Array) -> Array:
    """Count from zero up to each of ``counts`` in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
