"""Fit a proxy problem's model to its logs."""

import warnings
from typing import Any

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.data.setup import Setup
from dobandit.models.proxy.estimator import through_estimator
from dobandit.models.proxy.likelihoods import fit_likelihood
from dobandit.models.proxy.model import Proxy, Transported
from dobandit.models.proxy.particles import particles_of
from dobandit.models.proxy.payoffs import fit_payoffs
from dobandit.models.proxy.source import SourceRows, thinned
from dobandit.models.proxy.transfer import Logged
from dobandit.models.proxy.transport import start_transport

_FEWEST_ROWS = 20
_MOST_ROWS, _MOST_PROXY_ROWS = 5_000, 1_500  # Distinct rows that are fitted, since kernels cost their square.
_REPEATED = 4  # An estimator takes no counts, so rows that repeat more often than this are resampled for it.
_OPEN_SHARE = 0.1  # Of a population that is said to be the log's, so much starts out anywhere.


def start(
    setup: Setup, source: SourceRows, estimator: Any, rng: Generator
) -> tuple[Transported, Logged] | None:
    """`None` if the logs hold too little to fit. `estimator` is the user's own, if any."""
    problem, encoding, source = setup.problem, setup.encoding, thinned(source, _MOST_ROWS, rng)
    seen, scored = ~np.isnan(source.contexts).all(axis=1), (source.arms >= 0) & ~np.isnan(source.scores)
    if min(source.counts[seen].sum(), source.counts[scored].sum()) < _FEWEST_ROWS:
        if len(source.counts):
            warnings.warn(
                f"The logs hold under {_FEWEST_ROWS} usable rows, so this is a cold start.", stacklevel=6
            )
        return None
    hidden = problem.diagram.hidden
    particles = particles_of(source.hidden, [len(problem.codes.get(name, ())) for name in hidden], rng)

    distinct, counts = _distinct(source, np.flatnonzero(seen), rng)
    if estimator is not None and len(distinct) < counts.sum() / _REPEATED:
        distinct = rng.choice(distinct, _MOST_PROXY_ROWS, p=counts / counts.sum())
        counts = np.ones(_MOST_PROXY_ROWS)
    contexts, sizes, fitted = source.contexts[distinct], encoding.context_sizes, None
    if estimator is not None:
        contexts, fitted = through_estimator(estimator, contexts, sizes, particles, distinct)
        sizes = [0] * contexts.shape[1]
    fit = fit_likelihood(contexts, sizes, particles, distinct, counts)

    logged = np.bincount(particles.nearest, source.counts, len(particles.prior)) / source.counts.sum()
    shifted = any(set(log.shifted) & set(hidden) for log in setup.logs)
    shares = particles.prior.copy() if shifted else (1 - _OPEN_SHARE) * logged + _OPEN_SHARE * particles.prior
    scores = sorted(set(encoding.scores or ()))
    transport = start_transport(
        particles,
        fit_payoffs(source, particles, len(setup.arms)),
        shares,
        np.array([encoding.slots[name] for name in hidden]),
        scores if len(scores) == 2 else [],
    )
    points = np.ascontiguousarray(particles.points[:, 1:] if particles.discrete else particles.points)
    levels = {name: [str(level) for level in problem.codes.get(name, ())] for name in hidden}
    model = Transported(Proxy(fit.reader, fitted, particles.prior, points), transport)
    return model, Logged(levels, logged, max(fit.explained, 0.0))


def _distinct(source: SourceRows, rows: Ints, rng: Generator) -> tuple[Ints, Floats]:
    """Equal rows are merged, since a copy in the training folds would flatter every model."""
    keys = np.nan_to_num(np.c_[source.hidden, source.contexts][rows], nan=np.inf)
    _, first, same = np.unique(
        keys.view(f"V{keys[0].nbytes}").ravel(), return_index=True, return_inverse=True
    )
    order = rng.permutation(len(first))[:_MOST_PROXY_ROWS]
    return rows[first[order]], np.bincount(same, source.counts[rows])[order].astype(np.float64)
