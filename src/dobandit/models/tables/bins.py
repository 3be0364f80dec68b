"""Numbers as levels. A variable falls into quantile bins; a reward is split between two knots, keeping its mean."""

import math

from dobandit.arrays import Floats
from dobandit.compiler.kernels import inlined, kernel
from dobandit.models.moments import MEAN, PLAYS, SQUARES
from dobandit.models.tables.state import EDGES, FEATURE, SIZE, SLOT, Bins, Network

KEPT_ROWS = 512

_KNOT_QUANTILES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0)


@inlined
def level_of(network: Network, bins: Bins, variable: int, value: float) -> int:
    """The level of a value. An unrecorded one is -1, or the last level in a context."""
    row = network.variables[variable]
    if math.isnan(value):
        return row[SIZE] - 1 if row[FEATURE] >= 0 else -1
    if row[EDGES] < 0:
        return int(value)
    level = 0
    for edge in bins.edges[row[EDGES]]:
        level += int(value > edge)
    return level


@kernel
def between_knots(knots: Floats, score: float) -> tuple[int, int, float]:
    """The knots below and above a score, and the upper one's share. A score outside them takes a spare knot."""
    below, above, spare, lowest, highest = -1, -1, -1, math.inf, -math.inf
    for knot in range(len(knots)):
        if math.isnan(knots[knot]):
            spare = knot
            continue
        lowest, highest = min(lowest, knots[knot]), max(highest, knots[knot])
        if knots[knot] <= score and (below < 0 or knots[knot] > knots[below]):
            below = knot
        if knots[knot] >= score and (above < 0 or knots[knot] < knots[above]):
            above = knot
    if spare >= 0 and above < 0:
        above, knots[spare] = spare, max(score, 3 * highest - 2 * lowest) if below >= 0 else score
    elif spare >= 0 and below < 0:
        below, knots[spare] = spare, min(score, 3 * lowest - 2 * highest)
    if below < 0 or above < 0 or below == above:
        return max(below, above), max(below, above), 0.0
    return below, above, (score - knots[below]) / (knots[above] - knots[below])


@kernel
def knot_priors(bins: Bins, prior: Floats) -> None:
    """Half a row at a typical knot and less at a far one, so that none adds much more variance than a row does."""
    variance = bins.moments[SQUARES] / max(bins.moments[PLAYS], 1.0)
    for knot in range(len(bins.knots)):
        distance = bins.knots[knot] - bins.moments[MEAN]
        prior[knot] = (
            0.0 if math.isnan(distance) else 0.5 / (1 + distance * distance / max(variance, 1e-300)) + 1e-9
        )


@kernel
def place_edges(edges: Floats, bins: int, ordered: Floats) -> None:
    for edge in range(bins - 1):
        edges[edge] = ordered[(len(ordered) - 1) * (edge + 1) // bins]


@kernel
def place_knots(knots: Floats, ordered: Floats) -> None:
    for knot in range(len(knots)):
        knots[knot] = math.nan
    placed = 0
    for quantile in _KNOT_QUANTILES:
        value = ordered[int(quantile * (len(ordered) - 1))]
        if placed == 0 or value > knots[placed - 1]:
            knots[placed] = value
            placed += 1


@kernel
def place_from_kept(network: Network, bins: Bins) -> None:
    """Move the edges and knots that no log has settled to the quantiles of the kept rows."""
    for variable in range(len(network.variables)):
        row = network.variables[variable]
        if row[EDGES] >= 0 and not bins.settled[row[EDGES]]:
            count = _sort_kept(bins, row[SLOT])
            if count:
                place_edges(bins.edges[row[EDGES]], row[SIZE] - int(row[FEATURE] >= 0), bins.sorted[:count])
    if not bins.settled[-1]:
        count = _sort_kept(bins, -1)
        if count:
            place_knots(bins.knots, bins.sorted[:count])


@kernel
def _sort_kept(bins: Bins, slot: int) -> int:
    count = 0
    for row in range(bins.used[0]):
        value = bins.kept[row, slot]
        if not math.isnan(value):
            place = count
            while place and bins.sorted[place - 1] > value:
                bins.sorted[place] = bins.sorted[place - 1]
                place -= 1
            bins.sorted[place] = value
            count += 1
    return count
