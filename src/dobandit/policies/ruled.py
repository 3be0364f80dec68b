"""A policy that is a rule over a model, as all the built-in ones are."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.policies.policy import Policy, State
from dobandit.policies.rules.rule import Rule, Searcher


class RuledPolicy(Policy):
    samples: ClassVar[bool] = False
    """Whether it chooses by its model's draws, which can then serve the goal "best" too."""
    is_deterministic: ClassVar[bool] = False
    """Whether it only breaks ties at random, so that its rows are no randomised trial."""

    @abstractmethod
    def rule(self, setup: Setup) -> Rule:
        """A fresh rule, which has learned the logs, and shares nothing that changes with any other."""

    def searcher(self, setup: Setup) -> Searcher | None:
        """The same where the arms cannot be listed, if it can do without a list."""
        return None

    def start(self, setup: Setup) -> State:
        """The rule behind a state's methods, for a user's policy to build on. Agents and simulations take the rule."""
        return _Verbs(self.rule(replace(setup, propensities=False)), setup)


class _Verbs:
    def __init__(self, rule: Rule, setup: Setup) -> None:
        self._rule, self._setup, self._rng = rule, setup, generator(setup.seed, Purpose.LEARN)
        self._learned = 0

    def choose(self, rng: Generator, context: Floats) -> int:
        return int(rng.choice(len(self._setup.arms), p=self._rule.chances(rng, context[None])[0]))

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        rows = self._setup.rows(np.array([arm]), context[None], observation[None], np.ones(1))
        self._learned += 1
        self._rule.update(self._rng, rows._replace(order=np.array([self._learned])))

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return self._rule.belief().model.draw(rng, self._setup.actions, context[None], 1)[0, 0]
