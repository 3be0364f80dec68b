"""Which assumptions the rows contradict, where a variable's conditions all have levels.

The diagram says that each variable, given a few earlier ones, depends on no other earlier variable, on nothing
about what was set, and not on which log a row is from. Each claim is tested within every stratum of the conditions,
and over all of them (Mantel and Haenszel 1959). Where strata may be thin, tail bounds stand in for p-values.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import chdtrc, xlogy

from dobandit.arrays import Floats, Ints
from dobandit.data.logs.counts import Counts, recorded_values
from dobandit.data.origins import origins
from dobandit.data.streams import thinned
from dobandit.diagrams.graph import members
from dobandit.identification.sources import View
from dobandit.models.regressions.assumed import Mend
from dobandit.problems.problem import Problem

FALSE_ALARMS = 0.02
"""What Bonferroni's bound splits among the tests. They are cautious, so a right diagram fails far less often."""

_AMPLE = 3.0  # The variance of a stratum's count from which it is nearly normal.
_MOST_PAIRS = 1_000_000  # of two variables' levels, for the test over all strata
_MOST_ROWS = 100_000  # distinct rows of a log that are looked at
_NEAREST = 30  # earlier variables tried against each


def strata_mends(problem: Problem, logs: Sequence[Counts], free: Sequence[str]) -> list[Mend]:
    """Nothing is claimed of how the `free` variables depend on each other."""
    diagram = problem.diagram
    graph = diagram.graph
    relevant = graph.ancestors(graph.bits([problem.reward, *problem.context])) | graph.bits(
        problem.manipulable
    )
    numeric = graph.bits(name for name in diagram.nodes if name not in problem.codes)
    regimes = []
    for origin in origins(problem, logs, numeric=True):
        table = _thinned(logs[origin.log].table.filter(set=origin.set_index))
        regimes.append((View(diagram, origin.source, relevant, 0), origin.log, table))
    edges = {slot: _terciles(logs, slot) for slot in members(numeric & relevant)}
    found: list[Mend] = []
    study = len(logs) - 1 if logs and logs[-1].is_study else None
    for slot in members(relevant):
        alike = defaultdict(list)
        for view, log, table in regimes:
            if view.recorded >> slot & 1 and not (view.do | view.early) >> slot & 1:
                earlier = view.recorded & ~view.graph.descendants(1 << slot)
                earlier &= (1 << slot) - 1 if view.graph.siblings[slot] else -1
                given = view.reduced(1 << slot, earlier)
                mechanisms = graph.ancestors(
                    view.graph.district(1 << slot, earlier | view.early), ~view.recorded
                )
                if not given & numeric:  # `models/regressions/misfit.py` tests those.
                    alike[given, mechanisms, log if mechanisms & view.shifted else -1].append(
                        (view, log, table, earlier)
                    )
        for (given, _, _), own in alike.items():
            found += _tests(slot, given, own, edges, graph.bits(free) * (graph.names[slot] in free), study)
    bar = math.log(max(len(found), 1) / FALSE_ALARMS)
    return [mend._replace(strength=mend.strength - bar) for mend in found if mend.strength > bar]


def _thinned(table: pl.DataFrame) -> pl.DataFrame:
    if table.height <= _MOST_ROWS:
        return table
    counts = thinned(table["count"].to_numpy(), _MOST_ROWS / table.height, np.random.default_rng(0))
    return table.with_columns(count=counts).filter(counts > 0)


def _tests(
    slot: int,
    given: int,
    regimes: list[tuple[View, int, pl.DataFrame, int]],
    edges: dict[int, np.ndarray],
    exempt: int,
    study: int | None,
) -> Iterator[Mend]:
    heights = [table.height for _, _, table, _ in regimes]

    def column(position: int, only_earlier: bool = False) -> np.ndarray:
        values = np.concatenate(
            [
                table[str(position)].cast(pl.Float64).to_numpy()
                if str(position) in table and (earlier >> position & 1 or not only_earlier)
                else np.full(table.height, np.nan)
                for _, _, table, earlier in regimes
            ]
        )
        codes = (
            np.searchsorted(edges[position], values)
            if position in edges
            else np.nan_to_num(values).astype(np.int64)
        )
        return np.where(np.isnan(values), -1, codes)

    own, counts = column(slot), np.concatenate([table["count"].to_numpy() for _, _, table, _ in regimes])
    strata = np.zeros(len(own), dtype=np.int64)
    for position in members(given):
        codes = column(position)
        own = np.where(codes < 0, -1, own)
        strata = np.unique(strata * (codes.max() + 2) + codes + 1, return_inverse=True)[1]

    def test(kind: Literal["edge", "hidden cause", "shift"], other: int, extra: Ints) -> Iterator[Mend]:
        keep = (own >= 0) & (extra >= 0)
        if keep.any() and np.ptp(extra[keep]) and np.ptp(own[keep]):
            families = list(_surprises(strata[keep], own[keep], extra[keep], counts[keep].astype(np.float64)))
            strength = max(own.max() - math.log(len(own) * len(families)) for own in families)
            # A tie goes to the shift, since leaving a log out is right whichever of these is the matter.
            yield Mend(kind, slot, other, float(strength) + 1e-6 * (kind == "shift"))

    candidates = 0
    for view, _, _, earlier in regimes:
        candidates |= earlier | view.do
    for position in list(members(candidates & ~exempt))[-_NEAREST:]:
        if not given >> position & 1:
            yield from test("edge", position, column(position, only_earlier=True))
        yield from test(
            "hidden cause", position, np.repeat([view.do >> position & 1 for view, *_ in regimes], heights)
        )
    sources = np.repeat([log for _, log, _, _ in regimes], heights)
    *others, last = np.unique(sources).tolist()
    for log in others:
        yield from test("shift", log, (sources == log).astype(np.int64))
    if len(others) > 1 and last == study:  # Logs that agree with each other may all be out of date.
        yield from test("shift", others[0], (sources == last).astype(np.int64))


def _surprises(strata: Ints, one: Ints, other: Ints, counts: Floats) -> Iterator[Floats]:
    """Families of tests that the two are independent within each stratum, as minus the logarithms of p-values."""
    totals = np.bincount(strata, counts)
    ones, others = (sparse.csr_array((counts, (strata, own))) for own in (one, other))
    _, first, same = np.unique(
        (strata * ones.shape[1] + one) * others.shape[1] + other, return_index=True, return_inverse=True
    )
    both, total = np.bincount(same, counts), totals[strata[first]]
    rows, columns = ones[strata[first], one[first]], others[strata[first], other[first]]
    # Chernoff's bound: half of the G statistic of a pair's two-by-two table.
    cells = np.array([both, rows - both, columns - both, total - rows - columns + both])
    expected = np.array([rows, rows, total - rows, total - rows]) * [
        columns,
        total - columns,
        columns,
        total - columns,
    ]
    yield xlogy(cells, cells * total / np.maximum(expected, 1.0)).sum(axis=0)
    # Small departures in many strata add up in Pearson's statistic, for the commonest level of each.
    usual = [own == np.bincount(own, counts).argmax() for own in (one, other)]
    rows, columns, both = (np.bincount(strata, counts * own) for own in (*usual, usual[0] & usual[1]))
    variances = (
        rows * (totals - rows) * columns * (totals - columns) / np.maximum(totals**2 * (totals - 1), 1)
    )
    if (ample := variances >= _AMPLE).any():
        squares = np.square(both - rows * columns / np.maximum(totals, 1))[ample] / variances[ample]
        yield -np.log([max(chdtrc(len(squares), squares.sum()), 1e-300)])
    if ones.shape[1] * others.shape[1] > _MOST_PAIRS:
        return
    # Bennett's bound for a sum of hypergeometric counts, each of which is a sum of independent coins.
    excess = (
        sparse.csr_array((counts, (one, other)))
        - ones.T @ sparse.diags_array(1 / np.maximum(totals, 1)) @ others
    )
    spreads = [own * (1 / np.maximum(totals, 1))[:, None] for own in (ones, others)]
    spreads = [own - own * own for own in spreads]
    variances = (
        spreads[0].T @ sparse.diags_array(totals**2 / np.maximum(totals - 1, 1)) @ spreads[1]
    ).toarray()
    variances, sizes = variances[variances > 0], np.abs(excess.toarray()[variances > 0])
    if len(sizes):
        yield (variances + sizes) * np.log1p(sizes / variances) - sizes


def _terciles(logs: Sequence[Counts], slot: int) -> np.ndarray:
    values = recorded_values(logs, slot)
    return np.unique(np.quantile(values, [1 / 3, 2 / 3], method="lower")) if len(values) else values
