"""The two models of a proxy problem: the log transported to the present population, and one that only reads z."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Actions, Rows
from dobandit.models.linear import Linear
from dobandit.models.proxy import transport
from dobandit.models.proxy.estimator import Estimator
from dobandit.models.proxy.reader import Reader, read


@dataclass
class Proxy:
    """What a proxy says of the hidden context."""

    reader: Reader
    estimator: Estimator | None
    prior: Floats
    points: Floats
    """[particle, feature]"""

    def __post_init__(self) -> None:
        self._last: tuple[bytes, Floats] | None = None

    def likelihoods(self, contexts: Floats) -> Floats:
        """[context, particle]. Both models ask about the same contexts, so the last answer is kept."""
        if (key := contexts.tobytes()) != (self._last and self._last[0]):
            values = contexts if self.estimator is None else self.estimator.predictions(contexts)
            likelihoods = np.empty((len(contexts), len(self.prior)))
            read(self.reader, values, likelihoods)
            self._last = key, likelihoods
        assert self._last is not None
        return self._last[1]

    def means(self, contexts: Floats) -> Floats:
        """[context, feature]: z's posterior mean, whatever the present population."""
        weights = self.likelihoods(contexts) * self.prior
        return weights @ self.points / weights.sum(axis=1, keepdims=True)


@dataclass
class Transported:
    proxy: Proxy
    transport: transport.Transport

    def learn(self, rows: Rows) -> None:
        transport.learn(self.transport, rows, self.proxy.likelihoods(rows.contexts))

    def refresh(self, rng: Generator) -> None:
        pass

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        """Draws come in mirrored pairs, so that even a few have the right mean."""
        means, pairs = np.empty((len(contexts), draws, len(actions.arms))), (draws + 1) // 2
        uniforms = rng.random(pairs).repeat(2)[:draws]
        normals = rng.standard_normal((pairs, len(actions.arms))).repeat(2, axis=0)
        normals[1::2] *= -1
        transport.draw(
            self.transport, actions.arms, self.proxy.likelihoods(contexts), uniforms, normals, means
        )
        return means


@dataclass
class LinearInHidden:
    """A regression of the score on the inferred z. It takes from the log only how to read the proxy."""

    proxy: Proxy
    linear: Linear

    def learn(self, rows: Rows) -> None:
        self.linear.learn(rows._replace(contexts=self.proxy.means(rows.contexts)))

    def refresh(self, rng: Generator) -> None:
        pass

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        return self.linear.draw(rng, actions, self.proxy.means(contexts), draws)

    def estimate(self, actions: Actions, contexts: Floats) -> tuple[Floats, Floats]:
        return self.linear.estimate(actions, self.proxy.means(contexts))
