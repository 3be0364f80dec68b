"""The default policy with a proxy: exact inference through fitted p(w | z) and p(y | z, x)."""

from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.models.linear import linear
from dobandit.models.proxy.model import LinearInHidden, Transported
from dobandit.models.proxy.source import source_rows
from dobandit.models.proxy.start import start
from dobandit.models.proxy.transfer import Logged, doubts_of, transfer_of
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.guard import Guard
from dobandit.policies.rules.narrowed import narrowed
from dobandit.policies.rules.rule import Belief, Lag, Rule
from dobandit.policies.rules.watch import Vigilance, watch
from dobandit.policies.thompson import Thompson

# Decisions lean to what is uncertain, so that a doubt is settled at once and no unlucky draw drops a good arm.
_OPTIMISM, _SCALE = 0.75, 0.4
# The model's mixture already explores and absorbs most changes, so the guard is sparing and slow to overrule it.
_VIGILANCE = Vigilance(trust=150.0, most_trust=150.0, challenges=0.3, minimum_plays=0.0, follow_up=0.0)


@dataclass(frozen=True)
class ProxyTransport(RuledPolicy):
    """The default policy for a problem with a proxy. Its name is `"transport"`.

    It learns from the logs how the hidden context produces the proxy and the reward, and infers the present
    population as the study goes. Without a usable log it is plain `Thompson`. It can follow `goal="best"`.

    Parameters
    ----------
    estimator
        A scikit-learn classifier or regressor with which to predict the hidden context from the proxy. By default
        a built-in model reads the proxy.
    guard
        Whether a linear model of the study's own results takes over if it forecasts them much better.
    """

    estimator: Any = None
    guard: bool = True
    name = "transport"
    samples = True

    def rule(self, setup: Setup) -> Rule:
        found = start(
            setup, source_rows(setup, self.name), self.estimator, generator(setup.seed, Purpose.START)
        )
        if found is None:
            return Thompson(warm="cold").rule(setup)
        model, logged = found
        trusting = narrowed(setup, model, _SCALE, _OPTIMISM)
        if not self.guard:
            return Transferring(trusting, model, logged)
        fallback = LinearInHidden(model.proxy, linear([0] * model.proxy.points.shape[1], len(setup.arms)))
        return Transferring(Guard(trusting, fallback, watch(setup, _VIGILANCE)), model, logged)


@dataclass
class Transferring:
    """A rule whose belief also tells what was inferred of the population."""

    inner: Rule
    model: Transported
    logged: Logged

    @property
    def lag(self) -> Lag:
        return self.inner.lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.inner.update(rng, rows)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        return self.inner.chances(rng, contexts)

    def belief(self) -> Belief:
        deciding, transfer = self.inner.belief().model, transfer_of(self.model.transport, self.logged)
        if deciding is not self.model:
            transfer = transfer._replace(trust=0.0)
        return Belief(deciding, doubts_of(self.model.transport, transfer), transfer)
