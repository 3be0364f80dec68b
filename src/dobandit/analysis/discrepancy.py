"""A transported model's means, held against the study's own results.

That model is built to decide well, so it keeps the log's shape for as long as that ranks the arms rightly. What it
misses is estimated for each arm by a Bayesian regression of its residuals on the inferred hidden context: a
discrepancy term in the sense of Kennedy and O'Hagan 2001.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dobandit.analysis.shipping import Surface
from dobandit.arrays import Floats, Ints, parts

FEWEST_ROWS = 10
"""Fewer do not show how much the rewards vary."""
_SIZE = 0.3  # The prior's standard deviation of a level, a slope or a bend, over that of the rewards.
_DIRECTIONS = 4  # principal components of the hidden context. Each costs every arm two more terms to learn.
_FURTHEST = 3.0  # standard deviations, beyond which the discrepancy levels off
_POOLED_ROWS = 4.0  # The variance of all arms' residuals counts as so many of each arm's own.


def corrected(
    model: Surface,
    hidden: Callable[[Floats], Floats],
    contexts: Floats,
    arms: Ints,
    rewards: Floats,
    rng: Generator,
) -> Surface:
    """`hidden` infers [context, feature]. The other arrays have an entry for each result."""
    _, draws, count = model.drawn(contexts[:1]).shape
    pieces = list(parts(len(arms), draws * count))
    misses = rewards - np.concatenate(
        [np.take_along_axis(model.central(contexts[own]), arms[own, None], axis=1)[:, 0] for own in pieces]
    )
    inferred = np.concatenate([hidden(contexts[own]) for own in pieces])
    terms, pooled = _terms(inferred), max(np.square(misses).mean(), 1e-200)
    design, prior = terms(inferred), _SIZE**2 * max(rewards.var(), pooled)

    # In units of the prior, for each arm: the coefficients' posterior mean, and a square root of their covariance.
    width = design.shape[1]
    means, roots = np.empty((count, width)), np.empty((count, width, width))
    for arm in range(count):
        x, y = design[arms == arm], misses[arms == arm]
        ratio = prior * (len(y) + _POOLED_ROWS) / (y @ y + _POOLED_ROWS * pooled)
        covariance = np.linalg.inv(np.eye(width) + ratio * x.T @ x)
        means[arm], roots[arm] = ratio * covariance @ x.T @ y, np.linalg.cholesky(covariance)
    errors = prior**0.5 * np.einsum("aij,daj->dai", roots, rng.standard_normal((draws, count, width)))

    def central(units: Floats) -> Floats:
        return model.central(units) + terms(hidden(units)) @ means.T

    def drawn(units: Floats) -> Floats:
        """Where the results settle a mean, the model's own doubt about it no longer counts."""
        x, own = terms(hidden(units)), model.drawn(units)
        left = np.square(np.einsum("ui,aij->uaj", x, roots)).sum(axis=2) / np.square(x).sum(axis=1)[:, None]
        centres = own.mean(axis=1, keepdims=True)
        return centres + (x @ means.T)[:, None] + left[:, None] * (own - centres) + np.inner(x, errors)

    return Surface(central, drawn)


def _terms(inferred: Floats) -> Callable[[Floats], Floats]:
    """A constant, and a line and a parabola along each main direction in which these contexts differ."""
    centre = inferred.mean(axis=0)
    variances, axes = np.linalg.eigh((inferred - centre).T @ (inferred - centre) / len(inferred))
    kept = np.flatnonzero(variances > 1e-6)[-_DIRECTIONS:]
    axes = axes[:, kept] / np.sqrt(variances[kept])

    def terms(own: Floats) -> Floats:
        lines = ((own - centre) @ axes).clip(-_FURTHEST, _FURTHEST)
        varying = np.hstack([lines, (lines**2 - 1) / 2**0.5]) / max(len(kept), 1) ** 0.5
        return np.column_stack([np.ones(len(own)), varying])

    return terms
