"""A fresh posterior, with the logs counted and the chains burned in."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

from dobandit.data.origins import Origin, origins, places_of
from dobandit.data.setup import Setup
from dobandit.models.tables.cells import Cells
from dobandit.models.tables.counting import Coded, Counter, coded
from dobandit.models.tables.layout import NONE, Layout, lay_out
from dobandit.models.tables.posterior import MOST_CELLS, MOST_STATES, Posterior

# Distinct rows of the logs that may go into cells. Those count as few rows for long anyway.
_MOST_ROWS = 50_000
_BURN_IN = 100  # sweeps


def start(setup: Setup, chains: int, rng: Generator, rounds: float = 0.0) -> Posterior | None:
    """`None` if tables do not suit the problem. `rounds` of the logs' rows are a study's own."""
    found = tuple(origins(setup.problem, setup.logs, numeric=True))
    if (layout := setup.once(_layout, found)) is None:
        return None
    posterior = Posterior(
        counter=Counter(layout, np.zeros(layout.entries), Cells()),
        scores=np.array(setup.encoding.scores),
        chances=np.zeros((layout.entries, chains)),
        imputed=np.zeros((layout.entries, chains)),
        retired=np.zeros((layout.entries, chains)),
        logged=np.zeros(len(layout.table_of)),
        rounds=rounds,
    )
    posterior.refresh(rng)
    distinct = sum(log.table.height for log in setup.logs)
    _count_logs(posterior, _logged_rows(layout, setup, found), distinct, rng)
    for _ in range(_BURN_IN if len(posterior.counter.cells.counts) else len(found) > 0):
        posterior.refresh(rng)
    return posterior


def _layout(setup: Setup, found: tuple[Origin, ...]) -> Layout | None:
    return lay_out(setup.problem, setup.arms, [origin.source for origin in found])


def _logged_rows(layout: Layout, setup: Setup, found: Sequence[Origin]) -> Iterator[Coded]:
    for number, log in enumerate(setup.logs):
        population_of = places_of(found, number, log)
        for observations, sets, counts, _ in log.chunks(setup.encoding):
            populations = population_of[sets]
            for population in set(np.unique(populations).tolist()) - {NONE}:
                own = populations == population
                was_set = np.broadcast_to(layout.table_of[population] == NONE, (own.sum(), len(layout.sizes)))
                yield coded(layout, population, observations[own], was_set, counts[own])


def _count_logs(posterior: Posterior, logged: Iterable[Coded], distinct: int, rng: Generator) -> None:
    """Logs may fill half of the cells. If they would fill more, a random part of their rows goes into cells."""
    counter, sampled = posterior.counter, []
    for rows in logged:
        counter.count_known(rows, counter.factors(rows))
        sampled.append(rows if distinct <= _MOST_ROWS else rows.thinned(_MOST_ROWS / distinct, rng))
    while not _fits(counter, sampled := [rows for rows in sampled if len(rows.weights)]):
        share = min(0.5, 10 * MOST_CELLS / sum(rows.weights.sum() for rows in sampled))
        sampled = [rows.thinned(share, rng) for rows in sampled]
    for rows in sampled:
        counter.count_cells(rows, counter.factors(rows))
        posterior.logged[rows.population] += rows.weights.sum()


def _fits(counter: Counter, parts: Sequence[Coded]) -> bool:
    states = np.concatenate(
        [np.empty(0), *(counter.cell_states(rows, counter.factors(rows)) for rows in parts)]
    )
    return bool(len(states) <= MOST_CELLS / 2 and states.sum() <= MOST_STATES / 2)
