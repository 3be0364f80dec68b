"""Matrices of zeros and ones, for adding up many small groups of rows at once."""

from typing import Any

import numpy as np

from dobandit.arrays import Ints

_DENSE = 4_000  # Up to so many entries a dense product is faster, and SciPy need not be loaded.


def incidence(columns: Ints, lengths: Ints, width: int) -> Any:
    """Row i has ones in the next `lengths[i]` of these columns. It can be transposed, and multiplied with `@`."""
    if len(lengths) * width <= _DENSE:
        matrix = np.zeros((len(lengths), width))
        matrix[np.arange(len(lengths)).repeat(lengths), columns] = 1.0
        return matrix
    from scipy import sparse

    return sparse.csr_array(
        (np.ones(len(columns)), columns, np.append(0, lengths.cumsum())), (len(lengths), width)
    )
