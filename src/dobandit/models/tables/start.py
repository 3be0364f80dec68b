"""A fresh posterior, with the logs counted."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import driver
from dobandit.data.logs.counts import Counts, recorded_values
from dobandit.data.origins import Origin, places_of
from dobandit.models.moments import accumulate
from dobandit.models.tables.bins import KEPT_ROWS, place_edges, place_knots
from dobandit.models.tables.chain import (
    OWED,
    REWEIGH_AT,
    TABLE_WORK,
    Posterior,
    count_observation,
    observe,
)
from dobandit.models.tables.contexts import CONCENTRATIONS
from dobandit.models.tables.hashing import new_map
from dobandit.models.tables.layout import Layout
from dobandit.models.tables.state import (
    CELLS,
    EDGES,
    FEATURE,
    OVERFLOWS,
    SIZE,
    SLOT,
    Bins,
    Cells,
    Contexts,
    Tables,
)
from dobandit.models.tables.structure import CONTEXT_BINS, KNOTS, has_knots
from dobandit.problems.encoding import Encoding

_CELLS, _FACTORS, _PATTERNS, _STATES = 4_096, 32_768, 131_072, 1_024
_SETTLES = 32  # distinct rows of a log that fix a variable's bins
_BURN_IN = 200
_BANKED = 64


def start(
    layout: Layout, rows: Encoding, logs: Sequence[Counts], origins: Sequence[Origin], rng: Generator
) -> Posterior:
    network = layout.network
    variables, tables = len(network.variables), len(network.tables)
    features, widest = layout.views.shape[1], network.variables[:, SIZE].max()
    state = Posterior(
        network,
        Tables(
            np.zeros((4, layout.entries)), np.zeros((2, layout.entries)), np.full((variables, widest), 0.5)
        ),
        _cells(layout),
        Contexts(
            np.zeros((layout.contexts, features), dtype=np.int64),
            layout.views,
            np.zeros((len(layout.views), layout.contexts), dtype=np.int64),
            new_map(len(layout.views) * layout.contexts),
            np.zeros(1, dtype=np.int64),
            np.zeros((len(layout.views), CONCENTRATIONS)),
            np.full((tables, 2), -1),
            np.zeros(tables, dtype=np.int64),
        ),
        _bins(layout, rows, logs),
        layout.program,
        layout.arm_regimes,
        np.zeros(TABLE_WORK + 1),
        np.zeros((2, len(layout.arm_regimes))),
        np.zeros((_BANKED, len(layout.arm_regimes))),
        np.zeros(features, dtype=np.int64),
        _pull(len(layout.arm_regimes)),
        np.zeros(variables, dtype=np.int64),
        np.zeros(features, dtype=np.int64),
        np.ones((layout.registers, 1)),
        np.zeros(widest),
    )
    state.clock[OWED], state.clock[TABLE_WORK] = 1, 1
    if origins:
        state = _with_logs(state, layout, rows, logs, origins, rng)
        state.clock[OWED], state.clock[REWEIGH_AT] = _BURN_IN if state.cells.used[CELLS] else 5, -4
    return state


def _pull(arms: int) -> float:
    """The luckiest of n draws overshoots by about sqrt(2 log n). This keeps that a little below five arms'."""
    return float(1 - 0.85 * np.sqrt(np.log(5) / np.log(max(arms, 5))))


def _cells(layout: Layout) -> Cells:
    variables = len(layout.network.variables)
    return Cells(
        np.zeros((_CELLS, 5), dtype=np.int64),
        np.zeros(_CELLS),
        np.zeros((_FACTORS + variables, 3), dtype=np.int64),
        np.zeros(_PATTERNS, dtype=np.int32),
        new_map(2 * _CELLS - 1),
        np.zeros(5, dtype=np.int64),
        np.zeros(len(layout.network.table_of)),
        np.zeros(_STATES),
        np.zeros(_STATES),
        np.zeros((3, variables), dtype=np.int64),
    )


def _bins(layout: Layout, rows: Encoding, logs: Sequence[Counts]) -> Bins:
    numeric = layout.network.variables[layout.network.variables[:, EDGES] >= 0]
    edges, settled = np.full((len(numeric), CONTEXT_BINS), np.inf), []
    for variable, own in zip(numeric, edges, strict=True):
        settled.append(len(values := np.sort(recorded_values(logs, variable[SLOT]))) >= _SETTLES)
        if settled[-1]:
            place_edges(own, variable[SIZE] - (variable[FEATURE] >= 0), values)
    interpolated = has_knots(rows.problem)
    knots = np.full(KNOTS, np.nan) if interpolated else np.array(rows.scores)
    scores = (
        np.sort(rows.score(recorded_values(logs, rows.slots[rows.problem.reward])))
        if interpolated
        else np.empty(0)
    )
    settled.append(not interpolated or len(scores) >= _SETTLES)
    if len(scores) >= _SETTLES:
        place_knots(knots, scores)
    kept = 0 if all(settled) else KEPT_ROWS
    return Bins(
        edges,
        np.array(settled, dtype=np.int64),
        knots,
        interpolated,
        np.zeros(3),
        np.zeros((kept, rows.width)),
        np.zeros((kept, 2)),
        np.zeros(1, dtype=np.int64),
        np.zeros(kept),
    )


def _with_logs(
    state: Posterior,
    layout: Layout,
    rows: Encoding,
    logs: Sequence[Counts],
    origins: Sequence[Origin],
    rng: Generator,
) -> Posterior:
    """Logs may fill half of the cells. If they would fill more, a random part of their rows goes into cells."""
    numeric = state.network.variables[state.network.variables[:, EDGES] >= 0, SLOT]
    moving = np.array([*numeric, -1])[state.bins.settled == 0]
    take = driver(_take, state)
    share, first, waiting = 1.0, True, []
    while True:
        for number, log in enumerate(logs):
            regime_of = places_of(origins, number, log)
            for observations, sets, counts, _ in log.chunks(rows):
                regimes, late = regime_of[sets], ~np.isnan(observations[:, moving]).all(axis=1)
                waiting += [(regimes[late], observations[late], counts[late])] if first and late.any() else []
                thinned = counts if first else rng.binomial(counts.astype(np.int64), share).astype(np.float64)
                take(state, np.where(late, -1, regimes), observations, counts * first, thinned, False)
        if state.cells.used[CELLS] <= _CELLS // 2 and not state.cells.used[OVERFLOWS]:
            break
        share = min(share / 2, 10 * _CELLS / sum(map(len, logs)))
        state, first = state._replace(cells=_cells(layout)), False
    for regimes, observations, counts in waiting:
        take(state, regimes, observations, counts, counts, True)
    return state


def _take(
    state: Posterior, regimes: Ints, observations: Floats, counts: Floats, cell_counts: Floats, keep: bool
) -> None:
    for row in range(len(regimes)):
        if regimes[row] < 0 or counts[row] + cell_counts[row] == 0:
            continue
        if keep:
            observe(state, regimes[row], observations[row], counts[row])
            continue
        if counts[row] > 0 and not np.isnan(observations[row, -1]):
            accumulate(state.bins.moments, observations[row, -1], counts[row])
        state.cells.regime_rows[regimes[row]] += cell_counts[row]
        count_observation(state, regimes[row], regimes[row], observations[row], counts[row], cell_counts[row])
