"""The minimum-variance weighted average of dependent estimators (Lee and Bareinboim 2019)."""

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled

_PASSES = 40


@compiled
def least_variance(covariance: Floats, count: int, weights: Floats) -> None:
    """Write the non-negative weights, summing to 1, that give the first `count` estimators the least variance.

    They are proportional to the non-negative v that minimises v'Cv / 2 - sum(v), found by coordinate descent.
    """
    for one in range(count):
        weights[one] = 0.0
    total = 0.0
    for _ in range(_PASSES):
        moved, total = 0.0, 0.0
        for one in range(count):
            slope = -1.0
            for other in range(count):
                slope += covariance[one, other] * weights[other]
            new = max(0.0, weights[one] - slope / max(covariance[one, one], 1e-30))
            moved, total = moved + abs(new - weights[one]), total + new
            weights[one] = new
        if moved < 1e-3 * total:
            break
    for one in range(count):
        weights[one] /= total
