"""Arms at random: the baseline that learns nothing, and a way to collect a fair log."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import compiled
from dobandit.policies.policy import Policy, Setup, State
from dobandit.policies.thompson import Thompson


@dataclass(frozen=True)
class Uniform(Policy):
    name = "random"

    def start(self, setup: Setup) -> State:
        return UniformState(Thompson().start(setup), len(setup.arms))


@compiled
class UniformState(NamedTuple):
    results: Any  # kept only for summaries
    arms: int

    def choose(self, rng: Generator, context: Floats) -> int:
        return int(rng.random() * self.arms)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        self.results.update(arm, context, observation)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        return self.results.sample_means(rng, context)
