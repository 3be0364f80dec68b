"""Rows of logs and of a study alike, each with its source and what was set in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Bools, Floats, Ints
from dobandit.data.logs.counts import Counts
from dobandit.data.rows import Rows
from dobandit.data.streams import thinned
from dobandit.models.hashing import distinct, hashed_floats
from dobandit.problems.encoding import Encoding

TELLING = 4.0
"""Standard errors by which a variable's absence goes with another's value, if that is not by chance."""


class Evidence(NamedTuple):
    values: Floats  # [row, variable], with NaN where unrecorded
    was_set: Bools
    sources: Ints
    """The number of each row's log. A study's own rows come after the last log."""
    weights: Floats

    def only(self, rows: Bools | Ints | slice) -> "Evidence":
        return Evidence(self.values[rows], self.was_set[rows], self.sources[rows], self.weights[rows])

    def split(self, rng: Generator, shares: Floats | float) -> tuple["Evidence", "Evidence"]:
        """A random part of the units, and the rest. A row that stands for many may be in both."""
        taken = thinned(self.weights, shares, rng)
        first, rest = (self._replace(weights=own).only(own > 0) for own in (taken, self.weights - taken))
        return first, rest


def no_evidence(variables: int) -> Evidence:
    return Evidence(
        np.empty((0, variables)), np.empty((0, variables), bool), np.empty(0, np.int64), np.empty(0)
    )


def joined(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def merged(rows: Evidence) -> Evidence:
    """Equal rows as one, so that a row that was taken back is gone."""
    first, same = distinct(hashed_floats(np.column_stack([rows.values, rows.was_set, rows.sources])))
    weights = np.bincount(same, rows.weights, len(first)).astype(np.float64)
    return rows.only(first)._replace(weights=weights).only(weights > 1e-9)


def of_rows(rows: Rows, levers: Sequence[int], source: int) -> Evidence:
    values = rows.observations[:, :-1].copy()
    was_set = np.zeros(values.shape, dtype=bool)
    was_set[:, list(levers)] = ~np.isnan(rows.actions.values)
    return Evidence(values, was_set, np.full(len(values), source), rows.weights.copy())


def of_logs(logs: Sequence[Counts], encoding: Encoding) -> Iterator[Evidence]:
    """In bounded memory. A row that lacks something on which its arm may have depended is left out."""
    diagram, slots = encoding.problem.diagram, encoding.slots
    for number, log in enumerate(logs):
        was_set = np.array([[name in names for name in diagram.nodes] for names in log.sets], dtype=bool)
        needed = np.zeros(was_set.shape, dtype=bool)
        for row, names in zip(needed, log.sets, strict=True):
            unset = [name for name in encoding.problem.manipulable if name not in names]
            row[[slots[name] for name in diagram.ancestors(unset) & set(encoding.problem.context)]] = True
            row[[slots[name] for name in log.chosen_on if name not in encoding.problem.context]] = True
        for observations, sets, counts, _ in log.chunks(encoding):
            values = observations[:, :-1]
            rows = Evidence(values, was_set[sets], np.full(len(sets), number), counts)
            lacking = np.count_nonzero(np.isnan(values) & needed[sets], axis=1)
            yield rows.only(lacking == 0) if lacking.any() else rows


def telling(values: Floats, weights: Floats, slot: int) -> Floats:
    """By how many standard errors the absence of one of [row, variable] goes with the value of each."""
    known, gone = weights[:, None] * ~np.isnan(values), np.isnan(values[:, slot])
    values = np.nan_to_num(values)
    values = (values - (known * values).sum(axis=0) / known.sum(axis=0).clip(1e-9)) * (known > 0)
    gone = gone - np.average(gone, weights=weights)
    variances = np.maximum(
        (weights * gone**2) @ values**2, np.average(gone**2, weights=weights) * weights @ values**2
    )
    return np.abs((weights * gone) @ values) / np.sqrt(variances).clip(1e-300)
