"""One number for each row of numbers, so that rows can be sorted and looked up."""

from functools import cache

import numpy as np

from dobandit.arrays import Floats, Ints


@cache
def multipliers(width: int) -> Ints:
    """Odd numbers, from a bit generator whose stream NumPy keeps fixed. Sums of their multiples wrap around."""
    return np.random.PCG64(0).random_raw(width).view(np.int64) | 1


def hashed(rows: Ints) -> Ints:
    """Two different rows have the same hash with a chance of about 2⁻⁶⁰."""
    return rows @ multipliers(rows.shape[-1])


def hashed_floats(rows: Floats) -> Ints:
    """Floats often differ only in their highest bits, which a multiple would lose, so they are cut into parts."""
    return hashed(np.ascontiguousarray(np.where(np.isnan(rows), np.inf, rows + 0.0)).view(np.uint16))


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Where each different key is found, in the keys' sorted order, and for every key which of those it is."""
    order = keys.argsort(kind="stable")
    ordered, is_new = keys[order], np.ones(len(keys), dtype=bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    same = np.empty(len(keys), dtype=np.int64)
    same[order] = is_new.cumsum() - 1
    return order[is_new], same
