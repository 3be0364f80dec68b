"""The rows of logs that a policy without a causal model can count as plays of its arms."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from dobandit.arrays import Ints
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError, quote

Warmth = Literal["matching", "naive", "cold"]
"""`"matching"` counts a row only if it is a fair play of an arm in the present population. `"naive"` ignores
shifts, and takes a value that was seen for one that was set. `"cold"` ignores the logs."""


def check_warmth(warm: str) -> None:
    if warm not in ("matching", "naive", "cold"):
        raise ProblemError(f'warm must be "matching", "naive" or "cold", not {quote(warm)}.')


def logged_plays(setup: Setup, warm: Warmth) -> Iterator[Rows]:
    problem, slots = setup.problem, setup.encoding.slots
    for log in setup.logs if warm != "cold" else ():
        if warm == "matching" and (log.shifted or not set(log.chosen_on) <= set(problem.context)):
            continue
        for observations, sets, counts, contexts in log.chunks(setup.encoding):
            for names, (arms, settings) in setup.once(_arms_by_set).items():
                fits = ~np.isnan(observations[:, [-1, *map(slots.__getitem__, names)]]).any(axis=1)
                if warm == "matching":
                    fits &= np.array([stated == names for stated in log.sets])[sets]
                    fits &= ~np.isnan(observations[:, [slots[name] for name in log.chosen_on]]).any(axis=1)
                rows = observations[fits]
                found = positions(settings, rows[:, [slots[name] for name in names]].astype(np.int64))
                kept = np.flatnonzero(fits)[found >= 0]
                yield setup.rows(arms[found[found >= 0]], contexts[kept], observations[kept], counts[kept])


def _arms_by_set(setup: Setup) -> dict[tuple[str, ...], tuple[Ints, Ints]]:
    levers = setup.problem.manipulable
    return {
        names: (
            np.array(arms),
            setup.actions.values[arms][:, list(map(levers.index, names))].astype(np.int64),
        )
        for names, arms in setup.by_set.items()
    }


def positions(settings: Ints, values: Ints) -> Ints:
    """The row of `settings` that equals each row of `values`, or -1."""
    keys = np.zeros(len(settings) + len(values), dtype=np.int64)
    for column in np.concatenate([settings, values]).T:
        keys = np.unique(keys * (column.max() + 1) + column, return_inverse=True)[1]
    found = np.full(keys.max() + 1, -1)
    found[keys[: len(settings)]] = np.arange(len(settings))
    return found[keys[len(settings) :]]
