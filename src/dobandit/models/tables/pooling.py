"""Pooling over contexts. A *view* puts them in groups, and each group's rows scatter around shared ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints, no_ints
from dobandit.models.tables.hashing import distinct, hashed
from dobandit.models.tables.layout import Table

_STRENGTHS = 0.5 * 5.0 ** np.arange(5)  # For each level, up to four: how many rows the shared ones are worth.
_MOST_LEVELS = 4
_TEAMS = 8  # Draws take turns among so many samples of the view and strength.
_FAR = 4  # Levels that lie further apart than this are all equally unlike.


@dataclass
class Contexts:
    """The contexts seen so far. Once there is no room for another, the most similar one stands in."""

    levels: Ints  # [context, entry]
    room: int

    def __post_init__(self) -> None:
        self._numbers = {key: number for number, key in enumerate(hashed(self.levels).tolist())}

    def numbers(self, levels: Ints) -> Ints:
        first, same = distinct(keys := hashed(levels))
        keys = keys[first]
        numbers = np.array([self._numbers.get(key, -1) for key in keys.tolist()])
        unseen = np.flatnonzero(numbers < 0)
        new, others = np.split(unseen, [self.room - len(self.levels)])
        if len(new):
            numbers[new] = np.arange(len(new)) + len(self.levels)
            self._numbers.update(zip(keys[new].tolist(), numbers[new].tolist(), strict=True))
            self.levels = np.concatenate([self.levels, levels[first[new]]])
        if len(others):
            known = np.ascontiguousarray(self.levels.T, dtype=np.int32)
            for index, own in zip(others, levels[first[others]].astype(np.int32), strict=True):
                numbers[index] = (
                    np.minimum(np.abs(known - own[:, None]), _FAR).sum(axis=0, dtype=np.int32).argmin()
                )
        return numbers[same]


class Grouping(NamedTuple):
    """A table's counts under one view and strength. Their last axis is the chain."""

    view: Ints
    strength: float
    """Infinite if the context does not matter."""
    keys: Ints
    """Of each group's rows that have counts, sorted."""
    totals: Floats
    shared: Floats


@dataclass
class Pool:
    """A pooled table. Only rows that were needed have slots."""

    table: Table
    contexts: Ints = field(default_factory=no_ints)
    rows: Ints = field(default_factory=no_ints)
    starts: Ints = field(default_factory=no_ints)
    belief: Floats = field(default_factory=lambda: np.ones(1))
    """The chance that the context does not matter, and then that of each view with each strength."""
    groupings: tuple[Grouping, ...] = ()
    teams: Ints = field(default_factory=no_ints)
    """Each team's grouping."""

    @property
    def slots(self) -> Ints:
        return self.starts[:, None] + np.arange(self.table.size)

    def weigh(self, levels: Ints, totals: Floats, prior: Floats) -> None:
        """The posterior over views and strengths, with the shared chances at their estimate. `totals` is [slot]."""
        from scipy.special import gammaln

        own, strengths = totals[self.slots][..., None], self._strengths()
        shared = _summed(self.rows, own, self.table.rows) + prior[:, None] + 1e-300
        # Half of the prior says that the context does not matter.
        plain = (own * np.log(shared / shared.sum(axis=1, keepdims=True))[self.rows]).sum()
        fits = [[plain + np.log(len(self.table.views) * len(strengths))]]
        for view in self.table.views:
            _, rows, grouped = self._grouped(view, levels, own)
            shared = self._shared(rows, grouped, strengths) + prior[:, None] + 1e-300
            groups, level, _ = np.nonzero(grouped)
            shapes = (strengths * shared / shared.sum(axis=1, keepdims=True))[rows[groups], level]
            sizes = grouped.sum(axis=1)
            fits.append(
                (gammaln(shapes + grouped[groups, level]) - gammaln(shapes)).sum(axis=0)
                - (gammaln(strengths + sizes) - gammaln(strengths)).sum(axis=0)
            )
        weights = np.exp((logs := np.concatenate(fits)) - logs.max())
        self.belief = weights / weights.sum()

    def regroup(self, rng: Generator, levels: Ints, totals: Floats) -> None:
        """Give each team a view and strength, by systematic sampling from the belief. `totals` is [slot, chain]."""
        spots = (rng.permutation(_TEAMS) + rng.random()) / _TEAMS
        picked, self.teams = np.unique(self.belief[:-1].cumsum().searchsorted(spots), return_inverse=True)
        own, strengths, groupings = totals[self.slots], self._strengths(), []
        for choice in picked:
            if choice == 0:
                shared = _summed(self.rows, own, self.table.rows)
                groupings.append(Grouping(no_ints(), np.inf, no_ints(), own[:0], shared))
                continue
            view, step = divmod(choice - 1, len(strengths))
            keys, rows, grouped = self._grouped(self.table.views[view], levels, own)
            shared = self._shared(rows, grouped, strengths[step])
            groupings.append(Grouping(self.table.views[view], float(strengths[step]), keys, grouped, shared))
        self.groupings = tuple(groupings)

    def draw(self, rng: Generator, levels: Ints, rows: Ints, prior: Floats, draws: Ints) -> Floats:
        """[row, level, draw]: the chances in these rows, each in its own context. A group's contexts share theirs."""
        chances = np.empty((len(rows), self.table.size, len(draws)))
        for number, (view, strength, keys, totals, shared) in enumerate(self.groupings):
            if not len(columns := np.flatnonzero(self.teams[draws % _TEAMS] == number)):
                continue
            chains = draws[columns] % shared.shape[2]
            common = dirichlet(rng, shared[..., chains] + prior[:, None])
            if strength == np.inf:
                chances[..., columns] = common[rows]
                continue
            first, same = distinct(asked := _keys(view, levels, rows))
            asked, shapes = asked[first], strength * common[rows[first]]
            if len(keys):
                places = keys.searchsorted(asked).clip(max=len(keys) - 1)
                seen = keys[places] == asked
                shapes[seen] += totals[places[seen]][..., chains]
            chances[..., columns] = dirichlet(rng, shapes)[same]
        return chances

    def _strengths(self) -> Floats:
        return _STRENGTHS * min(self.table.size, _MOST_LEVELS)

    def _grouped(self, view: Ints, levels: Ints, own: Floats) -> tuple[Ints, Ints, Floats]:
        """The keys, table rows and totals of the groups' rows."""
        first, same = distinct(keys := _keys(view, levels[self.contexts], self.rows))
        return keys[first], self.rows[first], _summed(same, own, len(first))

    def _shared(self, rows: Ints, grouped: Floats, strength: Floats) -> Floats:
        """What the groups say about the shared rows. One group can be worth only `strength` + 1 rows."""
        weights = (strength + 1) / (strength + np.maximum(grouped.sum(axis=1, keepdims=True), 1.0))
        return _summed(rows, weights * grouped, self.table.rows)


def gammas(rng: Generator, shapes: Floats) -> Floats:
    """Never zero. If all of a row's draws underflow, its shapes stand in."""
    return rng.standard_gamma(shapes) + (1e-100 * shapes + 1e-250)


def dirichlet(rng: Generator, shapes: Floats) -> Floats:
    """Along axis 1."""
    drawn = gammas(rng, shapes)
    return drawn / drawn.sum(axis=1, keepdims=True)


def _keys(view: Ints, levels: Ints, rows: Ints) -> Ints:
    return hashed(levels // np.maximum(view, 1) * (view > 0)) + rows


def _summed(groups: Ints, values: Floats, count: int) -> Floats:
    width = values.shape[1] * values.shape[2]
    places = (groups[:, None] * width + np.arange(width)).ravel()
    return (
        np.bincount(places, values.ravel(), count * width)
        .reshape(count, *values.shape[1:])
        .astype(np.float64)
    )
