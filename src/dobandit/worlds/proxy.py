"""A world with a hidden context, a proxy, and a log from a population that has since shifted."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.logs.log import Log
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.diagrams.diagram import Diagram
from dobandit.errors import DataError
from dobandit.problems.encoding import Encoding
from dobandit.problems.problem import Arm, Problem
from dobandit.worlds.truth import Truth, regrets

LOG_ROWS = 1_000
DECK_ROWS = 20_000


class Units(NamedTuple):
    """Members of a population. Values are levels' positions or numbers, as in a row."""

    hidden: Floats  # [unit, hidden variable]
    contexts: Floats  # [unit, context entry]
    payoffs: Floats  # [unit, level of the action]: the mean reward given the hidden context
    means: Floats  # the means on which regret is measured: the payoffs, or their means given the proxy
    order: Ints  # the units in the order of their arrival


@dataclass(eq=False, repr=False)
class ProxyWorld(Truth):
    """A built-in `World` with a proxy starts each run from a log of a population that has since shifted.

    Its `mean` and `sample` need the very context that its `sample_context` gave. A run that outlasts the units
    drawn for it goes through them again.

    Methods
    -------
    negated, without_proxy
    """

    problem: Problem
    name: str
    source: Callable[[Generator, int], Units]
    target: Callable[[Generator, int], Units]
    noise: float | None
    """The reward's standard deviation, or `None` for a coin."""
    logging: Callable[[Floats], Floats] | None = None
    """The chance of the second of two arms in the log, given the hidden context; by default arms are uniform."""
    sign: float = 1.0
    rounds = 1_000
    runs = 20

    def negated(self) -> ProxyWorld:
        """Return a world with the same log, in which the present reward is negated, or has 0 and 1 swapped."""
        return replace(self, name=f"{self.name}, negated", sign=-self.sign)

    def without_proxy(self) -> ProxyWorld:
        """Return the same world for a policy that sees neither the proxy nor the log."""
        (action,), old = self.problem.manipulable, self.problem
        levels = {name: old.levels[name] for name in (action, old.reward)}
        return replace(self, problem=Problem(Diagram([(action, old.reward)]), old.reward, levels=levels))

    def logs(self, rng: Generator) -> list[Log]:
        if not self.problem.has_proxy:
            return []
        units, problem = self.source(rng, LOG_ROWS), self.problem
        hidden, payoffs = units.hidden[units.order], units.payoffs[units.order]
        arms = rng.integers(payoffs.shape[1], size=len(hidden))
        arms = arms if self.logging is None else (rng.random(len(arms)) < self.logging(hidden)).astype(int)
        means = payoffs[np.arange(len(arms)), arms]
        rewards = rng.random(len(arms)) < means if self.noise is None else rng.normal(means, self.noise)
        coded = dict(zip(problem.diagram.hidden, hidden.T, strict=True)) | {
            problem.manipulable[0]: arms,
            problem.reward: rewards,
        }
        encoding, contexts = Encoding(problem), units.contexts[units.order]
        for name in problem.context:
            columns = contexts[:, np.equal(encoding.context_names, name)]
            coded[name] = (
                columns.reshape(-1, *encoding.arrays[name].shape)
                if name in encoding.arrays
                else columns[:, 0]
            )
        for name in coded.keys() & problem.codes.keys():
            coded[name] = np.array(problem.codes[name].levels)[coded[name].astype(int)]
        return [Log(coded)]

    def sample_context(self, rng: Generator) -> Mapping[str, Any]:
        units = self.target(rng, 1)
        unit = units.order[0]
        context = _Unit(Encoding(self.problem).context_values(units.contexts[unit]))
        context.payoff = self._signed(units.payoffs[unit])
        context.means = self._signed(units.means[unit])
        return context

    def mean(self, arm: Arm, context: Mapping[str, Any] | None = None) -> float:
        return float(_unit(context).means[self._level(arm)])

    def sample(self, rng: Generator, arm: Arm, context: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
        mean = _unit(context).payoff[self._level(arm)]
        reward = int(rng.random() < mean) if self.noise is None else rng.normal(mean, self.noise)
        return {self.problem.reward: reward}

    def start(self, setup: Setup, rng: Generator) -> Deck:
        units, encoding = self.target(rng, DECK_ROWS), setup.encoding
        levels = np.array([self._level(arm) for arm in setup.arms])
        slots = [-1 if name in encoding.arrays else encoding.slots[name] for name in encoding.context_names]
        return Deck(
            contexts=np.ascontiguousarray(units.contexts[:, : len(slots)], dtype=np.float64),
            payoffs=np.ascontiguousarray(self._signed(units.payoffs)[:, levels]),
            regrets=np.ascontiguousarray(
                regrets(self.problem, setup.arms, self._signed(units.means)[:, levels])
            ),
            order=units.order,
            context_slots=np.array(slots, dtype=np.int64),
            action_slot=encoding.slots[self.problem.manipulable[0]],
            reward_slot=encoding.slots[self.problem.reward],
            is_coin=self.noise is None,
            noise=float(self.noise or 0),
            sign=encoding.sign,
            dealt=np.zeros(1, dtype=np.int64),
        )

    def _level(self, arm: Arm) -> int:
        (action,) = self.problem.manipulable
        return self.problem.codes[action].of(arm.get(action))

    def _signed(self, means: Floats) -> Floats:
        return means if self.sign > 0 else (1.0 if self.noise is None else 0.0) - means


class _Unit(dict[str, Any]):
    """A context that remembers whose it is."""

    payoff: Floats
    means: Floats


def _unit(context: Any) -> _Unit:
    if not isinstance(context, _Unit):
        raise DataError("This world needs the very context that its sample_context gave.")
    return context


@compiled
class Deck(NamedTuple):
    contexts: Floats
    payoffs: Floats
    regrets: Floats
    order: Ints
    context_slots: Ints
    action_slot: int
    reward_slot: int
    is_coin: bool
    noise: float
    sign: float
    dealt: Ints  # one number: the rounds so far

    def begin(self, rng: Generator, contexts: Floats) -> None:
        _deal(self, contexts)

    def respond(self, rng: Generator, rows: Rows, regrets: Floats) -> None:
        _respond(self, rng, rows, regrets)


@tiered
def _deal(deck: Deck, contexts: Floats) -> None:
    for row in range(len(contexts)):
        unit = deck.order[(deck.dealt[0] + row) % len(deck.order)]
        for entry in range(contexts.shape[1]):
            contexts[row, entry] = deck.contexts[unit, entry]


@tiered
def _respond(deck: Deck, rng: Generator, rows: Rows, regrets: Floats) -> None:
    for row in range(len(regrets)):
        unit, arm = deck.order[deck.dealt[0] % len(deck.order)], rows.actions.arms[row]
        deck.dealt[0] += 1
        for entry in range(len(deck.context_slots)):
            if deck.context_slots[entry] >= 0:
                rows.observations[row, deck.context_slots[entry]] = rows.contexts[row, entry]
        if deck.is_coin:
            reward = 1.0 if rng.random() < deck.payoffs[unit, arm] else 0.0
        else:
            reward = deck.payoffs[unit, arm] + deck.noise * rng.standard_normal()
        rows.observations[row, deck.action_slot] = rows.actions.values[row, 0]
        rows.observations[row, deck.reward_slot] = reward
        rows.observations[row, -1] = deck.sign * reward
        regrets[row] = deck.regrets[unit, arm]
