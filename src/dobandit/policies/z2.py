"""z²-Thompson and z²-kl-UCB (Lee and Bareinboim 2019), which on POMIS arms are the paper's POMIS+."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import driver
from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.data.origins import Origin, origins, places_of
from dobandit.errors import ProblemError, whole_number
from dobandit.models.moments import MEAN, PLAYS
from dobandit.models.z2.bootstrap import REFRESHED, ROWS, Shared, absorb, absorb_all, refresh, with_replicates
from dobandit.models.z2.plan import Plan, plan
from dobandit.policies.kl_ucb import entropy, highest_bound
from dobandit.policies.policy import Policy, Setup, State, generator
from dobandit.policies.tally import reward_scale
from dobandit.problems.levels import non_negative


@dataclass(frozen=True)
class Z2Thompson(Policy):
    """Thompson sampling from Betas that match each arm's shared estimate and its variance.

    The estimates are refreshed whenever the rounds have grown by the share `refresh`; 0 is the paper's every round.
    """

    refresh: float = 0.06
    replicates: int = 64
    name = "z2-thompson"

    def __post_init__(self) -> None:
        whole_number(self.replicates, "replicates", 16, 10_000)
        non_negative(self.refresh, "refresh")

    def start(self, setup: Setup) -> State:
        problem = setup.problem
        if problem.context or problem.reward_values is None:
            raise ProblemError(f'{self.name} needs a reward with levels and no context. Use policy="auto".')
        found = tuple(origins(problem, setup.logs))
        layout, term_counts, arm_sources = setup.once(_plan, found)
        shared = with_replicates(layout, term_counts, self.replicates, generator(setup.seed, 2))
        low, span = reward_scale(setup)
        take = driver(absorb_all, shared)
        take(shared, np.empty(0, dtype=np.int64), np.empty((0, 0)), np.empty(0), np.empty(0))
        for number, log in enumerate(setup.logs):
            sources = places_of(found, number, log)
            for observations, sets, counts, _ in log.chunks(setup.encoding):
                take(shared, sources[sets], observations, (observations[:, -1] - low) / span, counts)
        arms = len(setup.arms)
        return Z2State(
            shared,
            arm_sources,
            setup.costs / span,
            np.zeros(arms),
            np.zeros((arms, 2)),
            np.zeros(arms),
            int(shared.clock[ROWS]),
            float(self.refresh),
            low,
            span,
            optimistic=isinstance(self, Z2KLUCB),
        )


@dataclass(frozen=True)
class Z2KLUCB(Z2Thompson):
    """kl-UCB that counts each arm as played as often as its shared estimate's variance implies.

    It draws nothing at random, so it repeats its choice until the next refresh, and needs far more of them.
    """

    refresh: float = 0.002
    name = "z2-kl-ucb"


def _plan(setup: Setup, found: tuple[Origin, ...]) -> Plan:
    return plan(setup.problem, setup.arms, found)


@compiled
class Z2State(NamedTuple):
    shared: Shared
    arm_sources: Ints
    costs: Floats
    plays: Floats
    moments: Floats  # scratch: [arm, PLAYS | MEAN] as the estimates imply
    entropies: Floats
    logged: int
    growth: float
    low: float
    span: float
    optimistic: bool

    def choose(self, rng: Generator, context: Floats) -> int:
        if self.optimistic:
            return _highest_bound(self, rng)
        best, highest = 0, -math.inf
        for arm in range(len(self.costs)):
            value = _draw(self, rng, arm) - self.costs[arm]
            if value > highest:
                best, highest = arm, value
        return best

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        shared = self.shared
        self.plays[arm] += 1
        absorb(shared, self.arm_sources[arm], observation, (observation[-1] - self.low) / self.span, 1.0)
        if shared.clock[ROWS] - self.logged >= (1 + self.growth) * (shared.clock[REFRESHED] - self.logged):
            refresh(shared)

    def advance(self, rng: Generator) -> None:
        if self.shared.clock[ROWS] > self.shared.clock[REFRESHED]:
            refresh(self.shared)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        means = np.empty(len(self.costs))
        for arm in range(len(means)):
            means[arm] = self.low + self.span * _draw(self, rng, arm)
        return means


@inlined
def _draw(state: Z2State, rng: Generator, arm: int) -> float:
    mean = state.shared.means[arm]
    size = max(mean * (1 - mean) / state.shared.variances[arm] - 1, 1.0)
    won = rng.standard_gamma(mean * size)
    return float(won / max(won + rng.standard_gamma((1 - mean) * size), 1e-300))


@kernel
def _highest_bound(state: Z2State, rng: Generator) -> int:
    """Without logs every arm is first played once, as on the slides."""
    rounds = 0.0
    for arm in range(len(state.costs)):
        mean = state.shared.means[arm]
        if mean != state.moments[arm, MEAN]:
            state.moments[arm, MEAN], state.entropies[arm] = mean, entropy(mean)
        waiting = state.plays[arm] == 0 and state.logged == 0
        state.moments[arm, PLAYS] = 0.0 if waiting else mean * (1 - mean) / state.shared.variances[arm]
        rounds += state.moments[arm, PLAYS]
    return highest_bound(rng, state.moments, state.entropies, state.costs, rounds)
