"""The types of arrays, and the parts in which large ones are worked out."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def no_ints() -> Ints:
    return np.empty(0, dtype=np.int64)


def parts(count: int, each: int, most: int = 4_000_000) -> Iterator[slice]:
    """Of `count` items that take `each` values, so that about `most` values are held at one time."""
    size = max(most // each, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
