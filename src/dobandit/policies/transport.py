"""The default policy with a proxy: exact inference through fitted p(w | z) and p(y | z, x)."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from dobandit.models.proxy.estimator import through_estimator
from dobandit.models.proxy.likelihoods import fit_likelihood
from dobandit.models.proxy.particles import particles_of
from dobandit.models.proxy.payoffs import fit_payoffs
from dobandit.models.proxy.source import source_rows, thinned
from dobandit.models.proxy.transport import start_transport
from dobandit.policies.guard import guarded
from dobandit.policies.linear import new_linear
from dobandit.policies.policy import Policy, Setup, State, generator
from dobandit.policies.proxied import Proxied, Translated
from dobandit.policies.thompson import Thompson

_FEWEST_ROWS = 20
_MOST_ROWS, _MOST_PROXY_ROWS = 5_000, 1_500  # distinct rows that are fitted
# The accounts already explore and absorb most changes, so the guard is sparing and slow to overrule them.
_ALLOWANCE, _MOST_TRUST = 0.075, 150.0


@dataclass(frozen=True)
class ProxyTransport(Policy):
    """`estimator` is a scikit-learn classifier or regressor of the hidden context on the proxy, in place of ours."""

    estimator: Any = None
    guard: bool = True
    name = "transport"

    def start(self, setup: Setup) -> State:
        rows, rng = setup.encoding, generator(setup.seed, 2)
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
        distinct, counts = (
            np.flatnonzero(seen)[first[order]],
            np.bincount(same, source.counts[seen])[order].astype(np.float64),
        )
        if self.estimator is not None and len(distinct) < counts.sum() / 4:  # An estimator takes no counts.
            distinct = rng.choice(distinct, _MOST_PROXY_ROWS, p=counts / counts.sum())
            counts = np.ones(len(distinct))
        contexts, sizes, translate = source.contexts[distinct], rows.context_sizes, None
        if self.estimator is not None:
            contexts, translate = through_estimator(self.estimator, contexts, sizes, particles, distinct)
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
            fit.explained,
            np.full(len(sizes), np.inf),
            np.zeros(len(fit.reader.base)),
            np.zeros(summary.shape[1] + len(logged)),
        )
        return state if translate is None else Translated(state, translate, setup)
