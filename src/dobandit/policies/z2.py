"""z²-Thompson and z²-kl-UCB (Lee and Bareinboim 2019), which on POMIS arms are the paper's POMIS+."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Bools, Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.origins import Origin, origins, places_of
from dobandit.data.rows import NOT_OFFERED, Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import ProblemError, whole_number
from dobandit.models.moments import Moments, no_moments
from dobandit.models.z2.bootstrap import OnlineBootstrap, Plan, absorb_logged, online_bootstrap
from dobandit.models.z2.plan import plan
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.divergence import entropy, share_highest
from dobandit.policies.rules.rule import Belief, Lag, Rule, draws_for
from dobandit.policies.rules.sampling import Sampling
from dobandit.problems.numbers import non_negative


@dataclass(frozen=True)
class Z2Thompson(RuledPolicy):
    """Lee and Bareinboim's Thompson sampling, in which arms share rows through formulas for their effects.

    Its name is `"z2-thompson"`. It draws from a Beta distribution that matches each arm's shared estimate and its
    variance. It needs a reward with levels and no context, and can follow `goal="best"`.

    Parameters
    ----------
    refresh
        The estimates are redone whenever the rounds have grown by this share. 0 is every round, as in the paper.
    replicates
        The number of bootstrap replicates behind the variances, from 16 to 10,000.
    """

    refresh: float = 0.06
    replicates: int = 64
    name = "z2-thompson"
    samples = True

    def __post_init__(self) -> None:
        whole_number(self.replicates, "replicates", 16, 10_000)
        non_negative(self.refresh, "refresh")

    def rule(self, setup: Setup) -> Rule:
        return Sampling(
            self._model(setup), setup.actions, setup.costs, draws_for(setup), Lag(float(self.refresh))
        )

    def _model(self, setup: Setup) -> OnlineBootstrap:
        problem = setup.problem
        if problem.context or problem.reward_values is None:
            raise ProblemError(f'{self.name} needs a reward with levels and no context. Use policy="auto".')
        found, rng, counted = tuple(origins(problem, setup.logs)), generator(setup.seed, Purpose.START), 0
        model = online_bootstrap(*setup.once(_plan, found), self.replicates, setup.encoding.scale, rng)
        for number, log in enumerate(setup.logs):
            sources = places_of(found, number, log)
            for observations, sets, counts, _ in log.chunks(setup.encoding):
                absorb_logged(model, counted, sources[sets], observations, counts)
                counted += len(counts)
        model.refresh(rng)
        return model


@dataclass(frozen=True)
class Z2KLUCB(Z2Thompson):
    """Lee and Bareinboim's kl-UCB, on the shared estimates of `Z2Thompson`. Its name is `"z2-kl-ucb"`.

    It counts each arm as played as often as its estimate's variance implies. It needs a reward with levels and no
    context.

    Parameters
    ----------
    refresh, replicates
        As for `Z2Thompson`. This policy repeats its choice until the next refresh, so it needs far more of them.
    """

    refresh: float = 0.002
    name = "z2-kl-ucb"

    def rule(self, setup: Setup) -> Rule:
        model, arms = self._model(setup), len(setup.arms)
        untried = np.full(arms, not any(map(len, setup.logs)))
        return Z2KLUCBRule(
            model, untried, setup.costs / model.span, no_moments(arms), Lag(float(self.refresh))
        )


def _plan(setup: Setup, found: tuple[Origin, ...]) -> tuple[Plan, list[Ints]]:
    return plan(setup.problem, setup.arms, found)


@compiled
class Z2KLUCBRule(NamedTuple):
    model: OnlineBootstrap
    untried: Bools  # Without logs every arm is first played once, as on the slides.
    costs: Floats  # in the model's units
    blank: Moments  # one record for each arm
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        for arm in rows.actions.arms:
            if arm != NOT_OFFERED:
                self.untried[arm] = False
        self.model.learn(rows)
        self.model.refresh(rng)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return _highest_bounds(self, len(contexts))

    def belief(self) -> Belief:
        return Belief(self.model)


@tiered
def _highest_bounds(rule: Z2KLUCBRule, contexts: int) -> Floats:
    implied, entropies, rounds = rule.blank.copy(), np.empty(len(rule.costs)), 0.0
    for arm in range(len(rule.costs)):
        mean = rule.model.means[arm]
        implied[arm]["mean"], entropies[arm] = mean, entropy(mean)
        implied[arm]["count"] = 0.0 if rule.untried[arm] else mean * (1 - mean) / rule.model.variances[arm]
        rounds += implied[arm]["count"]
    chances = np.zeros((contexts, len(rule.costs)))
    for row in range(contexts):
        share_highest(implied, entropies, rule.costs, rounds, chances[row])
    return chances
