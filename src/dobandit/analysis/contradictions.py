"""Which of the diagram's and the logs' assumptions the rows contradict.

The diagram says that each variable, given a few earlier ones, depends on no other earlier variable, on nothing
about what was set, and not on which log a row is from. Each such claim is tested by a Bayes factor, which stays
valid however the arms were chosen and however often one looks.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import gammaln

from dobandit.data.logs.counts import Counts, recorded_values
from dobandit.data.origins import origins
from dobandit.diagrams.graph import members
from dobandit.errors import quote
from dobandit.identification.sources import View
from dobandit.problems.problem import Problem

_LOG_ODDS = 5.0  # beyond the logarithm of the number of claims
_MOST_ROWS = 100_000  # distinct rows of a log that are looked at
_NEAREST = 30  # earlier variables tried against each


class Finding(NamedTuple):
    strength: float
    text: str


def contradictions(problem: Problem, logs: Sequence[Counts]) -> list[str]:
    """The strongest contradiction about each variable, if there is one. Results count as one more log."""
    diagram = problem.diagram
    graph = diagram.graph
    relevant = graph.ancestors(graph.bits([problem.reward, *problem.context])) | graph.bits(
        problem.manipulable
    )
    numeric = graph.bits(name for name in diagram.nodes if name not in problem.codes)
    regimes = []
    for origin in origins(problem, logs, numeric=True):
        table = logs[origin.log].table.filter(set=origin.set_index).head(_MOST_ROWS)
        regimes.append((View(diagram, origin.source, relevant, 0), origin.log, table))
    edges = {slot: _terciles(logs, slot) for slot in members(numeric & relevant)}
    found = []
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
                if not given & numeric:  # Bins of a condition would leave a dependence that is not there.
                    alike[given, mechanisms, log if mechanisms & view.shifted else -1].append(
                        (view, log, table, earlier)
                    )
        findings = [
            finding
            for (given, _, _), own in alike.items()
            for finding in _tests(problem, logs, slot, given, own, edges)
        ]
        bar = _LOG_ODDS + math.log(max(len(findings), 1) * relevant.bit_count())
        if findings and max(findings).strength > bar:
            found.append(max(findings))
    return [finding.text for finding in sorted(found, reverse=True)]


def _tests(
    problem: Problem,
    logs: Sequence[Counts],
    slot: int,
    given: int,
    regimes: list[tuple[View, int, pl.DataFrame, int]],
    edges: dict[int, np.ndarray],
) -> Iterator[Finding]:
    names = problem.diagram.nodes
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

    def log_odds(extra: np.ndarray) -> float:
        keep = (own >= 0) & (extra >= 0)
        if not keep.any() or extra[keep].min() == extra[keep].max():
            return -math.inf
        finer = strata[keep] * (extra.max() + 1) + extra[keep]
        return _evidence(finer, own[keep], counts[keep]) - _evidence(strata[keep], own[keep], counts[keep])

    name = quote(names[slot])
    candidates = 0
    for view, _, _, earlier in regimes:
        candidates |= earlier | view.do
    for position in list(members(candidates))[-_NEAREST:]:
        other = quote(names[position])
        if not given >> position & 1:
            text = f"{name} depends on {other} against the diagram: an edge or a hidden cause is missing."
            yield Finding(log_odds(column(position, only_earlier=True)), text)
        was_set = np.repeat([view.do >> position & 1 for view, *_ in regimes], heights)
        text = (
            f"{name} behaves differently when {other} is set than when seen: they may share a hidden cause."
        )
        if len({log for _, log, _, _ in regimes}) > 1:
            text = text.removesuffix(".") + ", or the logs' populations differ."
        yield Finding(log_odds(was_set), text)
    sources = np.repeat([log for _, log, _, _ in regimes], heights)
    for log in np.unique(sources[sources < len(logs) - 1]):
        where = logs[log].name.replace("The table", f"log {log + 1}")
        text = f"{name} behaves differently in {where} than in the other rows: list it in that log's shifted."
        yield Finding(log_odds((sources == log).astype(np.int64)) + 1e-6, text)


def _evidence(strata: np.ndarray, levels: np.ndarray, counts: np.ndarray) -> float:
    """The log marginal likelihood of the levels, with a Dirichlet(1/2) in each stratum."""
    size = max(int(levels.max()) + 1, 2)
    cells = np.bincount(np.unique(strata * size + levels, return_inverse=True)[1], counts)
    totals = np.bincount(np.unique(strata, return_inverse=True)[1], counts)
    return float(
        (gammaln(cells + 0.5) - gammaln(0.5)).sum() - (gammaln(totals + size / 2) - gammaln(size / 2)).sum()
    )


def _terciles(logs: Sequence[Counts], slot: int) -> np.ndarray:
    values = recorded_values(logs, slot)
    return np.unique(np.quantile(values, [1 / 3, 2 / 3], method="lower")) if len(values) else values
