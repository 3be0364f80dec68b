"""How much each group of terms may matter, by expectation propagation (Minka 2001).

A group's scale has a prior with much weight near zero and a long tail. Given the other groups, its posterior on a
grid takes one eigendecomposition. The group then gets the one scale under which its coefficients are as large as
under that whole posterior. Unlike the likeliest scale, this does not collapse while the rows are few.
"""

import numpy as np

from dobandit.arrays import Floats, Ints

_GRID = np.geomspace(1e-3, 1e2, 26)  # multiples of a group's typical scale
# The prior density of the log scale rises as the first power of these, and falls as the second.
_RISE, _FALL = 0.5, 3.0
_LOG_PRIOR = _RISE * np.log(_GRID) - (_RISE + _FALL) / 2 * np.log1p(_GRID**2)


def rotated(covariance: Floats, mean: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """The posterior's variances and means along each group's own principal axes."""
    variances, means, starts = np.empty(len(mean)), np.empty(len(mean)), sizes.cumsum() - sizes
    for size in set(sizes.tolist()):
        places = starts[sizes == size, None] + np.arange(size)
        variances[places], axes = np.linalg.eigh(covariance[places[:, :, None], places[:, None]])
        means[places] = (mean[places][:, None] @ axes)[:, 0]
    return variances, means


def matched(variances: Floats, means: Floats, sizes: Ints, multiples: Floats) -> Floats:
    """Each group's new multiple of its typical scale. The posterior is in units of the present scales."""
    starts, variances = sizes.cumsum() - sizes, variances.clip(1e-15, 1.0)
    precisions, shifts = 1 / variances[:, None] - 1, (means / variances)[:, None]  # of the rows alone
    priors = np.square(_GRID / multiples[:, None]).repeat(sizes, axis=0)
    posteriors = priors / (1 + priors * precisions)
    # Less its limit for a flat prior, so that very many rows cost no accuracy.
    misfits = shifts**2 / ((precisions + 1e-9) * (1 + priors * (precisions + 1e-9)))
    logs = _LOG_PRIOR - np.add.reduceat(np.log1p(priors * precisions) + misfits, starts) / 2
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    squares = np.add.reduceat(posteriors + np.square(posteriors * shifts), starts)
    # Where the rows settle a group, its size no longer depends on the scale, which then goes by its own mean.
    wanted = (weights * squares).sum(axis=1) / weights.sum(axis=1)
    above = (squares < wanted[:, None]).sum(axis=1).clip(1, len(_GRID) - 1)
    low, high = (np.log(squares[np.arange(len(sizes)), above - step]) for step in (1, 0))
    share = ((np.log(wanted) - low) / np.maximum(high - low, 1e-12)).clip(0, 1)
    found = _GRID[above - 1] * (_GRID[1] / _GRID[0]) ** share
    return np.minimum(found, np.sqrt(weights @ _GRID**2 / weights.sum(axis=1)))
