"""Empty cells whose absence depends on what their rows do record.

The complete rows then stand for the others, each weighted by the inverse of its chance of being complete. That chance
is a product with a factor for each variable, given the variables that are complete or come before it.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from dobandit.arrays import Floats, Ints
from dobandit.data.logs.counts import Counts
from dobandit.data.origins import origins
from dobandit.data.progress import tracked
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.errors import quote
from dobandit.identification.derivation import identifying
from dobandit.models.crossfit.cases import inputs_of, where
from dobandit.models.crossfit.chances import Chances, is_notable
from dobandit.models.crossfit.learner import dealt
from dobandit.models.evidence import TELLING, telling
from dobandit.models.regressions.bases import Levels
from dobandit.models.regressions.terms import Input

_MOST_ROWS = 100_000  # that are fitted, which settles a chance far more closely than its noise matters
_CHUNK = 250_000  # rows that are predicted at one time
_MOST_SETS = 32  # of the arms' variables, for which a variable is tried to be done without
_GAIN = 1.0  # of log likelihood, from which absence counts as depending on something. By chance it is mostly negative.


def without_gaps(setup: Setup, log: Counts) -> Counts:
    """The log is unchanged if no absence seems to say anything.

    A variable that no formula needs is left out rather than weighted for, since that costs no rows.
    """
    problem, slots = setup.problem, setup.encoding.slots
    relevant = problem.diagram.ancestors([problem.reward, *problem.context, *log.chosen_on])
    gappy = [
        slot
        for slot in log.slots
        if log.table[str(slot)].has_nulls() and problem.diagram.nodes[slot] in relevant
    ]
    some = log.table.gather_every(log.table.height // _MOST_ROWS + 1)
    values, weights = _values(some, log.slots).T, some["count"].cast(pl.Float64).to_numpy()
    tells = {
        own: dict(zip(log.slots, telling(values, weights, log.slots.index(own)), strict=True))
        for own in gappy
    }
    needed = [
        slot
        for slot in gappy
        if tells.get(slots[problem.reward], {}).get(slot, 0) > TELLING or _is_needed(setup, log, slot)
    ]
    order: list[int] = []
    while rest := [
        slot for slot in needed if slot not in order
    ]:  # What explains another's absence comes before it.
        order.append(
            min(
                rest,
                key=lambda own: (
                    max(TELLING, *map(tells[own].__getitem__, rest)),
                    log.table[str(own)].null_count(),
                ),
            )
        )
    unfit = [
        str(slot)
        for slot in gappy
        if slot not in needed
        and max(tells[slot].values()) > TELLING
        and problem.diagram.nodes[slot] not in problem.context
    ]
    log = replace(log, table=log.table.drop(unfit))
    return _complete(setup, log, order) if order else log


def _is_needed(setup: Setup, log: Counts, slot: int) -> bool:
    problem = setup.problem
    if problem.diagram.nodes[slot] in {problem.reward, *log.chosen_on} - set(problem.context):
        return True
    without = [replace(log, table=log.table.drop(str(slot))) if own is log else own for own in setup.logs]
    before, after = (
        [own.source for own in origins(problem, logs, numeric=True)] for logs in (setup.logs, without)
    )
    return any(
        identifying(problem.diagram, before, problem.reward, names)
        and not identifying(problem.diagram, after, problem.reward, names)
        for names in islice(setup.by_set, _MOST_SETS)
    )


def _complete(setup: Setup, log: Counts, order: list[int]) -> Counts:
    problem, rng = setup.problem, generator(0)
    rows, folds, counts = dealt(log.table["count"].cast(pl.Float64).to_numpy(), rng)
    table = log.table[rows].with_columns(count=counts, fold=folds, weight=1.0)
    known, is_weighted = [slot for slot in log.slots if not log.table[str(slot)].has_nulls()], False
    lost, sentences = 0.0, list[str]()
    for slot in tracked(order, "Weighting for empty cells", len(order)):
        some = table.sample(min(table.height, _MOST_ROWS), seed=0)
        if (gone := some[str(slot)].is_null().to_numpy()).any() and not gone.all():
            names, values = [problem.diagram.nodes[own] for own in known], _features(some, known)
            inputs = [
                *inputs_of(problem, names, values[:-1]),
                Input(Levels(len(log.sets), False), given=True, absent=False),
            ]
            chances = Chances(inputs, values, 1 * gone, 1, some["count"].to_numpy(), _folds(some))
            if chances.gains[0] > _GAIN + np.log(len(order)):
                is_weighted, parts = True, table.iter_slices(_CHUNK)
                found = np.hstack([chances.predict(_features(own, known), _folds(own)) for own in parts])
                table = table.with_columns(pl.col("weight") / np.maximum(found, chances.least)[0])
                uncovered, weights = (
                    chances.uncovered(chances.fitted)[0],
                    (some["count"] * some["weight"]).to_numpy(),
                )
                lost += (share := float(np.average(uncovered, weights=weights)))
                if is_notable(share, chances.rows[0]):
                    sentences.append(
                        f"Overlap is lacking: {quote(problem.diagram.nodes[slot])} is never recorded in {share:.0%} "
                        f"of the cases{where(problem, names, values[:-1], uncovered, weights)}."
                    )
        table, known = table.drop_nulls(str(slot)), [*known, slot]
    if not is_weighted or not table.height:
        return log
    return replace(log, table=table.drop("fold"), lost=(min(lost, 1.0), " ".join(sentences)))


def _values(table: pl.DataFrame, slots: list[int]) -> Floats:
    return np.array([table[str(slot)].cast(pl.Float64).to_numpy() for slot in slots]).reshape(
        -1, table.height
    )


def _features(table: pl.DataFrame, slots: list[int]) -> Floats:
    return np.vstack([_values(table, slots), table["set"].to_numpy()])


def _folds(table: pl.DataFrame) -> Ints:
    return table["fold"].to_numpy()
