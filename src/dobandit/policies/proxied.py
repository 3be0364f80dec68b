"""States that read a proxy before an inner state sees it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.handle import Handle
from dobandit.compiler.kernels import compiled, kernel
from dobandit.models.proxy.reader import Reader, read
from dobandit.policies.policy import Setup, generator


@compiled
class Proxied(NamedTuple):
    """Hands the inner state a proxy as what it says of z: z's posterior mean, then the particles' likelihoods."""

    inner: Any
    reader: Reader
    summary: Floats  # [particle, feature]
    prior: Floats
    logged: Floats  # P(z) in the log
    explained: float
    last: Floats  # the context that `seen` is for
    scores: Floats  # scratch
    seen: Floats

    def choose(self, rng: Generator, context: Floats) -> int:
        _look(self, context)
        return self.inner.choose(rng, self.seen)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        _look(self, context)
        self.inner.update(arm, self.seen, observation)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        if _is_last(self, context):
            return self.inner.sample_means(rng, self.seen)
        seen = np.empty(len(self.seen))
        _see(self, context, np.empty(len(self.scores)), seen)
        return self.inner.sample_means(rng, seen)


@kernel
def _is_last(state: Proxied, context: Floats) -> bool:
    for entry in range(len(context)):
        if context[entry] != state.last[entry] and not (
            np.isnan(context[entry]) and np.isnan(state.last[entry])
        ):
            return False
    return True


@kernel
def _look(state: Proxied, context: Floats) -> None:
    if not _is_last(state, context):
        for entry in range(len(context)):
            state.last[entry] = context[entry]
        _see(state, context, state.scores, state.seen)


@kernel
def _see(state: Proxied, context: Floats, scores: Floats, seen: Floats) -> None:
    features = state.summary.shape[1]
    read(state.reader, context, scores, seen[features:])
    total = 0.0
    for feature in range(features):
        seen[feature] = 0.0
    for particle in range(len(state.prior)):
        weight = state.prior[particle] * seen[features + particle]
        total += weight
        for feature in range(features):
            seen[feature] += weight * state.summary[particle, feature]
    for feature in range(features):
        seen[feature] /= total


class Translated:
    """Runs a user's estimator in Python, and the rest compiled."""

    def __init__(self, state: Proxied, translate: Callable[[Floats], Floats], setup: Setup) -> None:
        self.state = state
        self._handle = Handle(state, generator(setup.seed, 3), len(state.last), setup.encoding.width)
        self._translate, self._last = translate, b""

    def choose(self, rng: Generator, context: Floats) -> int:
        self._look(context)
        return self._handle.choose()

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        self._look(context)
        self._handle.observation[:] = observation
        self._handle.update(arm)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        self._look(context)
        return self.state.sample_means(rng, self._handle.context)

    def _look(self, context: Floats) -> None:
        if context.tobytes() != self._last:
            self._handle.context[:], self._last = self._translate(context[None])[0], context.tobytes()
