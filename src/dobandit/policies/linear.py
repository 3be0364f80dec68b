"""A ridge regression of the score on the context for each arm: LinUCB (Li et al. 2010) and linear Thompson sampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import driver
from dobandit.compiler.kernels import compiled, inlined, kernel
from dobandit.errors import TooLarge
from dobandit.models.moments import MEAN, PLAYS, SQUARES, accumulate
from dobandit.policies.policy import Setup, State
from dobandit.policies.tally import Baseline, best_of
from dobandit.policies.warm import Warmth, logged_plays
from dobandit.problems.levels import non_negative

MAX_ENTRIES = 50_000_000

_SCORES, _ERRORS, _CLOCK = -3, -2, -1


@dataclass(frozen=True)
class LinUCB(Baseline):
    """The bound is the prediction plus `alpha` standard errors, with features scaled by what has been seen.

    Without `standardize` it is the textbook's: a unit ridge on the raw features, and unit noise.
    """

    alpha: float = 2.0
    standardize: bool = True
    name = "linucb"

    def __post_init__(self) -> None:
        super().__post_init__()
        non_negative(self.alpha, "alpha")

    def start(self, setup: Setup) -> State:
        return start_linear(setup, self.warm, float(self.alpha), self.standardize)


@compiled
class Linear(NamedTuple):
    """Feature 0 is constant. A number is one feature, and a label one for each level."""

    inverses: Floats  # [arm, feature, feature], of the ridge plus the Gram matrix
    weights: Floats  # [arm, feature]
    grams: Floats
    targets: Floats  # [arm, feature]: features times scores, summed
    moments: Floats  # of each number in the context, then [_SCORES | _ERRORS | _CLOCK]
    origins: Floats  # the first value of each number, which is subtracted so that large offsets do no harm
    columns: Ints  # [context entry, first feature | is a label]
    costs: Floats
    alpha: float  # negative for Thompson sampling
    standardize: bool
    features: Floats  # scratch, as are the rest
    active: Ints
    spare: Floats
    means: Floats

    def choose(self, rng: Generator, context: Floats) -> int:
        _values(self, rng, context, self.alpha, self.features, self.active, self.means)
        return best_of(rng, self.means, self.costs)

    def draw(self, rng: Generator, context: Floats, out: Floats) -> None:
        _values(self, rng, context, -1.0, self.features, self.active, out)

    def expect(self, arm: int, context: Floats) -> float:
        return _dot(
            self.weights[arm], self.features, self.active, _encode(self, context, self.features, self.active)
        )

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        _learn(self, arm, context, observation[-1], 1.0)

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        out = np.empty(len(self.costs))
        _values(
            self,
            rng,
            context,
            -1.0,
            np.zeros(len(self.features)),
            np.zeros(len(self.active), dtype=np.int64),
            out,
        )
        return out


def new_linear(sizes: Sequence[int], costs: Floats, alpha: float, standardize: bool) -> Linear:
    """`sizes` holds each context entry's number of levels, or 0 for a number."""
    firsts = np.cumsum([1, *(size or 1 for size in sizes)])
    arms, width = len(costs), int(firsts[-1])
    if arms * width**2 > MAX_ENTRIES:
        raise TooLarge(
            f"{arms:,} arms with {width:,} features pass the limit of {MAX_ENTRIES:,} states. Use fewer features."
        )
    return Linear(
        np.tile(np.eye(width), (arms, 1, 1)),
        np.zeros((arms, width)),
        np.zeros((arms, width, width)),
        np.zeros((arms, width)),
        np.zeros((len(sizes) + 3, 3)),
        np.zeros(len(sizes)),
        np.array(
            [[first, size > 0] for first, size in zip(firsts, sizes, strict=False)], dtype=np.int64
        ).reshape(-1, 2),
        costs,
        alpha,
        standardize,
        np.zeros(width),
        np.zeros(len(sizes) + 1, dtype=np.int64),
        np.zeros(width),
        np.zeros(arms),
    )


def start_linear(setup: Setup, warm: Warmth, alpha: float, standardize: bool) -> Linear:
    state = new_linear(setup.encoding.context_sizes, setup.costs, alpha, standardize)
    for plays in logged_plays(setup, warm):
        driver(_learn_all, state)(state, *map(np.ascontiguousarray, plays))
    return state


def _learn_all(state: Linear, arms: Ints, contexts: Floats, scores: Floats, counts: Floats) -> None:
    for row in range(len(arms)):
        _learn(state, arms[row], contexts[row], scores[row], counts[row])


@kernel
def _encode(state: Linear, context: Floats, features: Floats, active: Ints) -> int:
    """Write the features that are not zero, and list them in `active`. A missing number is at its mean."""
    features[0], active[0], count = 1.0, 0, 1
    for entry in range(len(state.columns)):
        feature, value = state.columns[entry, 0], context[entry] - state.origins[entry]
        if state.columns[entry, 1]:
            if math.isnan(value):
                continue
            feature, value = feature + int(value), 1.0
        elif math.isnan(value) or (state.standardize and state.moments[entry, SQUARES] == 0):
            value = state.moments[entry, MEAN]
        if value != 0:
            features[feature], active[count] = value, feature
            count += 1
    return count


@inlined
def _dot(vector: Floats, features: Floats, active: Ints, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += vector[active[index]] * features[active[index]]
    return total


@kernel
def _values(
    state: Linear, rng: Generator, context: Floats, alpha: float, features: Floats, active: Ints, out: Floats
) -> None:
    """Each arm's upper bound or, for a negative alpha, a draw of its mean."""
    count = _encode(state, context, features, active)
    scores, errors = state.moments[_SCORES], state.moments[_ERRORS]
    noise = 1.0
    if state.standardize and scores[SQUARES] > 0:  # The variance of all scores counts as eight rows.
        noise = math.sqrt(
            (errors[PLAYS] * errors[MEAN] + 8 * scores[SQUARES] / scores[PLAYS]) / (errors[PLAYS] + 8)
        )
    for arm in range(len(out)):
        leverage = 0.0
        for index in range(count):
            leverage += features[active[index]] * _dot(
                state.inverses[arm, active[index]], features, active, count
            )
        reach = alpha if alpha >= 0 else rng.standard_normal()
        out[arm] = _dot(state.weights[arm], features, active, count) + reach * noise * math.sqrt(
            max(leverage, 0.0)
        )


@kernel
def _learn(state: Linear, arm: int, context: Floats, score: float, rows: float) -> None:
    """Sherman and Morrison's update."""
    for entry in range(len(state.columns)):
        if not state.columns[entry, 1] and not math.isnan(context[entry]):
            if state.standardize and state.moments[entry, PLAYS] == 0:
                state.origins[entry] = context[entry]
            varied = state.moments[entry, SQUARES] > 0
            accumulate(state.moments[entry], context[entry] - state.origins[entry], rows)
            if not varied and state.moments[entry, SQUARES] > 0 and state.moments[_SCORES, PLAYS] < 16:
                state.moments[_CLOCK, PLAYS] = 0.0  # Now that its scale is known, the ridge is due again.
    features, active, gain, inverse = state.features, state.active, state.spare, state.inverses[arm]
    count = _encode(state, context, features, active)
    for feature in range(len(gain)):
        gain[feature] = 0.0
    for index in range(count):
        one = active[index]
        state.targets[arm, one] += rows * score * features[one]
        for other in range(count if state.standardize else 0):
            state.grams[arm, one, active[other]] += rows * features[one] * features[active[other]]
        for feature in range(len(gain)):
            gain[feature] += inverse[one, feature] * features[one]
    scale = rows / (1 + rows * max(_dot(gain, features, active, count), 0.0))
    error = score - _dot(state.weights[arm], features, active, count)
    if state.moments[_SCORES, PLAYS] > 0:
        accumulate(state.moments[_ERRORS], error * error * scale / rows, rows)
    accumulate(state.moments[_SCORES], score, rows)
    for one in range(len(gain)):
        state.weights[arm, one] += scale * gain[one] * error
        step = scale * gain[one]
        for other in range(len(gain)):
            inverse[one, other] -= step * gain[other]
    if state.standardize and state.moments[_SCORES, PLAYS] >= 2 * state.moments[_CLOCK, PLAYS]:
        _solve(state)


@kernel
def _solve(state: Linear) -> None:
    """Redo every arm's regression under a prior in the data's own units.

    The prior is one row at the mean context with the mean score, and a unit ridge on standardised slopes.
    """
    state.moments[_CLOCK, PLAYS] = state.moments[_SCORES, PLAYS]
    centre, ridge, width = state.features, state.spare, len(state.spare)
    for feature in range(width):
        centre[feature], ridge[feature] = (0.0, 1.0) if feature else (1.0, 0.0)
    for entry in range(len(state.columns)):
        if not state.columns[entry, 1] and state.moments[entry, SQUARES] > 0:
            centre[state.columns[entry, 0]] = state.moments[entry, MEAN]
            ridge[state.columns[entry, 0]] = state.moments[entry, SQUARES] / state.moments[entry, PLAYS]
    for arm in range(len(state.costs)):
        inverse = state.inverses[arm]
        for one in range(width):
            for other in range(width):
                inverse[one, other] = state.grams[arm, one, other] + centre[one] * centre[other]
            inverse[one, one] += ridge[one]
        _invert(inverse)
        for one in range(width):
            state.weights[arm, one] = 0.0
            for other in range(width):
                target = state.targets[arm, other] + centre[other] * state.moments[_SCORES, MEAN]
                state.weights[arm, one] += inverse[one, other] * target


@kernel
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan elimination in place, for a positive definite matrix. LAPACK's would allocate."""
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
