"""A guarded rule in a world that may change. Until the rewards leave their forecasts, it changes nothing.

After that it follows the baseline, and learns each row as if the baseline had stood still. But a fall may be the
favourites' alone. So it then tries the arms that could have overtaken them, and if those have kept their level, it
starts afresh.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.data.rows import NOT_OFFERED, Rows, part_of
from dobandit.data.setup import Setup
from dobandit.models.tilting import halves, tilted, tilts
from dobandit.policies.rules.guard import Forecasts, Guard
from dobandit.policies.rules.rule import FEW_DRAWS, Belief, Lag

_BLOCKS, _SCORES = 64, 4_000  # the latest that are kept
_EVENTS = 10  # High scores, and low ones, before sums of them are nearly normal.
_ALARM = 4.0  # Standard errors, for both forecasts. About one stable study in a hundred gets there.
_STEADY = 2.5  # standard errors that a further move of the baseline takes
_FALL = 3.0  # standard errors
_DEEPER = 1.5  # A fall is looked into if it is so many times the deepest that all arms have shared.
_PROBING = 0.5  # of the decisions, meanwhile
_SHARED, _ALONE = -4.0, 4.0  # the log odds that end it, as in Wald's sequential test
_WATCHING = (
    10.0  # Over the root of the results, that share at other times. A world that has moved may move again.
)
_PROBING_BLOCK = 128


@dataclass
class Moves:
    reach: float = 1e-300
    """The furthest that the baseline has been from where it started."""
    peak: float = 0.0
    """The highest baseline since a fall was last looked into."""
    shared: float = 0.0
    depth: float = 0.0
    """Of the fall that is being looked into, or 0."""
    log_odds: float = 0.0
    """That it is the favourites' alone."""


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
    moves: Moves | None = None
    """`None` until the baseline has moved."""
    scores: Floats = field(default_factory=lambda: np.empty(0))
    misses: Floats = field(default_factory=lambda: np.empty((0, 3, 2)))
    """[block, the rows, their misses' sum and its variance, the model and the fallback], from the latest back."""
    firsts: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    tilts: Floats = field(default_factory=lambda: tilts(None, np.zeros(1), 0.0))
    """The tilt of the decisions from each of `firsts`. It never changes, so a row is taken back as it was learned."""

    @property
    def lag(self) -> Lag:
        if self.moves and self.moves.depth:
            return Lag(1.0, _PROBING_BLOCK - self.learned)
        return Lag(self.guard.lag.growth, -self.forgotten[0])

    def update(self, rng: Generator, rows: Rows) -> None:
        self.learned += len(rows.order)
        if not rows.order[0]:  # A user's policy that builds on this one does not number its rows.
            rows = rows._replace(order=rows.order + self.learned)
        if (rows.order <= self.forgotten[1]).any():
            rows = part_of(rows, np.flatnonzero(rows.order > self.forgotten[1]))
        if not len(rows.order):
            return
        forecasts, is_new = (
            self.guard.forecasts(rng, rows),
            (rows.weights > 0) & (rows.actions.arms != NOT_OFFERED),
        )
        if is_new.any():
            self._note(rows.observations[is_new, -1], forecasts, is_new)
        self.newest = max(self.newest, int(rows.order.max()))
        if len(self.firsts) > 1:
            own = self.tilts[self.firsts.searchsorted(rows.order, "right") - 1]
            rows = tilted(rows, own, self.reward, self.sign)
        if self.moves and self.moves.depth and is_new.any():
            self._weigh(self.moves, rng, part_of(rows, np.flatnonzero(is_new)))
        if self.moves and self.moves.log_odds > _ALONE:
            self.guard.forget(rng)
            self.forgotten, self.moves, self.misses = (self.learned, self.newest), None, self.misses[:0]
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
        within_reach = np.exp(-self._gaps(self._means(rng, contexts)) / (moves.depth or moves.reach))
        return (1 - share) * chances + share * within_reach / within_reach.sum(axis=1, keepdims=True)

    def belief(self) -> Belief:
        return self.guard.belief()._replace(forgotten=self.forgotten[1])

    def _note(self, scores: Floats, forecasts: Forecasts, is_new: Ints) -> None:
        self.scores = np.concatenate([self.scores[-_SCORES:], scores])
        if min((is_high := self.scores > self.scores.mean()).sum(), (~is_high).sum()) < _EVENTS:
            return
        misses = scores - np.array([forecasts.modelled, forecasts.plain])[:, is_new]
        # A run of equal scores has next to no spread of its own.
        variances = (
            np.maximum(np.square(misses).sum(axis=1), len(scores) * self.scores.var()) + forecasts.doubts
        )
        block = [[len(scores)] * 2, misses.sum(axis=1), variances]
        self.misses = np.concatenate([[block], self.misses[: _BLOCKS - 1]])
        counts, sums, variances = self.misses.cumsum(axis=0).transpose(1, 2, 0)
        if self.moves is None:
            is_moved = (sums[0] * sums[1] > 0) & (sums * sums > _ALARM**2 * variances).all(axis=0)
            if not is_moved.any():
                return
            self.moves = Moves()
        trusted = int(self.guard.has_fallen_back)
        means, errors = (own[trusted] / counts[trusted] for own in (sums, np.sqrt(variances)))
        stretch = _latest_stretch(means, errors)
        self._follow(self.moves, float(means[stretch]), float(errors[stretch]))
        if self.firsts[-1] <= self.newest:
            reference = float(scores.mean() - misses[trusted].mean())
            tilt = tilts(halves(self.scores, self.has_levels), reference + means[[stretch]], reference)
            self.firsts, self.tilts = np.append(self.firsts, self.newest + 1), np.vstack([self.tilts, tilt])

    def _follow(self, moves: Moves, baseline: float, error: float) -> None:
        moves.reach = max(moves.reach, abs(baseline) - error)
        moves.peak = max(moves.peak, baseline - _STEADY * error)
        depth = moves.peak - baseline
        if moves.log_odds < _SHARED or (moves.depth and depth < 0):
            moves.peak, moves.shared, moves.depth, moves.log_odds = (
                baseline,
                max(moves.shared, depth),
                0.0,
                0.0,
            )
        elif moves.depth or depth > max(_FALL * error, _DEEPER * moves.shared):
            moves.depth = max(moves.depth, depth)

    def _weigh(self, moves: Moves, rng: Generator, rows: Rows) -> None:
        """Have the gaps closed by the fall's depth? Only contrasts within the block count."""
        means = self._means(rng, rows.contexts if rows.contexts.shape[1] else rows.contexts[:1])
        own = np.arange(len(rows.order)) % len(means), rows.actions.arms
        closing = np.minimum(self._gaps(means)[own], moves.depth)
        closing -= np.average(closing, weights=rows.weights)
        misses = rows.observations[:, -1] - means[own]
        misses -= np.average(misses, weights=rows.weights)
        variance = max(
            np.average(misses**2, weights=rows.weights),
            self.misses[:, 2].min(axis=1).sum() / self.misses[:, 0, 0].sum(),
        )
        moves.log_odds += float(rows.weights @ (closing * (misses - closing / 2)) / variance)

    def _means(self, rng: Generator, contexts: Floats) -> Floats:
        return (
            self.guard.belief().model.draw(rng, self.guard.trusting.actions, contexts, FEW_DRAWS).mean(axis=1)
        )

    def _gaps(self, means: Floats) -> Floats:
        net = means - self.guard.trusting.costs
        return net.max(axis=1, keepdims=True) - net


def _latest_stretch(means: Floats, errors: Floats) -> int:
    """From the means of ever longer stretches back, the one since the last plain change, by binary segmentation."""
    end = len(means) - 1
    while end:
        deviates = np.abs(means[:end] - means[end]) / np.sqrt(
            (errors[:end] ** 2 - errors[end] ** 2).clip(errors[end] ** 2 / 8)
        )
        if deviates.max() < _STEADY:
            break
        end = int(deviates.argmax())
    return end


def drifting(setup: Setup, guard: Guard) -> Drifting:
    encoding = setup.encoding
    return Drifting(guard, encoding.slots[setup.problem.reward], encoding.sign, encoding.scores is not None)
