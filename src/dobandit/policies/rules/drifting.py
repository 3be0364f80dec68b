"""A guarded rule in a world that may change. Until the rewards leave their forecasts, it changes nothing.

After that it follows the baseline, and learns each row as if the baseline had stood still. But a fall may be the
favourites' alone. So it then tries the arms that could have overtaken them, and if those have kept their level, it
starts afresh.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Bools, Floats, Ints
from dobandit.data.rows import NOT_OFFERED, Rows, part_of
from dobandit.data.setup import Setup
from dobandit.models.tilting import halves, tilted, tilts
from dobandit.policies.rules.guard import Forecasts, Guard
from dobandit.policies.rules.rule import FEW_DRAWS, Belief, Lag
from dobandit.policies.rules.tracker import Offset, Tracker

_FALL = 3.0  # A fall is looked into from so many standard errors,
_DEEPER = 1.5  # if it is also so many times the deepest that all arms have shared.
_PROBING, _PROBING_BLOCK = 0.5, 128  # Meanwhile so many decisions are probes, and are learned in such blocks.
_ODDS = 4.0  # the log odds, either way, that end it (Wald 1945)
# Over the root of the results, the share of probes at other times. A world that has moved may move again.
_WATCHING = 10.0


@dataclass
class Moves:
    reach: float = 1e-100
    """The furthest that the baseline has been from where it started."""
    peak: float = 0.0
    """The highest that it has been since a fall was last looked into."""
    shared: float = 0.0
    depth: float = 0.0
    """Of the fall that is being looked into, or 0."""
    log_odds: float = 0.0
    """That this one is the favourites' alone."""

    def follow(self, offset: Offset) -> None:
        self.reach, self.peak = max(self.reach, abs(offset.mean) - offset.error), max(self.peak, offset.low)
        depth = self.peak - offset.mean
        if self.log_odds < -_ODDS or (self.depth and depth < 0):
            self.peak, self.shared = offset.mean, max(self.shared, depth)
            self.depth = self.log_odds = 0.0
        elif self.depth or depth > max(_FALL * offset.error, _DEEPER * self.shared):
            self.depth = max(self.depth, depth)


@dataclass
class Drifting:
    guard: Guard
    reward: int
    sign: float
    has_levels: bool
    learned: int = 0
    newest: int = 0
    forgotten: tuple[int, int] = (0, 0)
    """Those two, when it last started afresh."""
    tracker: Tracker = field(default_factory=Tracker)
    moves: Moves | None = None
    firsts: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    tilts: Floats = field(default_factory=lambda: tilts(None, np.zeros(1), 0.0))
    """The tilt of the decisions from each of `firsts`. It never changes, so a row is taken back as it was learned."""
    corrected: dict[int, None] = field(default_factory=dict)
    """The tilted decisions whose first result has been taken back."""

    @property
    def lag(self) -> Lag:
        if self.moves and self.moves.depth:
            return Lag(1.0, _PROBING_BLOCK - self.learned)
        return Lag(self.guard.lag.growth, -self.forgotten[0])

    def update(self, rng: Generator, rows: Rows) -> None:
        self.learned += len(rows.order)
        if self.forgotten[1]:
            rows = part_of(rows, np.flatnonzero(rows.order > self.forgotten[1]))
        if not len(rows.order):
            return
        forecasts = self.guard.forecasts(rng, rows)
        # A replaced result follows its successor.
        is_first = np.append(rows.weights[1:] > 0, True) & (rows.weights > 0)
        self.tracker.corrections += np.count_nonzero(rows.weights < 0)
        if (is_new := is_first & (rows.order > 0) & (rows.actions.arms != NOT_OFFERED)).any():
            self._track(rows, is_new, forecasts)
        self.newest = max(self.newest, int(rows.order.max()))
        if len(self.firsts) > 1:
            rows = self._tilted(rows, is_first)
        if self.moves and self.moves.depth and is_new.any():
            self.moves.log_odds += self._closing(rng, part_of(rows, np.flatnonzero(is_new)), self.moves.depth)
        if self.moves and self.moves.log_odds > _ODDS:
            self.guard.forget(rng)
            self.forgotten, self.tracker, self.moves = (self.learned, self.newest), Tracker(), None
            self.firsts, self.tilts = self.firsts[:1], self.tilts[:1]
        else:
            self.guard.learn(rng, rows, forecasts)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        chances = self.guard.chances(rng, contexts)
        if (moves := self.moves) is None:
            return chances
        share = (
            _PROBING if moves.depth else min(_WATCHING / (self.learned - self.forgotten[0]) ** 0.5, _PROBING)
        )
        probes = np.exp(-self._gaps(self._means(rng, contexts)) / (moves.depth or moves.reach))
        return (1 - share) * chances + share * probes / probes.sum(axis=1, keepdims=True)

    def belief(self) -> Belief:
        return self.guard.belief()._replace(forgotten=self.forgotten[1])

    def _track(self, rows: Rows, is_new: Bools, forecasts: Forecasts) -> None:
        order, trusted = rows.order[is_new], int(self.guard.has_fallen_back)
        both = np.array([forecasts.modelled, forecasts.plain])[:, is_new]
        delays = np.maximum(np.maximum.accumulate(order), self.newest) - order
        if offset := self.tracker.note(
            rows.observations[is_new, -1], delays, both, forecasts.doubts, trusted
        ):
            self.moves = self.moves or Moves()
            self.moves.follow(offset)
            kinds, level = halves(self.tracker.scores, self.has_levels), float(both[trusted].mean())
            self._tilt(tilts(kinds, np.array([level + offset.mean]), level))
        elif self.moves and self.tracker.is_blind:
            self.moves = None
            self._tilt(self.tilts[:1])

    def _tilted(self, rows: Rows, is_first: Bools) -> Rows:
        """A correction is learned as it is, since the move that its decision was tilted for may have been the error."""
        places, is_tilted = self.firsts.searchsorted(rows.order, "right") - 1, is_first.copy()
        for row in np.flatnonzero((rows.weights < 0) & (places > 0)).tolist():
            is_tilted[row] = int(rows.order[row]) not in self.corrected
            self.corrected[int(rows.order[row])] = None
        return tilted(rows, self.tilts[places * is_tilted], self.reward, self.sign)

    def _tilt(self, tilt: Floats) -> None:
        if self.firsts[-1] <= self.newest:
            self.firsts, self.tilts = np.append(self.firsts, self.newest + 1), np.vstack([self.tilts, tilt])

    def _closing(self, rng: Generator, rows: Rows, depth: float) -> float:
        """The log likelihood ratio for the gaps having closed by the fall's depth, from contrasts within the block."""
        means = self._means(rng, rows.contexts if rows.contexts.shape[1] else rows.contexts[:1])
        own = np.arange(len(rows.order)) % len(means), rows.actions.arms
        closing, misses = (
            values - np.average(values, weights=rows.weights)
            for values in (np.minimum(self._gaps(means)[own], depth), rows.observations[:, -1] - means[own])
        )
        variance = max(np.average(misses**2, weights=rows.weights), self.tracker.variance)
        return float(rows.weights @ (closing * (misses - closing / 2)) / variance)

    def _means(self, rng: Generator, contexts: Floats) -> Floats:
        drawn = self.guard.belief().model.draw(rng, self.guard.trusting.actions, contexts, FEW_DRAWS)
        return drawn.mean(axis=1)

    def _gaps(self, means: Floats) -> Floats:
        net = means - self.guard.trusting.costs
        return net.max(axis=1, keepdims=True) - net


def drifting(setup: Setup, guard: Guard) -> Drifting:
    encoding = setup.encoding
    return Drifting(guard, encoding.slots[setup.problem.reward], encoding.sign, encoding.scores is not None)
