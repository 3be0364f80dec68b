"""Fit p(w | z) on the log. The model and its calibration are those that best predict z on held-out rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from dobandit.arrays import Floats, Ints
from dobandit.models.proxy.features import BINARY, LABEL, NUMBER, Features, encoded, features_of
from dobandit.models.proxy.particles import Particles, squared_distances
from dobandit.models.proxy.reader import Reader
from dobandit.models.proxy.smoothers import Smoother, smoothers

_FOLDS = 4
_MANY_FEATURES = 200  # With more, fewer models are tried.
_REGION = 1.0  # standard deviations
_LEAST_CHANCE = 0.03  # Of a binary feature at a numeric z, so that a few odd ones cannot rule it out.
_TEMPERATURES = 2.0 ** np.arange(-0.5, 6.1, 0.5)


class Fit(NamedTuple):
    loss: float
    name: str
    reader: Reader
    explained: float
    """The share of the hidden context's variance that the proxy explains on held-out rows."""


def fit_likelihood(
    contexts: Floats, sizes: list[int], particles: Particles, rows: Ints, counts: Floats
) -> Fit:
    """`rows` says which of the particles' rows each context belongs to. No two rows may be equal."""
    features = features_of(contexts, sizes)
    values = encoded(features, contexts)
    fits = list(_generative(features, values, particles, rows, counts))
    # Rows that repeat are few kinds with large counts, which the level means fit exactly.
    if particles.discrete and len(features.entries) and len(rows) > max(counts.sum() / 4, 20):
        fits += _discriminative(features, values, particles.nearest[rows], len(particles.prior), counts)
    return min(fits, key=lambda fit: fit.loss)


def _generative(
    features: Features, values: Floats, particles: Particles, rows: Ints, counts: Floats
) -> Iterator[Fit]:
    """Independent features given z, with the log likelihood divided by a temperature for their dependence."""
    at, nearest = particles.rows[rows], particles.nearest[rows]
    known, filled = ~np.isnan(values), np.nan_to_num(values)
    overall = counts @ filled / np.maximum(counts @ known, 1e-9)
    centred = np.where(known, values - overall, 0) / np.maximum(counts @ known / counts.sum(), 0.05)
    # A repeated row is spread over the folds, as its copies would be.
    held = np.floor((counts + (np.arange(len(rows)) + np.arange(_FOLDS)[:, None]) % _FOLDS) / _FOLDS)
    # Whole regions are held out, since a shifted population lies where the log is thin.
    if not particles.discrete:
        regions = np.unique(np.floor(at / _REGION), axis=0, return_inverse=True)[1]
        if regions.max() >= _FOLDS:
            held = counts * (regions % _FOLDS == np.arange(_FOLDS)[:, None])
    prior = np.bincount(nearest, counts, len(particles.prior)) / counts.sum() * 0.9 + 0.1 * particles.prior

    kinds = [features.kinds == kind for kind in (NUMBER, BINARY, LABEL)]
    candidates = smoothers(at.shape[1], particles.discrete)
    if at.shape[1] > 1 and len(overall) > _MANY_FEATURES and not particles.discrete:
        del candidates["line"], candidates["fine spline"]

    def model(smoother: Smoother, weights: Floats) -> list[Floats]:
        """The log likelihood's slopes, curvatures and constants, each [feature, particle]."""
        used = weights > 0
        means = overall + smoother(at[used], weights[used], particles.points) @ centred[used]
        variances = (weights @ np.where(known, values - means[nearest], 0) ** 2 + 1) / (weights @ known + 1)
        if kinds[0].any() and not particles.discrete:
            # Where the log is thin, a mean is as doubtful as two ways of carrying it on differ.
            line, level = (
                candidates[way](at[used], weights[used], particles.points)
                for way in ("spline", "kernel 0.15")
            )
            variances = variances + ((line - level) @ centred[used]) ** 2
        floor = 0.5 / weights.sum() if particles.discrete else _LEAST_CHANCE
        chances = means.clip(floor, 1 - floor)
        slopes = np.select(kinds, [means / variances, special.logit(chances), np.log(chances)])
        constants = np.select(
            kinds, [-(means**2 / variances + np.log(variances)) / 2, np.log1p(-chances), 0 * means]
        )
        return [part.T.copy() for part in (slopes, kinds[0] * -0.5 / variances + 0 * means, constants)]

    folds = [fold for fold in held if 0 < fold.sum() < counts.sum()]
    which = np.concatenate([np.flatnonzero(fold) for fold in folds])
    weights = np.concatenate([fold[fold > 0] for fold in folds])
    for name, smoother in candidates.items():
        logs = np.concatenate(
            [
                sum(
                    part[fold > 0] @ terms
                    for part, terms in zip(
                        (filled, filled**2, known), model(smoother, counts - fold), strict=True
                    )
                )
                for fold in folds
            ]
        )
        trials = [
            _scored(logs / heat, prior, particles, at[which], nearest[which], weights)
            for heat in _TEMPERATURES
        ]
        best = int(np.argmin([loss for loss, _ in trials]))
        slopes, curves, constants = (part / _TEMPERATURES[best] for part in model(smoother, counts))
        zeros, nothing = np.zeros(len(slopes)), np.empty((0, 0))
        reader = Reader(
            features, slopes, curves, -constants, constants.sum(axis=0), zeros, zeros, nothing, np.empty(0)
        )
        yield Fit(trials[best][0], name, reader, trials[best][1])


def _scored(
    logs: Floats, prior: Floats, particles: Particles, at: Floats, nearest: Ints, weights: Floats
) -> tuple[float, float]:
    if particles.discrete:
        return _level_loss(logs, nearest, weights)
    posterior = special.softmax(logs + np.log(prior), axis=1)
    means = posterior @ particles.points
    spreads = np.sqrt(np.maximum(posterior @ particles.points**2 - means**2, 1e-6))
    errors = (at - means) / spreads
    # The continuous ranked probability score of a normal. The log score would be ruled by a few misread proxies.
    ranked = (
        errors * special.erf(errors / 2**0.5) + (2 / np.pi) ** 0.5 * np.exp(-(errors**2) / 2) - np.pi**-0.5
    )
    unexplained = np.average(((at - means) ** 2).sum(axis=1), weights=weights) / max(
        at.var(axis=0).sum(), 1e-12
    )
    return float(np.average((spreads * ranked).sum(axis=1), weights=weights)), float(1 - unexplained)


def _balanced(levels: Ints, counts: Floats) -> Floats:
    """Weights under which every level is as common as any other, so that a posterior is a likelihood."""
    weights = counts / np.bincount(levels, counts)[levels]
    return weights / weights.sum()


def _level_loss(logs: Floats, levels: Ints, counts: Floats) -> tuple[float, float]:
    weights, size = _balanced(levels, counts), logs.shape[1]
    posterior = special.softmax(logs, axis=1)
    loss = -weights @ np.log(posterior[np.arange(len(levels)), levels] + 1e-4)
    return float(loss), float(
        1 - weights @ ((posterior - np.eye(size)[levels]) ** 2).sum(axis=1) / max(1 - 1 / size, 1e-12)
    )


def calibration(scores: Floats, levels: Ints, counts: Floats) -> tuple[Floats, Floats]:
    """A scale and an offset for each level that turn held-out scores into log likelihoods."""
    weights, size = _balanced(levels, counts), scores.shape[1]
    truth, unit = np.eye(size)[levels], 1 / (scores.std() or 1)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        shared, own, offsets = parameters[0], parameters[1 : size + 1], parameters[size + 1 :]
        logs = special.log_softmax(scores * unit * (shared + own) + offsets, axis=1)
        errors = weights[:, None] * (np.exp(logs) - truth)
        slopes, ridge = (errors * scores).sum(axis=0) * unit, 2 / len(levels)
        penalty = ridge * (own @ own + 0.1 * offsets @ offsets + 0.01 * shared**2) / 2
        gradient = np.r_[
            slopes.sum() + 0.01 * ridge * shared,
            slopes + ridge * own,
            errors.sum(axis=0) + 0.1 * ridge * offsets,
        ]
        return -weights @ logs[truth > 0] + penalty, gradient

    found = optimize.minimize(loss, np.r_[1.0, np.zeros(2 * size)], jac=True, method="L-BFGS-B", tol=1e-5).x
    return unit * (found[0] + found[1 : size + 1]), found[size + 1 :]


def _discriminative(
    features: Features, values: Floats, levels: Ints, size: int, counts: Floats
) -> Iterator[Fit]:
    """Linear and Gaussian-kernel ridge classifiers, scored by their exact leave-one-out predictions."""
    fill = np.nanmean(values, axis=0)
    values = np.where(np.isnan(values), fill, values)
    # Halfway to balance: rare levels have few rows.
    roots = np.sqrt(len(levels) * _balanced(levels, counts)) ** 0.5
    targets = (np.eye(size)[levels] - 1 / size) * roots[:, None]
    # Pixels and the like share a unit, and rescaling each would magnify the idle ones.
    natural = np.where(features.kinds == LABEL, 1, features.scales) ** 2
    metrics = [np.ones(len(fill)), natural] if natural.max() > 2 * natural.min() else [natural]
    for metric in metrics:
        scaled = values * np.sqrt(metric := metric / (values.var(axis=0) @ metric))
        distances = squared_distances(scaled, scaled)
        for sharpness in (0, 0.25, 1):
            gram = np.exp(-sharpness * distances) if sharpness else scaled @ scaled.T + 1
            spectrum, vectors = np.linalg.eigh((gram * roots * roots[:, None]).astype(np.float32))
            trials = []
            for ridge in (0.01, 0.1, 1, 10):
                inverse = 1 / (np.maximum(spectrum, 0) + ridge)
                dual = vectors @ (inverse[:, None] * (vectors.T @ targets))
                held_out = (targets - dual / (vectors**2 @ inverse)[:, None]) / roots[:, None]
                scales, offsets = calibration(held_out, levels, counts)
                trials.append(
                    (
                        *_level_loss(held_out * scales + offsets, levels, counts),
                        dual * roots[:, None] * scales,
                        offsets,
                    )
                )
            loss, explained, dual, offsets = min(trials, key=lambda trial: trial[0])
            if sharpness:
                slopes, base = 2 * sharpness * (values * metric).T, -sharpness * (scaled**2).sum(axis=1)
                rest = sharpness * metric, fill, np.ascontiguousarray(dual), offsets
            else:
                slopes, base = (values * metric).T @ dual, offsets + dual.sum(axis=0)
                rest = 0 * metric, fill, np.empty((0, 0)), np.empty(0)
            reader = Reader(
                features, np.ascontiguousarray(slopes), np.empty((0, 0)), np.zeros(slopes.shape), base, *rest
            )
            yield Fit(loss, "kernel classifier" if sharpness else "linear classifier", reader, explained)
