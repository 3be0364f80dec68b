"""Runs in which each round has its own mixture of two worlds.

An arm's shortfall from one world's best differs from its mean there by a constant. So mixing the two worlds'
shortfalls ranks the arms as mixing their means does.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import MAX_BLOCK, Rows
from dobandit.data.setup import Setup
from dobandit.worlds.causal import CausalWorld
from dobandit.worlds.model import distribution
from dobandit.worlds.numeric import NumericRun, NumericWorld
from dobandit.worlds.sampler import Sampler, begin_round, finish_round
from dobandit.worlds.truth import Truth, WorldState, each_mean, is_same, regrets

Mean = TypeVar("Mean", float, Floats)

_TIE = 1e-9  # Shortfalls whose ratio is this close to 1 differ only by rounding.


@compiled
def posterior(share: float, before: float, after: float) -> float:
    """Bayes' rule: the chance that a round comes from `after`, given its context's chance in each world."""
    total = share * after + (1 - share) * before
    return share * after / total if total > 0 else share


def after_given(before: Truth, after: Truth, share: float, context: Mapping[str, Any] | None) -> float:
    """The chance that a result comes from `after`. Only tables know how likely a context is."""
    if context and 0 < share < 1 and isinstance(before, CausalWorld) and isinstance(after, CausalWorld):
        return posterior(share, before.chance_of(context), after.chance_of(context))
    return share


def weighted_mean(weight: Any, before: Callable[[], Mean], after: Callable[[], Mean]) -> Mean:
    """A world without weight is not asked, since the context may never occur in it."""
    if np.all(weight == 0):
        return before()
    return after() if np.all(weight == 1) else (1 - weight) * before() + weight * after()


def mixed_run(before: Truth, after: Truth, shares: Floats, setup: Setup, rng: Generator) -> WorldState:
    if isinstance(before, NumericWorld) and isinstance(after, NumericWorld):
        return _MixedNumbers(before.start(setup, rng), after.start(setup, rng), shares)
    if isinstance(before, CausalWorld) and isinstance(after, CausalWorld):
        context = setup.problem.context
        if all(before.model[name].levels == after.model[name].levels for name in context):
            shortfalls, occurrences = setup.once(_tables, before, after)
            return MixedTables(
                before=before.start(setup, rng),
                after=after.start(setup, rng),
                shares=shares,
                shortfalls=shortfalls,
                occurrences=occurrences,
                is_after=np.zeros(MAX_BLOCK, dtype=np.int64),
                dealt=np.zeros(1, dtype=np.int64),
            )
    return _MixedPlain(before, after, shares, setup)


def _tables(setup: Setup, *worlds: CausalWorld) -> tuple[Floats, Floats]:
    context = setup.problem.context
    return (
        np.stack([world.shortfalls(setup) for world in worlds]),
        np.stack([distribution(world.model, context, {}).ravel() if context else [1.0] for world in worlds]),
    )


@compiled
class MixedTables(NamedTuple):
    before: Sampler
    after: Sampler
    shares: Floats  # [round]
    shortfalls: Floats  # [world, context, contender]
    occurrences: Floats  # [world, context]: the context's chance
    is_after: Ints  # [round of the present block]
    dealt: Ints  # one number: the rounds so far

    def begin(self, rng: Generator, contexts: Floats) -> None:
        _begin(self, rng, contexts)

    def respond(self, rng: Generator, rows: Rows, regrets: Floats) -> None:
        _respond(self, rng, rows.actions.arms, rows.observations, regrets)


@tiered
def _begin(world: MixedTables, rng: Generator, contexts: Floats) -> None:
    for row in range(len(contexts)):
        world.is_after[row] = rng.random() < world.shares[world.dealt[0] + row]
        begin_round(world.after if world.is_after[row] else world.before, rng, row, contexts)


@tiered
def _respond(world: MixedTables, rng: Generator, arms: Ints, observations: Floats, regrets: Floats) -> None:
    for row in range(len(arms)):
        source = world.after if world.is_after[row] else world.before
        cell = finish_round(source, rng, row, arms[row], observations)
        weight = posterior(
            world.shares[world.dealt[0]], world.occurrences[0, cell], world.occurrences[1, cell]
        )
        least, own = np.inf, 0.0
        for arm in range(world.shortfalls.shape[2]):
            before, after = world.shortfalls[0, cell, arm], world.shortfalls[1, cell, arm]
            shortfall = (1 - weight) * before + weight * after
            least = min(least, shortfall)
            if arm == arms[row]:
                own = shortfall
        regrets[row] = own - least if own - least > _TIE * own else 0.0
        world.dealt[0] += 1


class _MixedNumbers:
    """Both worlds deal the whole block, and each round keeps the values of one."""

    def __init__(self, before: NumericRun, after: NumericRun, shares: Floats) -> None:
        self.before, self.after, self.coming = before, after, shares

    def begin(self, rng: Generator, contexts: Floats) -> None:
        is_after, later = rng.random(len(contexts)) < self.coming[: len(contexts)], contexts.copy()
        self.before.begin(rng, contexts)
        self.after.begin(rng, later)
        contexts[is_after] = later[is_after]
        self.before.contexts = self.after.contexts = {
            name: np.where(is_after, self.after.contexts[name], earlier)
            for name, earlier in self.before.contexts.items()
        }

    def respond(self, rng: Generator, rows: Rows, regrets: Floats) -> None:
        shares, self.coming = self.coming[: len(regrets)], self.coming[len(regrets) :]
        is_after, played = rng.random(len(shares)) < shares, rows.actions.arms
        if not is_after.all():
            self.before.observe(rng, played, rows.observations)
        if is_after.any():
            later = rows.observations.copy()
            self.after.observe(rng, played, later)
            rows.observations[is_after] = later[is_after]
        mixed = weighted_mean(
            shares[:, None],
            lambda: self.before.shortfalls(rows.contexts),
            lambda: self.after.shortfalls(rows.contexts),
        )
        own = mixed[np.arange(len(played)), played]
        gaps = own - mixed.min(axis=1)
        regrets[:] = np.where(gaps > _TIE * own, gaps, 0.0)


class _MixedPlain:
    """For any two worlds, a round at a time."""

    def __init__(self, before: Truth, after: Truth, shares: Floats, setup: Setup) -> None:
        self.before, self.after, self.shares = before, after, iter(shares)
        self.encoding, self.arms = setup.encoding, setup.once(before.contenders)
        self.rounds: list[tuple[Mapping[str, Any], float]] = []
        self.last: dict[int, tuple[Mapping[str, Any], Floats]] = {}

    def begin(self, rng: Generator, contexts: Floats) -> None:
        self.rounds.clear()
        for row, share in zip(contexts, self.shares, strict=False):
            context = (self.after if rng.random() < share else self.before).sample_context(rng)
            self.rounds.append((context, after_given(self.before, self.after, share, context)))
            row[:] = self.encoding.context(context)

    def respond(self, rng: Generator, rows: Rows, shortfalls: Floats) -> None:
        for row, (arm, (context, weight)) in enumerate(zip(rows.actions.arms, self.rounds, strict=True)):
            source = self.after if rng.random() < weight else self.before
            result = source.sample(rng, dict(self.arms[arm]), context)
            rows.observations[row] = self.encoding.observation(
                self.arms[arm], rows.contexts[row].tolist(), result
            )
            shortfalls[row] = self._regrets(context, weight)[arm]

    def _regrets(self, context: Mapping[str, Any], weight: float) -> Floats:
        means = weighted_mean(
            weight, lambda: self._means(self.before, context), lambda: self._means(self.after, context)
        )
        return regrets(self.before.problem, self.arms, means)

    def _means(self, world: Truth, context: Mapping[str, Any]) -> Floats:
        if id(world) not in self.last or not is_same(context, self.last[id(world)][0]):
            self.last[id(world)] = dict(context), each_mean(world, self.arms, context)
        return self.last[id(world)][1]
