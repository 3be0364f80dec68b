"""A hash map in one array of (key, value) rows, for code that may not allocate. Keys have 62 bits."""

import numpy as np

from dobandit.arrays import Ints
from dobandit.compiler.kernels import inlined


def new_map(entries: int) -> Ints:
    return np.zeros((1 << (2 * entries).bit_length(), 2), dtype=np.int64)


@inlined
def mixed(key: int, value: int) -> int:
    """Two polynomial hashes side by side. Nothing overflows, so Python and Numba agree."""
    high = ((key >> 31) * 1_103_515_245 + value + 1) % 2_147_483_647
    low = ((key & 2_147_483_647) * 1_664_525_017 + value * 40_503 + 7) % 2_147_483_629
    return (high << 31 | low) + 1


@inlined
def place_of(index: Ints, key: int) -> int:
    """The row that holds the key, or else the empty one where it belongs."""
    place = (key ^ key >> 31) & len(index) - 1
    while index[place, 0] != 0 and index[place, 0] != key:
        place = place + 1 & len(index) - 1
    return place
