"""A row that lacks some of a regression's inputs counts as the mixture of the values that they might have had."""

from collections.abc import Sequence

import numpy as np

from dobandit.arrays import Bools, Floats, Ints
from dobandit.models.regressions.mechanisms import (
    Amount,
    Bounded,
    Labelled,
    Mechanism,
    drawn_for_outcomes,
    points,
)
from dobandit.models.regressions.regression import expit
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.structure import Column, Role

_MOST_COMPLETIONS = 16  # of a row. Past this, each further unknown gets one value, drawn at random.
_POINTS = 4  # for a number
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, and so serve as random numbers.


def completed(
    columns: Sequence[Column],
    mechanisms: dict[int, Mechanism],
    place: int,
    table: Floats,
    rows: Ints,
    weights: Floats,
) -> Sample:
    """These rows of a table of [column, row], as the sample for one column's regressions."""
    column, table = columns[place], table[: place + 1, rows]
    needed = np.zeros(table.shape, dtype=bool)
    needed[list(column.inputs)] = True
    for index in reversed(range(place)):
        own = columns[index]
        needed[index] &= np.isnan(table[index]) & (own.role >= Role.NATURAL)
        if own.role == Role.MASKED:
            needed[index] &= np.isnan(table[own.inputs[0]])
        needed[list(own.inputs)] |= needed[index]
    if (told := _told(columns, place, table, needed)).any():
        table, needed, rows = table[:, ~told], needed[:, ~told], rows[~told]
    targets, owners, shares = table[place], np.arange(len(rows)), np.ones(len(rows))
    for index in np.flatnonzero(needed.any(axis=1)).tolist():
        own, lacking = columns[index], needed[index, owners]
        if own.role != Role.NATURAL:
            table[index, lacking] = table[own.inputs[1], lacking]
            continue
        values, chances = _outcomes(mechanisms[index], table[list(own.inputs)][:, lacking])
        if len(values) * np.bincount(owners[lacking]).max() > _MOST_COMPLETIONS:
            uniforms = np.arange(chances.shape[1]) * _GOLDEN * (1 + index) % 1
            picks = (chances[:-1].cumsum(axis=0) < uniforms).sum(axis=0)
            values, chances = np.take_along_axis(values, picks[None], 0), np.ones((1, len(picks)))
        copies = np.arange(len(owners)).repeat(np.where(lacking, len(values), 1))
        table, owners, shares, lacking = table[:, copies], owners[copies], shares[copies], lacking[copies]
        table[index, lacking] = values.T.ravel()
        shares[lacking] *= chances.T.ravel()
    return Sample(table[list(column.inputs)], owners, shares, targets, weights[rows], rows)


def _told(columns: Sequence[Column], place: int, table: Floats, needed: Bools) -> Bools:
    """The rows to leave out: they hold an effect of an unknown, and the mixture would ignore what that tells.

    The natural value of a lever that was set is exempt, since no such row could ever hold it.
    """
    unknown, told = needed.copy(), np.zeros(table.shape[1], dtype=bool)
    for column in columns[:place]:
        if column.role > Role.NATURAL:
            unknown[column.inputs[1]] &= np.isnan(table[column.inputs[0]])
    for index, column in enumerate(columns[:place]):
        if column.role == Role.NATURAL:
            told |= ~np.isnan(table[index]) & unknown[list(column.inputs)].any(axis=0)
    return told


def _outcomes(mechanism: Mechanism, inputs: Floats) -> tuple[Floats, Floats]:
    """Values and their chances, each [outcome, row], at the posterior's centre."""
    assert not isinstance(mechanism, Bounded)
    count = inputs.shape[1]
    if isinstance(mechanism, Labelled):
        forks = range(max(mechanism.size - 1, 1))
        central = mechanism.regressions[0].central
        chances = mechanism.chances(
            [np.array([central(np.vstack([inputs, np.full(count, fork)])) for fork in forks])]
        )
        return np.broadcast_to(np.arange(len(chances), dtype=np.float64)[:, None], chances.shape), chances
    predictors = [own.central(inputs) for own in drawn_for_outcomes(mechanism)]
    values = mechanism.outcome(predictors, points(mechanism.noise, _POINTS)[:, None])
    chances = np.full(values.shape, 1 / _POINTS)
    if isinstance(mechanism, Amount) and len(predictors) > 1:
        above = expit(predictors[1])
        values, chances = np.vstack([np.zeros(count), values]), np.vstack([1 - above, chances * above])
    return mechanism.units[0] + mechanism.units[1] * values, chances
