"""The upper bounds of kl-UCB (Cappé, Garivier, Maillard, Munos and Stoltz 2013)."""

import math

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled
from dobandit.models.moments import Moments

_ALMOST_ONE = 1 - 1e-12  # At 1 the divergence is infinite.
_PRECISION = 1e-4  # After a Newton step of this share of the distance left, the next would be its square.
# An arm that is this near to the leader has its bound solved for, since the two may be tied.
_SLACK = 1 + 1e-6
_TIED = 1e-12  # Bounds this near differ only by rounding.


@compiled
def entropy(mean: float) -> float:
    return -mean * math.log(mean) - (1 - mean) * math.log(1 - mean) if 0 < mean < 1 else 0.0


@compiled
def upper_bound(mean: float, mean_entropy: float, radius: float) -> float:
    """The largest q with KL(mean, q) <= radius, by Newton's method from above, where it cannot overshoot."""
    if mean >= _ALMOST_ONE:
        return 1.0
    # KL(p, q) >= (q - p)^2 / (2 v), where v is the largest x (1 - x) between p and q.
    bound = mean + math.sqrt(2 * radius * (mean * (1 - mean) if mean > 0.5 else 0.25))
    if bound >= _ALMOST_ONE:
        bound = min(1 - math.exp(-(radius + mean_entropy) / (1 - mean)), _ALMOST_ONE)
    for _ in range(50):
        excess = -mean_entropy - mean * math.log(bound) - (1 - mean) * math.log(1 - bound) - radius
        if excess <= 0:
            break
        step = excess * bound * (1 - bound) / (bound - mean)
        bound -= step
        if step < _PRECISION * min(bound - mean, 1 - bound):
            break
    return bound


@compiled
def share_highest(moments: Moments, entropies: Floats, costs: Floats, rounds: float, chances: Floats) -> None:
    """Split a chance of 1 between the arms whose upper bound, less their cost, is highest.

    The allowance is log t + 3 log log t. `chances` must hold zeros.
    """
    leader, tied = 0, 0
    for arm in range(len(costs)):
        if moments[arm]["count"] == 0:
            chances[arm], tied = 1.0, tied + 1
        elif moments[arm]["count"] > moments[leader]["count"]:
            leader = arm
    if tied == 0:
        log_rounds = math.log(max(rounds, 3.0))
        tied = _mark_highest(
            moments, entropies, costs, log_rounds + 3 * math.log(log_rounds), leader, chances
        )
    for arm in range(len(costs) if tied > 1 else 0):
        chances[arm] /= tied


@compiled
def _mark_highest(
    moments: Moments, entropies: Floats, costs: Floats, allowance: float, leader: int, marks: Floats
) -> int:
    """Only the most played arm's bound is solved for. Whether another's is higher takes one divergence."""
    own = moments[leader]
    highest = upper_bound(own["mean"], entropies[leader], allowance / own["count"]) - costs[leader]
    marks[leader], tied = 1.0, 1
    logged, log_win, log_loss = -1.0, 0.0, 0.0  # All arms of equal cost share these logarithms.
    for arm in range(len(costs)):
        plays, mean, needed = moments[arm]["count"], moments[arm]["mean"], highest + costs[arm]
        if arm == leader or (mean < needed and needed >= 1):
            continue
        if mean < needed:
            if needed != logged:
                logged, log_win, log_loss = needed, math.log(needed), math.log(1 - needed)
            if plays * (-entropies[arm] - mean * log_win - (1 - mean) * log_loss) > allowance * _SLACK:
                continue
        bound = upper_bound(mean, entropies[arm], allowance / plays) - costs[arm]
        if bound > highest + _TIED:
            highest, tied = bound, 0
            for other in range(len(marks)):
                marks[other] = 0.0
        if bound >= highest - _TIED:
            marks[arm], tied = 1.0, tied + 1
    return tied
