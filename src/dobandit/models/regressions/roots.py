"""The square root of a posterior's covariance."""

from typing import Any

import numpy as np

from dobandit.arrays import Floats

_SMALL_MATRIX = 32  # rows, up to which a general inverse is as quick


def inverse_root(precision: Floats) -> Floats:
    """R with RᵀR = (precision + I)⁻¹. Rows taken back, or rounding, can leave the precision a little indefinite."""
    try:
        return _inverse(np.linalg.cholesky(precision + np.eye(len(precision))))
    except np.linalg.LinAlgError:
        values, axes = np.linalg.eigh(precision)
        return (axes / np.sqrt(values.clip(0) + 1)).T


def _inverse(lower: Any) -> Any:
    """Of a triangular matrix, by halves. SciPy's would start a second pool of threads, which fights NumPy's."""
    if len(lower) <= _SMALL_MATRIX:
        return np.linalg.inv(lower)
    half, found = len(lower) // 2, np.zeros_like(lower)
    found[:half, :half], found[half:, half:] = _inverse(lower[:half, :half]), _inverse(lower[half:, half:])
    found[half:, :half] = -found[half:, half:] @ lower[half:, :half] @ found[:half, :half]
    return found
