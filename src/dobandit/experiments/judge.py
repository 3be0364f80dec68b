"""What a world's truth says of a recommendation: how far it falls short, and whether a verdict is true."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.data.rows import MAX_BLOCK
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.experiments.loop import blank_rows
from dobandit.worlds.causal import CausalWorld
from dobandit.worlds.drifting import Drifting
from dobandit.worlds.numeric import NumericWorld
from dobandit.worlds.proxy import ProxyWorld
from dobandit.worlds.truth import Truth, WorldState, each_mean, regrets

_FEWEST_CONTEXTS = 4_096  # behind means that the world cannot work out
_TIED = 3.0  # standard errors, within which two such means count as equal
_ROUNDING = 1e-9


class Standing(NamedTuple):
    """The arms on offer, each played in every context."""

    shortfalls: Floats
    best: int | None
    """The arm that is strictly better than the others on offer, if one is."""


class Judge:
    """For all runs of so many rounds in one world. Shortfalls are after costs, and measured as regret is."""

    def __init__(self, world: Truth, setup: Setup, rounds: int, tolerance: float) -> None:
        self._world, self._setup, self.rounds, self.tolerance = world, setup, rounds, tolerance
        self._last = world.at(rounds).lasting(MAX_BLOCK)
        self._standings: dict[int, Standing] = {}

    @property
    def drifts(self) -> bool:
        return self._last is not self._world

    def is_wrong(self, arm: int, round: int) -> bool:
        """Whether it is untrue, in this round, that the arm is settled among those on offer."""
        shortfalls, best = self._standing(round)
        if not self.tolerance:
            return arm != best
        return bool(shortfalls[arm] - shortfalls.min() > self.tolerance * (1 + _ROUNDING))

    def shortfall(self, arm: int) -> float:
        """In the last round."""
        return float(self._standing(self.rounds).shortfalls[arm])

    def shortfall_of_rule(self, rule: Callable[[Floats], Ints], rng: Generator) -> float:
        """In the last round, over fresh contexts, against the best arm in each."""
        return float(self._block(self._last.start(self._setup, rng), rule, rng).mean())

    def _standing(self, round: int) -> Standing:
        round = round if self.drifts else 1
        if round not in self._standings:
            world = self._world.at(round)
            self._standings[round] = self._exact(world) if _knows_means(world) else self._sampled(world)
        return self._standings[round]

    def _exact(self, world: Truth) -> Standing:
        arms = world.contenders(self._setup)
        means = each_mean(world, arms, {})
        offered = len(self._setup.arms)
        (best,) = np.nonzero(regrets(world.problem, arms[:offered], means[:offered]) == 0)
        return Standing(
            regrets(world.problem, arms, means)[:offered], best.item() if len(best) == 1 else None
        )

    def _sampled(self, world: Truth) -> Standing:
        """Every arm meets the same contexts. There are as many as a run has, so a gap that it can prove shows."""
        blocks = math.ceil(max(self.rounds, _FEWEST_CONTEXTS) / MAX_BLOCK)
        world, means = world.lasting(MAX_BLOCK * blocks), np.empty((len(self._setup.arms), blocks))
        for arm, own in enumerate(means):
            state = world.start(self._setup, generator(0))
            for block in range(blocks):
                own[block] = self._block(state, lambda _, arm=arm: arm, generator(0, block)).mean()  # type: ignore[misc]
        best = int(means.mean(axis=1).argmin())
        gaps = means - means[best]
        shortfalls, errors = gaps.mean(axis=1), gaps.std(axis=1, ddof=1) / blocks**0.5
        return Standing(shortfalls, best if (shortfalls <= _TIED * errors).sum() == 1 else None)

    def _block(self, state: WorldState, rule: Callable[[Floats], Ints | int], rng: Generator) -> Floats:
        """The regrets of following a rule for one block of rounds."""
        setup, found = self._setup, np.empty(MAX_BLOCK)
        rows = blank_rows(setup, MAX_BLOCK)
        state.begin(rng, rows.contexts)
        rows.actions.arms[:] = rule(rows.contexts)
        rows.actions.values[:] = setup.actions.values[rows.actions.arms]
        state.respond(rng, rows, found)
        return found


def _knows_means(world: Truth) -> bool:
    """Whether it gives an arm's mean without being given a context."""
    if isinstance(world, Drifting):
        return _knows_means(world.before) and _knows_means(world.after)
    return isinstance(world, CausalWorld | NumericWorld) or not (
        world.problem.context or isinstance(world, ProxyWorld)
    )
