"""A ridge regression of the score on the context, for each arm (Li, Chu, Langford and Schapire 2010)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.errors import TooLarge
from dobandit.models.moments import Moments, accumulate, no_moments

MAX_ENTRIES = 50_000_000

_PRIOR_ROWS = 8.0  # The variance of all scores counts as so many residuals, while there are few.
_EARLY_ROWS = 16.0  # Up to here, a number that first varies has its ridge set at once.

_ENTRY = np.dtype([("feature", np.int64), ("is_label", np.bool_), ("origin", np.float64)], align=True)
_FIT = np.dtype([("solved_at", np.float64)], align=True)


@compiled
class Linear(NamedTuple):
    """Feature 0 is constant. A number is one feature, and a label one for each level.

    Without `standardize` it is the textbook's: a unit ridge on the raw features, and unit noise.
    """

    inverses: Floats  # [arm, feature, feature], of the ridge plus the Gram matrix
    weights: Floats  # [arm, feature]
    grams: Floats
    targets: Floats  # [arm, feature]: features times scores, summed
    entries: Moments  # of a context. A number's first value is its origin, so that large offsets do no harm.
    numbers: Moments  # [entry]
    scores: Moments  # one record, as are the next two
    squared_errors: Moments
    fit: Moments
    standardize: bool

    def learn(self, rows: Rows) -> None:
        _learn(self, rows)

    def refresh(self, rng: Generator) -> None:
        pass

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        """An arm's error is the same in all contexts of one draw, so an average over them is never too sure."""
        means, errors = estimate(self, actions.arms, contexts)
        normals = rng.standard_normal((draws, len(actions.arms)))
        return np.expand_dims(means, 1) + np.expand_dims(errors, 1) * normals

    def estimate(self, actions: Actions, contexts: Floats) -> tuple[Floats, Floats]:
        return estimate(self, actions.arms, contexts)


def linear(sizes: Sequence[int], arms: int, standardize: bool = True) -> Linear:
    """`sizes` holds each context entry's number of levels, or 0 for a number."""
    firsts = np.cumsum([1, *(size or 1 for size in sizes)])
    width = int(firsts[-1])
    if arms * width**2 > MAX_ENTRIES:
        raise TooLarge(
            f"{arms:,} arms with {width:,} features pass the limit of {MAX_ENTRIES:,} states. Use fewer features."
        )
    entries = np.zeros(len(sizes), _ENTRY)
    entries["feature"], entries["is_label"] = firsts[:-1], np.greater(sizes, 0)
    return Linear(
        inverses=np.tile(np.eye(width), (arms, 1, 1)),
        weights=np.zeros((arms, width)),
        grams=np.zeros((arms, width, width)),
        targets=np.zeros((arms, width)),
        entries=entries,
        numbers=no_moments(len(sizes)),
        scores=no_moments(1),
        squared_errors=no_moments(1),
        fit=np.zeros(1, _FIT),
        standardize=standardize,
    )


@tiered
def estimate(model: Linear, arms: Ints, contexts: Floats) -> tuple[Floats, Floats]:
    means, errors = np.empty((len(contexts), len(arms))), np.empty((len(contexts), len(arms)))
    scores, squared, noise = model.scores[0], model.squared_errors[0], 1.0
    if model.standardize and scores["squares"] > 0:
        total = squared["count"] * squared["mean"] + _PRIOR_ROWS * scores["squares"] / scores["count"]
        noise = math.sqrt(max(total, 0.0) / (squared["count"] + _PRIOR_ROWS))
    for row in range(len(contexts)):
        active, values = _features(model, contexts[row])
        for action in range(len(arms)):
            leverage = 0.0
            for index in range(len(active)):
                leverage += values[index] * _dot(model.inverses[arms[action], active[index]], active, values)
            means[row, action] = _dot(model.weights[arms[action]], active, values)
            errors[row, action] = noise * math.sqrt(max(leverage, 0.0))
    return means, errors


@compiled
def _features(model: Linear, context: Floats) -> tuple[Ints, Floats]:
    """The features that are not zero, and their values. A missing number is at its mean."""
    active, values = np.empty(len(context) + 1, np.int64), np.empty(len(context) + 1)
    active[0], values[0], count = 0, 1.0, 1
    for index in range(len(context)):
        entry, number = model.entries[index], model.numbers[index]
        feature, value = entry["feature"], context[index] - entry["origin"]
        if entry["is_label"]:
            if math.isnan(value):
                continue
            feature, value = feature + int(value), 1.0
        elif math.isnan(value) or (model.standardize and number["squares"] == 0):
            value = number["mean"]
        if value != 0:
            active[count], values[count] = feature, value
            count += 1
    return active[:count], values[:count]


@compiled
def _dot(vector: Floats, active: Ints, values: Floats) -> float:
    total = 0.0
    for index in range(len(active)):
        total += vector[active[index]] * values[index]
    return total


@tiered
def _learn(model: Linear, rows: Rows) -> None:
    for row in range(len(rows.weights)):
        if rows.actions.arms[row] == NOT_OFFERED:
            continue
        _note_scales(model, rows.contexts[row], rows.weights[row])
        _update(
            model, rows.actions.arms[row], rows.contexts[row], rows.observations[row, -1], rows.weights[row]
        )
        if model.standardize and model.scores[0]["count"] >= 2 * model.fit[0]["solved_at"]:
            _solve(model)


@compiled
def _note_scales(model: Linear, context: Floats, weight: float) -> None:
    for index in range(len(context)):
        entry, number = model.entries[index], model.numbers[index]
        if not entry["is_label"] and not math.isnan(context[index]):
            if model.standardize and number["count"] == 0:
                entry["origin"] = context[index]
            varied = number["squares"] > 0
            accumulate(number, context[index] - entry["origin"], weight)
            if not varied and number["squares"] > 0 and model.scores[0]["count"] < _EARLY_ROWS:
                model.fit[0]["solved_at"] = 0.0


@compiled
def _update(model: Linear, arm: int, context: Floats, score: float, weight: float) -> None:
    """Sherman and Morrison's update."""
    active, values = _features(model, context)
    inverse, gain = model.inverses[arm], np.zeros(model.weights.shape[1])
    for index in range(len(active)):
        one = active[index]
        model.targets[arm, one] += weight * score * values[index]
        for other in range(len(active) if model.standardize else 0):
            model.grams[arm, one, active[other]] += weight * values[index] * values[other]
        for feature in range(len(gain)):
            gain[feature] += inverse[one, feature] * values[index]
    shrinkage = 1 / (1 + weight * max(_dot(gain, active, values), 0.0))
    error = score - _dot(model.weights[arm], active, values)
    if model.scores[0]["count"] > 0:
        accumulate(model.squared_errors[0], error * error * shrinkage, weight)
    accumulate(model.scores[0], score, weight)
    for one in range(len(gain)):
        step = weight * shrinkage * gain[one]
        model.weights[arm, one] += step * error
        for other in range(len(gain)):
            inverse[one, other] -= step * gain[other]


@compiled
def _solve(model: Linear) -> None:
    """Redo every arm's regression under a prior in the data's own units.

    The prior is one row at the mean context with the mean score, and a unit ridge on standardised slopes.
    """
    model.fit[0]["solved_at"] = model.scores[0]["count"]
    width = model.weights.shape[1]
    centre, ridge = np.zeros(width), np.ones(width)
    centre[0], ridge[0] = 1.0, 0.0
    for index in range(len(model.entries)):
        entry, number = model.entries[index], model.numbers[index]
        if not entry["is_label"] and number["squares"] > 0:
            centre[entry["feature"]] = number["mean"]
            ridge[entry["feature"]] = number["squares"] / number["count"]
    for arm in range(len(model.weights)):
        inverse = model.inverses[arm]
        for one in range(width):
            for other in range(width):
                inverse[one, other] = model.grams[arm, one, other] + centre[one] * centre[other]
            inverse[one, one] += ridge[one]
        _invert(inverse)
        for one in range(width):
            model.weights[arm, one] = 0.0
            for other in range(width):
                target = model.targets[arm, other] + centre[other] * model.scores[0]["mean"]
                model.weights[arm, one] += inverse[one, other] * target


@compiled
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan elimination in place. NumPy and Numba link different LAPACKs, which would round differently."""
    for pivot in range(len(matrix)):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for column in range(len(matrix)):
            matrix[pivot, column] *= scale
        for row in range(len(matrix)):
            factor = matrix[row, pivot]
            if row != pivot and factor != 0:
                matrix[row, pivot] = 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]
