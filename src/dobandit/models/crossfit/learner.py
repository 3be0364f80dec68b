"""A conditional mean, fitted once for each fold of the rows without that fold (Chernozhukov et al. 2018).

A regression follows the smooth part. Boosted trees are fitted to what it leaves, and kept if held-out rows gain.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.models.regressions.bases import TINY
from dobandit.models.regressions.regression import Regression, expit
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.selection import selected
from dobandit.models.regressions.terms import Input

FOLDS = 5

_FEWEST_FOR_TREES = 200  # rows. With fewer, one fold cannot show a gain.
_TREE_INPUTS = 12  # Sorting an input into bins takes longer than growing the trees.
_GAIN = 0.5  # standard errors by which the trees must lower the held-out error. Needless ones cost only time.
_BINS = 127  # for each input. The trees only follow what a regression leaves, so they need no finer steps.
_TREES = {"max_depth": 4, "learning_rate": 0.2, "max_bins": _BINS, "n_iter_no_change": 6, "random_state": 0}


class Learner:
    """`values` is [input, row]. Targets that are all 0 or 1 get a logistic regression."""

    def __init__(
        self, inputs: Sequence[Input], values: Floats, targets: Floats, weights: Floats, folds: Ints
    ) -> None:
        self._is_binary, self._centre, self._scale = bool(np.isin(targets, (0, 1)).all()), 0.0, 1.0
        if not self._is_binary:
            self._centre = float(np.average(targets, weights=weights))
            self._scale = max(float(np.average((targets - self._centre) ** 2, weights=weights)) ** 0.5, TINY)
        rows, targets = np.arange(len(targets)), (targets - self._centre) / self._scale
        sample = Sample(values, rows, np.ones(len(rows)), targets, weights, rows)
        whole = selected(inputs, "logit" if self._is_binary else "identity", sample)
        self._regressions = _without_each(whole, sample, folds)
        self._trees: list[Any] = []
        self.leading = _leading(whole)
        smooth = (self.predict(values, folds) - self._centre) / self._scale
        if inputs and min(len(rows), weights.sum()) >= _FEWEST_FOR_TREES:
            self._trees = _boosted(
                np.vstack([values[self.leading], smooth]).T, targets - smooth, weights, folds
            )
        self.fitted = self.predict(values, folds) if self._trees else self._centre + self._scale * smooth
        """For the rows that it was given."""

    def predict(self, values: Floats, folds: Ints) -> Floats:
        found = np.empty(len(folds))
        for fold, regression in enumerate(self._regressions):
            if not (own := folds == fold).any():
                continue
            means = regression.central(part := values[:, own])
            means = expit(means) if self._is_binary else means
            if self._trees:
                with _threads().limit(limits=1, user_api="openmp"):
                    means += self._trees[fold].predict(np.vstack([part[self.leading], means]).T)
            found[own] = means
        return found.clip(0, 1) if self._is_binary else self._centre + self._scale * found


def dealt(counts: Floats, rng: Generator) -> tuple[Ints, Ints, Floats]:
    """Each row's units in random folds, as rows, their folds and their counts."""
    folds = rng.integers(FOLDS, size=len(counts))
    if not len(many := np.flatnonzero(counts > 1)):
        return np.arange(len(counts)), folds, counts
    parts, others = np.zeros((len(counts), FOLDS)), np.ceil(counts[many]).astype(np.int64) - 1
    parts[np.arange(len(counts)), folds] = counts - np.ceil(counts) + 1
    parts[many] += rng.multinomial(others, np.full(FOLDS, 1 / FOLDS))
    rows, folds = np.nonzero(parts)
    return rows, folds, parts[rows, folds]


def _without_each(whole: Regression, sample: Sample, folds: Ints) -> list[Regression]:
    """The same terms and priors, with one fold's rows taken back. They must have been added at the very same point."""
    for sums in (
        whole.precision,
        whole.shift,
        *(own for t in whole.tables for own in (t.precisions, t.shifts)),
    ):
        sums[:] = 0
    whole.add(sample)
    found = []
    for fold in (sample.only(np.flatnonzero(folds == number)) for number in range(FOLDS)):
        rest = replace(
            whole, precision=whole.precision.copy(), shift=whole.shift.copy(), tables=deepcopy(whole.tables)
        )
        rest.add(fold._replace(weights=-fold.weights))
        rest.refresh()
        found.append(rest)
    return found


def _leading(fit: Regression) -> Ints:
    """The inputs that are no covariates, and those whose terms do most."""
    effects = np.array([0.0 if own.given and own.basis.widths() else np.inf for own in fit.terms.inputs])
    for number, group in enumerate(fit.terms.groups):
        own = fit.terms.places(number)
        effects[[index for index, _ in group.parts]] += (
            fit.mean[own] @ fit.precision[own, own] @ fit.mean[own]
        )
    return np.sort(np.argsort(-effects)[:_TREE_INPUTS])


def _boosted(features: Floats, misses: Floats, weights: Floats, folds: Ints) -> list[Any]:
    """The first fold is the trial. It also settles how many trees the others get."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    features = np.where(np.isnan(features).all(axis=0), 0, features) if np.isnan(features).any() else features
    equal = bool((weights == weights[0]).all())
    binned = features if equal else np.column_stack([_snapped(own) for own in features.T])

    def fit(fold: int, **settings: Any) -> Any:
        own, leaf = folds != fold, int(np.clip(20 * len(weights) / weights.sum(), 1, 20))
        trees = HistGradientBoostingRegressor(min_samples_leaf=leaf, **_TREES, **settings)
        return trees.fit(binned[own], misses[own], sample_weight=None if equal else weights[own])

    with _threads().limit(limits=1, user_api="openmp"):
        first, held = fit(0, early_stopping=True, validation_fraction=0.2), folds == 0
        gains = misses[held] ** 2 - (misses[held] - first.predict(features[held])) ** 2
        if weights[held] @ gains <= _GAIN * np.sqrt(weights[held] @ gains**2):
            return []
        count = max(first.n_iter_ - first.n_iter_no_change, 1)
        return [first, *(fit(fold, early_stopping=False, max_iter=count) for fold in range(1, FOLDS))]


def _snapped(values: Floats) -> Floats:
    """Each at the nearest of a few quantiles, which spares the trees their slow search for weighted ones."""
    known = np.unique(values[~np.isnan(values)])
    if len(known) <= _BINS:
        return values
    points = np.unique(np.nanquantile(values, (np.arange(_BINS) + 0.5) / _BINS))
    return np.where(np.isnan(values), np.nan, points[((points[1:] + points[:-1]) / 2).searchsorted(values)])


@cache
def _threads() -> Any:
    """OpenMP's threads spin while they wait, which slows everything down many times on a busy machine."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
