"""Arms at random: the baseline that learns nothing, and a way to collect a fair log."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.models.model import Model
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.rule import GROWTH, Belief, Lag, Rule, Searcher
from dobandit.policies.thompson import Thompson, plain_model


@dataclass(frozen=True)
class Uniform(RuledPolicy):
    name = "random"

    def rule(self, setup: Setup) -> Rule:
        return UniformRule(Thompson().warmed(plain_model(setup), setup), len(setup.arms), Lag(GROWTH))

    def searcher(self, setup: Setup) -> Searcher:
        from dobandit.policies.rules.searching import Scattering

        return Scattering(setup.space)


@compiled
class UniformRule(NamedTuple):
    model: Model  # kept only for summaries
    arms: int
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return np.full((len(contexts), self.arms), 1 / self.arms)

    def belief(self) -> Belief:
        return Belief(self.model)
