"""Compare two arms by the randomisation alone, in a way that stays valid however often one looks.

Each play of one of the two adds its reward, less a forecast from earlier rows, times `weight / propensity`; plays of
the other subtract. Whatever the diagram and the baseline are, a decision then adds `weight` times the arms' difference
on average. The sum is held against a normal-mixture boundary (Robbins 1970; Waudby-Smith and others 2024).
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtr

from dobandit.analysis.forecasts import misses, trailing
from dobandit.arrays import Bools, Floats, Ints
from dobandit.data.rivals import Rivals
from dobandit.data.rows import NOT_OFFERED, Rows, part_of
from dobandit.data.setup import Setup

ERROR = 0.05

# Two mixtures' scales, in standard deviations, each with its share of the error. The second serves small studies.
_EFFECTS = {0.1: 0.9, 1.5: 0.1}
_MOST_LOAD = 20.0  # A context in which a row would count for more than so many is one without overlap.
_NO_CHANCE = 1e-12
_FEWEST_PLAYS = 3
_MOST_TRIED = 5  # arms, for a verdict


class Chances(NamedTuple):
    """Each arm's chance in each row is at least the row's `least`, if the arm was on offer."""

    least: Floats
    more: sparse.csc_array  # [row, arm]
    offers: Ints  # [row]
    offered: Bools  # [offer, arm]

    def of(self, arm: int) -> Floats:
        found, own = self.least * self.offered[self.offers, arm], slice(*self.more.indptr[arm : arm + 2])
        found[self.more.indices[own]] = self.more.data[own]
        return found

    def only(self, rows: Ints) -> "Chances":
        return Chances(self.least[rows], self.more[rows], self.offers[rows], self.offered)


def chances_of(rivals: Sequence[Rivals | None], offers: Ints, places: Sequence[Ints], arms: int) -> Chances:
    """`places` has, for each offer, where each of its arms stands among the present ones."""
    listed = [own or (0.0,) for own in rivals]
    sizes, flat = (
        np.fromiter(map(len, listed), np.int64),
        np.fromiter(chain.from_iterable(listed), np.float64),
    )
    starts = sizes.cumsum() - sizes
    rows, (then, values) = np.arange(len(sizes)).repeat(sizes // 2), np.delete(flat, starts).reshape(-1, 2).T
    firsts = np.cumsum([0, *map(len, places)])
    now = np.concatenate(places)[firsts[offers[rows]] + then.astype(np.int64)]
    kept = now != NOT_OFFERED
    more = sparse.csc_array((values[kept], (rows[kept], now[kept])), shape=(len(sizes), arms))
    return Chances(flat[starts], more, offers, np.array([np.isin(np.arange(arms), own) for own in places]))


def boundary(information: Floats, arms: int) -> Floats:
    """The standard errors that settle a difference whose variance is a reward's over `information`."""
    squares = []
    for effect, share in _EFFECTS.items():
        spread = 1 + effect**2 * np.maximum(information, 1e-9)
        squares.append(2 * np.log1p(np.sqrt(spread) * arms / (2 * ERROR * share)) * spread / (spread - 1))
    return np.sqrt(np.min(squares, axis=0))


class Leads(NamedTuple):
    """Of one arm over each arm, after costs and with the tolerance."""

    deviates: Floats
    information: Floats

    @property
    def proven(self) -> Bools:
        return self.deviates >= boundary(self.information, len(self.deviates))


class Trial:
    """A study's results in the order of their decisions."""

    def __init__(self, setup: Setup, rows: Rows, chances: Chances) -> None:
        self.setup, self.rows, self._chances = setup, rows, chances

    def only(self, kept: Bools) -> "Trial":
        rows = np.flatnonzero(kept)
        return self if kept.all() else Trial(self.setup, part_of(self.rows, rows), self._chances.only(rows))

    @cached_property
    def plays(self) -> Ints:
        arms = self.rows.actions.arms[~np.isnan(self.rows.propensities)]
        return np.bincount(arms - NOT_OFFERED, minlength=len(self.setup.arms) + 1)[1:]

    def leads(self, arm: int, tolerance: float) -> Leads:
        found = Leads(*np.zeros((2, len(self.plays))))
        if self.plays[arm] >= _FEWEST_PLAYS and self._span:
            for rival in set(np.flatnonzero(self.plays >= _FEWEST_PLAYS).tolist()) - {arm}:
                found.deviates[rival], found.information[rival] = self._lead(arm, rival, tolerance)
        found.deviates[arm] = np.inf
        return found

    def settled(self, tolerance: float, first: int | None = None) -> int | None:
        """An arm that is proven against all others: this one, one of the most played, or one that those do not beat."""
        if len(self.plays) > 1 and self.plays.min() < _FEWEST_PLAYS:
            return None
        candidates = [
            *([] if first is None else [first]),
            *np.argsort(-self.plays, kind="stable")[:2].tolist(),
        ]
        for place in range(_MOST_TRIED):
            if place < len(candidates := list(dict.fromkeys(candidates))):
                if (leads := self.leads(candidates[place], tolerance)).proven.all():
                    return candidates[place]
                if leads.deviates.min() < 0:
                    candidates.append(int(leads.deviates.argmin()))
        return None

    def _lead(self, arm: int, rival: int, tolerance: float) -> tuple[float, float]:
        arms, left = self.rows.actions.arms, self._misses
        first, second = (np.maximum(self._chances.of(own), _NO_CHANCE) for own in (arm, rival))
        # This weight makes the most of a decision. But it must not depend on the context, or those in which the two
        # arms are nearly tied would count for most. So across contexts it comes from the rows before.
        loads = 1 / first + 1 / second
        weights = 1 / (trailing(np.minimum(loads, 1e6), 1e6) if self._contexts_differ else loads)
        weights[0] = 0.0  # It has no forecast.
        lacking = weights * loads > _MOST_LOAD
        played = np.flatnonzero(((arms == arm) | (arms == rival)) & ~lacking & (loads < 1 / _NO_CHANCE))
        if not len(played) or not (own := weights[played]).any():
            return 0.0, 0.0
        terms = np.where(arms[played] == arm, own, -own) * left[played] / self.rows.propensities[played]
        # A rarely played arm has seen no large reward, so its own terms understate the variance.
        pooled = np.square(own * left[played]) / (first * second)[played]
        variance = max(terms @ terms, pooled.sum()) + (self._span / 2) ** 2
        margin = tolerance + self.setup.costs[rival] - self.setup.costs[arm]
        total = terms.sum() + margin * weights.sum() - self._span * weights[lacking].sum()
        # Where a few rows make up the variance, as with revenue, it is as unsure as one from so many rows.
        freedom = max(pooled.sum() ** 2 / max(pooled @ pooled, 1e-300), 1.0)
        deviate = -np.sign(total) * ndtri(max(stdtr(freedom, -abs(total) / variance**0.5), 1e-300))
        return float(deviate), float(weights.sum() ** 2 / np.square(own).dot(1 / (first * second)[played]))

    @cached_property
    def _span(self) -> float:
        encoding = self.setup.encoding
        return encoding.scale[1] if encoding.scores else float(np.ptp(self.rows.observations[:, -1]))

    @cached_property
    def _contexts_differ(self) -> bool:
        contexts = np.nan_to_num(self.rows.contexts, nan=-np.inf)
        return bool((contexts != contexts[:1]).any())

    @cached_property
    def _misses(self) -> Floats:
        return misses(self.rows.observations[:, -1], self.rows.contexts, self.setup.encoding.context_sizes)
