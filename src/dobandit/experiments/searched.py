"""One run in a world whose arms cannot be listed. It is played as a live study is, one decision at a time."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.data.setup import Setup
from dobandit.data.space import action_of, space
from dobandit.data.streams import generator
from dobandit.errors import ProblemError
from dobandit.experiments.endings import Ending
from dobandit.live.memory import Memory
from dobandit.live.reading import Reading
from dobandit.live.terms import Terms
from dobandit.models.climbing import climbed
from dobandit.problems.counting import offered
from dobandit.problems.problem import Arm, label
from dobandit.worlds.truth import Truth

_CLOSE = 0.01  # A setting counts as best if it loses at most this share of what a typical one loses.
_EFFORT = 8  # of the search for the best setting, in a context that comes again
_STARTS = 16  # evenly spread settings, from which that search climbs
_FIRST_LOOK, _GROWTH = 10, 1.2  # A verdict is looked for in this round, and then in so many times the last.
_CONTEXTS = 64  # fresh ones, over which a rule's shortfall is averaged


class Trace(NamedTuple):
    """As `loop.Record`, but with the arms in words."""

    ends: Ints
    regret: Floats
    best: Floats
    arms: list[str]


class Optimum:
    """The best mean in each of a world's contexts, as far as a search of the truth finds it."""

    def __init__(self, setup: Setup, world: Truth) -> None:
        if world.at(2) is not world:
            raise ProblemError(
                "A world that drifts needs arms that can be listed. Give its levers a few levels."
            )
        default = offered(world.problem, None)
        sets = dict.fromkeys([*setup.searched, *default.searched, *map(tuple, default.arms)])
        self._world, self._space, self._sign = world, space(world.problem, list(sets)), setup.encoding.sign
        self._comes_again = all(setup.encoding.context_sizes)
        self._known: dict[str, tuple[float, float]] = {}

    def shortfall(self, arm: Arm, context: Mapping[str, Any]) -> tuple[float, bool]:
        """After costs; and whether that is next to nothing."""
        if (key := repr(context)) not in self._known:
            if not self._comes_again:
                self._known = {}
            self._known[key] = self._searched(context)
        best, typical = self._known[key]
        lost = max(best - self._net([arm], context, self._comes_again)[0], 0.0)
        return lost, lost <= _CLOSE * (best - typical)

    def _searched(self, context: Mapping[str, Any]) -> tuple[float, float]:
        """The best setting's mean and a typical one's, after costs."""

        def arms(values: Floats) -> list[Arm]:
            return [action_of(self._world.problem, own) for own in values]

        def scores(values: Floats) -> Floats:
            return self._sign * self._world.means_of(arms(values), context, exact=False)

        own, rng = self._space, generator(0)
        starts = own.spread(rng, range(_STARTS))
        peak = climbed(own, scores, starts, rng, _EFFORT if self._comes_again else 1).positions
        best = self._net(arms(own.values(peak[None])), context, self._comes_again)[0]
        return float(best), float(self._net(arms(own.values(starts)), context, exact=False).mean())

    def _net(self, arms: list[Arm], context: Mapping[str, Any], exact: bool) -> Floats:
        costs = np.array(list(map(self._world.problem.cost, arms)))
        return self._sign * self._world.means_of(arms, context, exact) - costs


class Run:
    """With a `tolerance` it looks for a verdict now and then, and ends with a recommendation."""

    def __init__(self, world: Truth, terms: Terms, rng: Generator, tolerance: float | None) -> None:
        self._world, self._study, self._rng, self._tolerance = world, Memory(terms), rng, tolerance
        self._setup, self._optimum = terms.setup, terms.setup.once(Optimum, world)
        self._settled_at: int | None = None
        self._is_wrong = False

    def play(self, ends: Ints, check: Callable[[], None]) -> Trace:
        world, rounds, due = self._world, int(ends[-1]), float(_FIRST_LOOK)
        regrets, is_best, arms = np.empty(rounds), np.empty(rounds), list[str]()
        for played in range(1, rounds + 1):
            check()
            context = world.sample_context(self._rng)
            (decision,) = self._study.decide([context])
            self._study.record([(decision, world.sample(self._rng, dict(decision.action), context))])
            regrets[played - 1], is_best[played - 1] = self._optimum.shortfall(decision.action, context)
            if played == ends[len(arms)]:
                arms.append(label(decision.action))
            if self._tolerance is not None and (played >= due or played == rounds):
                due = played * _GROWTH
                self._look(played, self._tolerance)
        shares = np.add.reduceat(is_best, np.r_[0, ends[:-1]]) / np.diff(ends, prepend=0)
        return Trace(ends, regrets.cumsum()[ends - 1], shares, arms)

    def reading(self) -> Reading:
        return Reading(self._setup, self._study.ledger(), {})

    def ending(self) -> Ending:
        contexts = self._fresh_contexts()
        rule = self.reading().recommend_many(contexts)["action"]
        arms = ({name: level for name, level in own.items() if level is not None} for own in rule)
        lost = [self._optimum.shortfall(*pair)[0] for pair in zip(arms, contexts, strict=True)]
        return Ending(float(np.mean(lost)), self._settled_at, self._is_wrong)

    def _look(self, played: int, tolerance: float) -> None:
        """With a context, the verdict is asked for one of them."""
        if self._settled_at is None and (tolerance or not self._setup.problem.numeric_levers):
            context = self._fresh_contexts()[0]
            if (found := self.reading().recommend(context, None, tolerance)).settled:
                self._settled_at = played
                self._is_wrong = self._optimum.shortfall(found.action, context)[0] > tolerance

    def _fresh_contexts(self) -> list[Mapping[str, Any]]:
        rng = generator(self._setup.seed)
        return [
            self._world.sample_context(rng) for _ in range(_CONTEXTS if self._setup.problem.context else 1)
        ]
