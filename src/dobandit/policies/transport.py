"""The default policy with a proxy: exact inference through fitted p(w | z) and p(y | z, x), with P*(z) learned online."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.compiler.handle import Handle
from dobandit.compiler.kernels import compiled, kernel
from dobandit.errors import ProblemError
from dobandit.identification.factors import Floats
from dobandit.inference.proxy.features import encoded, features_of
from dobandit.inference.proxy.likelihoods import fit_likelihood
from dobandit.inference.proxy.particles import Particles, particles_of
from dobandit.inference.proxy.payoffs import fit_payoffs
from dobandit.inference.proxy.reader import Reader, read
from dobandit.inference.proxy.source import source_rows, thinned
from dobandit.inference.proxy.transport import start_transport
from dobandit.policies.guard import guarded
from dobandit.policies.linear import new_linear
from dobandit.policies.policy import Policy, Setup, State, generator
from dobandit.policies.thompson import Thompson

_FEWEST_ROWS = 20
_MOST_ROWS, _MOST_PROXY_ROWS = 5_000, 1_500  # distinct rows that are fitted
# The accounts already explore and absorb most changes, so the guard is sparing and slow to overrule them.
_ALLOWANCE, _MOST_TRUST = 0.15, 60.0


@dataclass(frozen=True)
class ProxyTransport(Policy):
    """`estimator` is a scikit-learn classifier or regressor of the hidden context on the proxy, in place of ours."""

    estimator: Any = None
    guard: bool = True
    name = "transport"

    def start(self, setup: Setup) -> State:
        rows, rng = setup.rows, generator(setup.seed, 2)
        source = thinned(source_rows(rows, setup.settings, setup.logs, self.name), _MOST_ROWS, rng)
        seen = ~np.isnan(source.contexts).all(axis=1)
        if (
            min(source.counts[seen].sum(), source.counts[(source.arms >= 0) & ~np.isnan(source.scores)].sum())
            < _FEWEST_ROWS
        ):
            if len(source.counts):
                warnings.warn(
                    f"The logs hold under {_FEWEST_ROWS} usable rows, so this is a cold start.", stacklevel=4
                )
            return Thompson(warm="cold").start(setup)
        hidden = setup.problem.diagram.hidden
        particles = particles_of(
            source.hidden, [len(setup.problem.codes.get(name, ())) for name in hidden], rng
        )

        # Equal rows are merged, since a copy in the training folds would flatter every model.
        keys = np.nan_to_num(np.c_[source.hidden, source.contexts][seen], nan=np.inf)
        _, first, same = np.unique(
            keys.view(f"V{keys[0].nbytes}").ravel(), return_index=True, return_inverse=True
        )
        order = rng.permutation(len(first))[:_MOST_PROXY_ROWS]
        distinct, counts = np.flatnonzero(seen)[first[order]], np.bincount(same, source.counts[seen])[order]
        if self.estimator is not None and len(distinct) < counts.sum() / 4:  # An estimator takes no counts.
            distinct = rng.choice(distinct, _MOST_PROXY_ROWS, p=counts / counts.sum())
            counts = np.ones(len(distinct))
        contexts, sizes, translate = source.contexts[distinct], rows.context_sizes, None
        if self.estimator is not None:
            contexts, translate = _through(self.estimator, contexts, sizes, particles, distinct)
            sizes = [0] * contexts.shape[1]
        fit = fit_likelihood(contexts, sizes, particles, distinct, counts)

        logged = np.bincount(particles.nearest, source.counts, len(particles.prior)) / source.counts.sum()
        shifted = any(set(log.shifted) & set(hidden) for log in setup.logs)
        shares = particles.prior.copy() if shifted else 0.9 * logged + 0.1 * particles.prior
        scores = sorted(set(rows.scores or ()))
        model = start_transport(
            particles,
            fit_payoffs(source, particles, len(setup.arms)),
            shares,
            np.array([rows.slots[name] for name in hidden]),
            scores if len(scores) == 2 else [],
        )
        summary = np.ascontiguousarray(particles.points[:, particles.discrete :])
        fallback = (
            new_linear([0] * summary.shape[1], setup.costs, -1.0, standardize=True) if self.guard else None
        )
        state = Proxied(
            guarded(setup, model, fallback, _ALLOWANCE, _MOST_TRUST),
            fit.reader,
            summary,
            particles.prior,
            logged,
            particles.outside,
            fit.explained,
            np.full(len(sizes), np.inf),
            np.zeros(len(fit.reader.base)),
            np.zeros(summary.shape[1] + len(logged)),
        )
        return state if translate is None else Translated(state, translate, setup)


@compiled
class Proxied(NamedTuple):
    """Hands the inner state a proxy as what it says of z: z's posterior mean, then the particles' likelihoods."""

    inner: Any
    reader: Reader
    summary: Floats  # [particle, feature]
    prior: Floats
    logged: Floats  # P(z) in the log
    outside: Floats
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
        self._handle = Handle(state, generator(setup.seed, 3), len(state.last), setup.rows.width)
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


def _through(
    estimator: Any, contexts: Floats, sizes: list[int], particles: Particles, rows: Any
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """An estimator's held-out predictions, which then serve as the proxy, and how to predict for new contexts."""
    from sklearn.base import clone
    from sklearn.model_selection import KFold, cross_val_predict

    method = "predict_proba" if particles.discrete else "predict"
    if not hasattr(estimator, method) or not hasattr(estimator, "get_params"):
        kind = "labelled" if particles.discrete else "numeric"
        raise ProblemError(
            f"For a {kind} hidden context, the estimator must follow scikit-learn and have {method}."
        )
    features = features_of(contexts, sizes)
    targets = particles.nearest[rows] if particles.discrete else particles.rows[rows].squeeze()

    def inputs(values: Floats) -> Floats:
        return np.nan_to_num(encoded(features, values))

    def outputs(predicted: Floats) -> Floats:
        return np.log(predicted + 0.01) if particles.discrete else predicted.reshape(len(predicted), -1)

    try:
        held_out = cross_val_predict(estimator, inputs(contexts), targets, cv=KFold(5), method=method)
        fitted = clone(estimator).fit(inputs(contexts), targets)
    except ValueError as error:
        raise ProblemError(f"The estimator could not be fitted to the hidden context: {error}") from error
    return outputs(held_out), lambda values: outputs(getattr(fitted, method)(inputs(values)))
