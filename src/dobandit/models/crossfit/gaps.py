"""Empty cells whose absence depends on what their rows do record.

The complete rows then stand for the others, each weighted by the inverse of its chance of being complete. That chance
is a product with a factor for each variable, given the variables that are complete or come before it.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from dobandit.arrays import Floats, Ints
from dobandit.data.logs.counts import Counts, Lack, columns_of
from dobandit.data.origins import origins
from dobandit.data.plays import positions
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
    some = log.table.gather_every(log.table.height // _MOST_ROWS + 1)
    values, weights = columns_of(some, log.slots).T, some["count"].cast(pl.Float64).to_numpy()
    gappy = [
        slot
        for slot in log.slots
        if log.table[str(slot)].has_nulls()
        and problem.diagram.nodes[slot] in relevant
        and some.select(pl.col(str(slot)).filter(~_was_set(setup, log, slot)).count()).item()
    ]
    tells = {}
    for own in gappy:
        left_alone = weights * some.select(~_was_set(setup, log, own)).to_series().to_numpy()
        tells[own] = dict(zip(log.slots, telling(values, left_alone, log.slots.index(own)), strict=True))
    needed = [
        slot
        for slot in gappy
        if tells.get(slots[problem.reward], {}).get(slot, 0) > TELLING or _is_needed(setup, log, slot)
    ]
    order: list[int] = []
    # What explains another's absence comes before it.
    while rest := [slot for slot in needed if slot not in order]:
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
        slot
        for slot in gappy
        if slot not in needed
        and max(tells[slot].values()) > TELLING
        and problem.diagram.nodes[slot] not in problem.context
    ]
    kept = (pl.when(_was_set(setup, log, slot)).then(str(slot)) for slot in unfit)
    table = log.table.with_columns(kept)
    log = replace(log, table=table.drop(str(slot) for slot in unfit if not table[str(slot)].count()))
    return _complete(setup, log, order) if order else log


def _was_set(setup: Setup, log: Counts, slot: int) -> pl.Expr:
    """A value that was set is always there, so only the other rows can have gaps."""
    name = setup.problem.diagram.nodes[slot]
    return pl.col("set").is_in([index for index, names in enumerate(log.sets) if name in names])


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
    """An incomplete row stays only as far as no complete one stands for it."""
    rows, folds, counts = dealt(log.table["count"].cast(pl.Float64).to_numpy(), generator(0))
    table = log.table[rows].with_columns(count=counts, fold=folds)
    table = table if "weight" in table else table.with_columns(weight=1.0)
    known = [slot for slot in log.slots if not log.table[str(slot)].has_nulls()]
    left, lacks = list[pl.DataFrame](), list[Lack]()
    for slot in tracked(order, "Weighting for empty cells", len(order)):
        some = table.sample(min(table.height, _MOST_ROWS), seed=0)
        if (gone := some[str(slot)].is_null().to_numpy()).any() and not gone.all():
            names, values = [setup.problem.diagram.nodes[own] for own in known], _features(some, known)
            sets = Input(Levels(len(log.sets), ordered=False), given=True, absent=False)
            inputs = [*inputs_of(setup.problem, names, values[:-1]), sets]
            chances = Chances(inputs, values, 1 * gone, 1, some["count"].to_numpy(), _folds(some))
            if chances.gains[0] > _GAIN + np.log(len(order)):
                found = np.hstack(
                    [chances.predict(_features(own, known), _folds(own)) for own in table.iter_slices(_CHUNK)]
                )
                rest = table.with_columns(pl.col("weight") * (1 - found / chances.least)[0])
                left.append(rest.filter(pl.col(str(slot)).is_null(), pl.col("weight") > 0))
                table = table.with_columns(pl.col("weight") / np.maximum(found, chances.least)[0])
                lacks.append(_lack(setup, some, known, slot, chances))
        table, known = table.drop_nulls(str(slot)), [*known, slot]
    if not lacks or not table.height:
        return log
    return replace(log, table=pl.concat([table, *left]).drop("fold"), lacks=tuple(lacks))


def _lack(setup: Setup, rows: pl.DataFrame, known: list[int], slot: int, chances: Chances) -> Lack:
    """Where only the reward is lost, an arm bears just what is lost among its own rows."""
    problem, weights = setup.problem, (rows["count"] * rows["weight"]).to_numpy()
    uncovered, name = chances.uncovered(chances.fitted)[0], problem.diagram.nodes[slot]
    shares = np.full(
        1 if setup.searched else len(setup.arms), overall := np.average(uncovered, weights=weights)
    )
    for names, places in setup.by_set.items():
        slots = [setup.encoding.slots[own] for own in names]
        if overall and not setup.searched and set(slots) <= set(known):
            settings = [[problem.codes[own][setup.arms[place][own]] for own in names] for place in places]
            arms = 1 + positions(
                np.array(settings, dtype=np.int64), columns_of(rows, slots).T.astype(np.int64)
            )
            lost, total = (
                np.bincount(arms, own, len(places) + 1)[1:] for own in (weights * uncovered, weights)
            )
            shares[places] = np.maximum(
                lost / total.clip(1e-300), overall * ((name != problem.reward) | (total == 0))
            )
    if not is_notable(float(shares.max(initial=0)), chances.rows[0]):
        return Lack(shares, "", of_chances=False)
    cases = where(
        problem, [problem.diagram.nodes[own] for own in known], columns_of(rows, known), uncovered, weights
    )
    return Lack(
        shares,
        f"Overlap is lacking: {quote(name)} is never recorded in {overall:.0%} of the cases{cases}.",
        of_chances=False,
    )


def _features(table: pl.DataFrame, slots: list[int]) -> Floats:
    return columns_of(table, [*slots, "set"])


def _folds(table: pl.DataFrame) -> Ints:
    return table["fold"].to_numpy()
