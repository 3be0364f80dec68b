"""A fresh posterior, with the logs counted and the chains burned in."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from dobandit.data.logs.counts import recorded_values
from dobandit.data.origins import Origin, places_of
from dobandit.data.setup import Setup
from dobandit.models.moments import accumulate_all, no_moments
from dobandit.models.tables.bins import Binned, Knots
from dobandit.models.tables.coder import Coder, Observed
from dobandit.models.tables.counting import Coded, counter
from dobandit.models.tables.layout import NONE, Layout
from dobandit.models.tables.posterior import MOST_CELLS, MOST_STATES, Posterior
from dobandit.models.tables.structure import has_knots

_SETTLES = 32  # distinct rows of the logs that fix a variable's bins
# Distinct rows of the logs that may go into cells. Those count as few rows for long anyway.
_MOST_ROWS = 50_000
_BURN_IN = 100  # sweeps
_REWEIGH_EVERY = 12  # Weighing pooled tables' views costs more than a sweep.


def start(layout: Layout, setup: Setup, origins: Sequence[Origin], chains: int, rng: Generator) -> Posterior:
    posterior = Posterior(
        coder=_coder(layout, setup),
        counter=counter(layout),
        scores=np.array(setup.encoding.scores or ()),
        chances=np.zeros((0, chains)),
        imputed=np.zeros((0, chains)),
        retired=np.zeros((0, chains)),
        logged=np.zeros(len(layout.table_of)),
    )
    posterior.refresh(rng)
    _count_logs(
        posterior, _logged_rows(layout, setup, origins), sum(log.table.height for log in setup.logs), rng
    )
    if len(posterior.counter.cells.counts):
        _burn_in(posterior, rng)
    posterior.reweigh_at = 0.0
    if origins:
        posterior.refresh(rng)
    return posterior


def _coder(layout: Layout, setup: Setup) -> Coder:
    problem, binned, knots = setup.problem, [], None
    for variable, column in enumerate(layout.columns.tolist()):
        if column != NONE and problem.diagram.nodes[column] not in (*problem.codes, problem.reward):
            bins = layout.sizes[variable] - (1 if variable in layout.context else 0)
            binned.append(own := Binned(variable, column, np.full(bins - 1, np.inf)))
            if len(values := recorded_values(setup.logs, column)) >= _SETTLES:
                own.place(values)
                own.settled = True
    if has_knots(problem):
        knots = Knots(np.full(layout.sizes[layout.reward], np.nan), no_moments(1))
        if len(values := recorded_values(setup.logs, layout.columns[layout.reward])) >= _SETTLES:
            knots.place(setup.encoding.score(values))
            knots.settled = True
    return Coder(layout, tuple(binned), knots)


def _logged_rows(layout: Layout, setup: Setup, origins: Sequence[Origin]) -> Iterator[Observed]:
    for number, log in enumerate(setup.logs):
        population_of = places_of(origins, number, log)
        for observations, sets, counts, _ in log.chunks(setup.encoding):
            populations = population_of[sets]
            for population in set(np.unique(populations).tolist()) - {NONE}:
                own = populations == population
                was_set = np.broadcast_to(layout.table_of[population] == NONE, (own.sum(), len(layout.sizes)))
                yield Observed(population, observations[own], was_set, counts[own])


def _count_logs(posterior: Posterior, logged: Iterator[Observed], distinct: int, rng: Generator) -> None:
    """Logs may fill half of the cells. If they would fill more, a random part of their rows goes into cells."""
    coder, tally, sampled, waiting = posterior.coder, posterior.counter, [], []
    for rows in logged:
        if (early := np.asarray(~np.isnan(rows.observations[:, coder.moving]).all(axis=1))).any():
            waiting.append(rows.only(early))
            rows = rows.only(~early)
        if len(rows.weights):
            if coder.knots is not None:
                accumulate_all(coder.knots.moments[0], rows.observations[:, -1], rows.weights)
            coded = coder.coded(rows)
            tally.count_known(coded, tally.factors(coded))
            sampled.append(rows if distinct <= _MOST_ROWS else _thinned(rows, _MOST_ROWS / distinct, rng))
    while not _fits(posterior, parts := [coder.coded(rows) for rows in sampled if len(rows.weights)]):
        share = min(0.5, 10 * MOST_CELLS / sum(rows.weights.sum() for rows in sampled))
        sampled = [_thinned(rows, share, rng) for rows in sampled]
    for coded in parts:
        tally.count_cells(coded, tally.factors(coded))
        posterior.logged[coded.population] += coded.weights.sum()
    for rows in waiting:
        posterior.observe(rows)


def _thinned(rows: Observed, share: float, rng: Generator) -> Observed:
    counts = rng.binomial(rows.weights.astype(np.int64), share)
    return rows._replace(weights=counts.astype(np.float64)).only(counts > 0)


def _fits(posterior: Posterior, parts: Sequence[Coded]) -> bool:
    tally = posterior.counter
    states = np.concatenate(
        [np.empty(0), *(tally.cell_states(coded, tally.factors(coded)) for coded in parts)]
    )
    return bool(len(states) <= MOST_CELLS / 2 and states.sum() <= MOST_STATES / 2)


def _burn_in(posterior: Posterior, rng: Generator) -> None:
    for sweep in range(_BURN_IN):
        posterior.reweigh_at = np.inf if sweep % _REWEIGH_EVERY else 0.0
        posterior.refresh(rng)
