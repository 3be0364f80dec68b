"""Thompson sampling from draws that are moved towards their mean, or above it, for less regret."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered
from dobandit.data.rows import Actions, Rows
from dobandit.data.setup import Setup
from dobandit.models.model import Model
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import FEW_DRAWS, GROWTH, Belief, Lag, draws_for

_SCALE = 0.8  # Whole draws explore more than pays. Much narrower ones drop an unlucky best arm.
_FEW_ARMS = 5  # With more, the luckiest draw overshoots further, so draws are narrowed more.
_CLOSE = 0.35  # Two tied arms have 0.5, and chances of 0.9 and 0.1 have 0.3.


@dataclass
class Narrowed:
    model: Model
    actions: Actions
    costs: Floats
    draws: int
    """A multiple of `FEW_DRAWS`."""
    scales: Floats
    """For each of a few draws, what its deviation from the mean is multiplied by."""
    optimism: float
    """The standard deviations that are added to each arm."""
    close: float
    """The `_closeness` from which a call gets twice the draws."""
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)
        self.model.refresh(rng)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return self.chances_and_means(rng, contexts)[0]

    def chances_and_means(self, rng: Generator, contexts: Floats) -> tuple[Floats, Floats]:
        """Narrow draws make chances more sensitive to the draws' luck, so a close call gets twice as many."""
        chances, means = self._from_new_draws(rng, contexts)
        if self.close < 1 and _closeness(chances) > self.close:
            chances = (chances + self._from_new_draws(rng, contexts)[0]) / 2
        return chances, means

    def _from_new_draws(self, rng: Generator, contexts: Floats) -> tuple[Floats, Floats]:
        """Each few draws move towards a mean of their own. The error in one mean would favour the same arms in all."""
        drawn = self.model.draw(rng, self.actions, contexts, self.draws)
        groups = drawn.reshape(len(contexts), -1, FEW_DRAWS, drawn.shape[2])
        means = groups.sum(axis=2, keepdims=True) / FEW_DRAWS
        groups -= means
        raised = means
        if self.optimism:
            raised = means + self.optimism * np.sqrt(np.square(groups).sum(axis=2, keepdims=True) / FEW_DRAWS)
        groups *= self.scales[:, None]
        groups += raised
        return win_shares(groups.reshape(drawn.shape), self.costs), means.sum(axis=(1, 2)) / means.shape[1]

    def belief(self) -> Belief:
        return Belief(self.model)


def narrowed(
    setup: Setup, model: Model, scale: float | None = None, optimism: float = 0.0, whole: int = 0
) -> Narrowed:
    """So many of every few draws stay `whole`, which gives an unlucky arm its chance. Those steady a close call."""
    if scale is None:
        scale = narrowing(len(setup.arms))
    scales = np.where(np.arange(FEW_DRAWS) < whole, 1.0, scale)
    close = _CLOSE if setup.propensities and not whole else 1.0
    return Narrowed(model, setup.actions, setup.costs, draws_for(setup), scales, optimism, close, Lag(GROWTH))


def narrowing(arms: float) -> float:
    """The luckiest of n draws overshoots by about sqrt(2 log n). This scale keeps that below five arms'."""
    return _SCALE * math.sqrt(math.log(_FEW_ARMS) / math.log(max(arms, _FEW_ARMS)))


@tiered
def _closeness(chances: Floats) -> float:
    """The standard deviation of one draw's vote for the chosen arm, on average over the contexts."""
    return (chances * np.sqrt(np.abs(chances * (1 - chances)))).sum() / len(chances)
