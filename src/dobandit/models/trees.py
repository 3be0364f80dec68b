"""For each arm, extremely randomised trees of the score on the context (Geurts, Ernst and Wehenkel 2006).

They assume nothing about the diagram, or about the shape of a context's effect. The trees' disagreement stands for
the doubt about a mean. Among many numbers no single one may say much, so the trees may then also split on the
predictions of kernel ridge regressions on them all.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dobandit.arrays import Bools, Floats, Ints, no_ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.models.kernel_ridge import CENTRES, FITS, KernelRidge, Scaling, kernel_ridge
from dobandit.models.moments import Moments, accumulate_all, no_moments

_TREES = 24
_TRIES = 16  # random splits of a node, of which the best is taken
_GROWTH = 0.03  # An arm's trees are grown again when its rows have grown by this share.
_MOST_ROWS = 5_000  # An arm's latest rows, which bounds the time and memory.
_LEAST_GAIN = 2.0  # A split must explain so many rows' worth of variance, or noise would grow the trees.
_LARGE = 0.1  # A node with this share of the rows is split anyway, since two splits may gain what one cannot.
_SPREAD = 0.2  # One tree's error is far larger than that of their mean, so a draw takes this share of it.
_DOUBT = 0.4  # standard deviations of the scores, about an arm without plays
_MANY_NUMBERS = 12
_MOST_VALUES = 5_000_000  # in the kernels' centres, of all arms together

_LEAF = -1
_NODE = np.dtype([("feature", np.int32), ("left", np.int32), ("value", np.float64)], align=True)
"""A leaf's value is its mean. Any other node's is its threshold or label, and its right child follows its left."""


class _Forests(NamedTuple):
    nodes: NDArray[np.void]
    starts: Ints  # [arm]: where its nodes start. The first ones are the roots.
    plays: Floats
    is_label: Bools
    mean: float
    variance: float


@dataclass
class Trees:
    is_label: Bools
    """For each entry of a context, and then each kernel regression."""
    numbers: Ints
    """The entries that the kernel regressions read, if there are any."""
    plays: Floats
    unfitted: Floats
    """Each arm's rows since its trees were grown."""
    scores: Moments
    first_variance: float
    rows: dict[int, Floats] = field(default_factory=dict)
    """By arm, [row, the context and then the score and the weight]."""
    nodes: dict[int, NDArray[np.void]] = field(default_factory=dict)
    kernels: dict[int, KernelRidge] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._gather()

    def learn(self, rows: Rows) -> None:
        arms, offered = rows.actions.arms, rows.actions.arms != NOT_OFFERED
        table = np.column_stack([rows.contexts, rows.observations[:, -1], rows.weights])
        table[np.isnan(table)] = -np.inf  # An unknown value is below all others, and a label of its own.
        accumulate_all(self.scores[0], table[offered, -2], rows.weights[offered])
        for arm in set(arms[offered].tolist()):
            new = table[arms == arm]
            own = np.concatenate([self.rows.get(arm, new[:0]), new[new[:, -1] > 0]])
            for back in new[new[:, -1] < 0]:
                own[np.flatnonzero((own[:, :-1] == back[:-1]).all(axis=1) & (own[:, -1] > 0))[:1], -1] += (
                    back[-1]
                )
            self.rows[arm] = own = own[own[:, -1] > 0][-_MOST_ROWS:]
            self.plays[arm], self.unfitted[arm] = own[:, -1].sum(), self.unfitted[arm] + len(new)

    def refresh(self, rng: Generator) -> None:
        due = [
            arm
            for arm in np.flatnonzero(self.unfitted).tolist()
            if self.unfitted[arm] >= _GROWTH * len(self.rows[arm])
        ]
        if len(self.numbers) and (played := [arm for arm in due if len(self.rows[arm])]):
            # An arm's own rows crowd where it is good, so the scaling is of all arms' rows.
            scaling = Scaling.of(np.concatenate([own[-CENTRES:, self.numbers] for own in self.rows.values()]))
            for arm in played:
                own = self.rows[arm]
                self.kernels[arm] = kernel_ridge(rng, scaling, own[:, self.numbers], own[:, -2])
        for arm in due:
            self.nodes[arm] = self._grown(rng, arm) if len(self.rows[arm]) else np.zeros(0, _NODE)
            self.unfitted[arm] = 0
        self._gather()

    def forget(self) -> None:
        self.rows, self.nodes, self.kernels, self.scores = {}, {}, {}, no_moments(1)
        self.plays[:] = self.unfitted[:] = 0

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        means, errors = self.estimate(actions, contexts)
        return means[:, None] + errors[:, None] * rng.standard_normal((draws, len(actions.arms)))

    def estimate(self, actions: Actions, contexts: Floats) -> tuple[Floats, Floats]:
        contexts = np.where(np.isnan(contexts), -np.inf, contexts)
        if not self.kernels:
            return _estimate(self._forests, actions.arms, contexts)
        each = (
            _estimate(self._forests, np.array([arm]), self._features(arm, contexts))
            for arm in actions.arms.tolist()
        )
        means, errors = map(np.hstack, zip(*each, strict=True))
        return means, errors

    def _features(self, arm: int, contexts: Floats) -> Floats:
        if arm not in self.kernels:
            return contexts
        return np.hstack([contexts, self.kernels[arm].predict(contexts[:, self.numbers])])

    def _grown(self, rng: Generator, arm: int) -> NDArray[np.void]:
        rows = self.rows[arm]
        table = np.ascontiguousarray(np.hstack([self._features(arm, rows[:, :-2]), rows[:, -2:]]).T)
        nodes, fits = np.zeros(2 * _TREES * len(rows), _NODE), len(table) - rows.shape[1]
        return nodes[: _grow(rng, table, self.is_label, fits, nodes)].copy()

    def _gather(self) -> None:
        arms, sizes, (scores,) = sorted(self.nodes), np.zeros(len(self.plays), dtype=np.int64), self.scores
        sizes[arms] = [len(self.nodes[arm]) for arm in arms]
        self._forests = _Forests(
            nodes=np.concatenate([np.zeros(0, _NODE), *map(self.nodes.__getitem__, arms)], dtype=_NODE),
            starts=sizes.cumsum() - sizes,
            plays=self.plays * (sizes > 0),
            is_label=self.is_label,
            mean=float(scores["mean"]),
            variance=float(scores["squares"] / scores["count"])
            if scores["squares"] > 0
            else self.first_variance,
        )


def trees(sizes: list[int], arms: int, first_variance: float) -> Trees:
    """`sizes` holds each context entry's number of levels, or 0 for a number."""
    numbers = np.flatnonzero(np.equal(sizes, 0))
    has_kernels = len(numbers) > _MANY_NUMBERS and arms * CENTRES * len(numbers) <= _MOST_VALUES
    return Trees(
        is_label=np.greater(sizes + [0] * (FITS if has_kernels else 0), 0),
        numbers=numbers if has_kernels else no_ints(),
        plays=np.zeros(arms),
        unfitted=np.zeros(arms),
        scores=no_moments(1),
        first_variance=first_variance,
    )


@tiered
def _estimate(forests: _Forests, arms: Ints, features: Floats) -> tuple[Floats, Floats]:
    """An arm starts at the mean of all arms. Its plays may lie far from a context, so they settle doubts slowly."""
    means, errors = np.empty((len(features), len(arms))), np.empty((len(features), len(arms)))
    for action in range(len(arms)):
        plays = forests.plays[arms[action]]
        nodes, is_label = forests.nodes[forests.starts[arms[action]] :], forests.is_label
        for row in range(len(features)):
            values, total, squares = features[row], 0.0, 0.0
            for tree in range(_TREES if plays else 0):
                node = nodes[tree]
                while node["feature"] != _LEAF:
                    right = _goes_right(values[node["feature"]], node["value"], is_label[node["feature"]])
                    node = nodes[node["left"] + right]
                total += node["value"] - forests.mean
                squares += (node["value"] - forests.mean) ** 2
            spread = max(squares / _TREES - (total / _TREES) ** 2, 0.0)
            means[row, action] = forests.mean + total / _TREES * (1 - 1 / (plays + 1) ** 2)
            errors[row, action] = math.sqrt(
                _SPREAD**2 * spread + _DOUBT**2 * forests.variance / math.sqrt(plays + 1)
            )
    return means, errors


@compiled
def _goes_right(value: float, split: float, is_label: bool) -> int:
    return int(value == split if is_label else value > split)


@tiered
def _grow(rng: Generator, table: Floats, is_label: Bools, fits: int, nodes: NDArray[np.void]) -> int:
    """Returns the number of nodes. The table is [column, row], and its last `fits` features get half of the tries."""
    rows, count = np.arange(table.shape[1]), _TREES
    waiting = np.empty((len(rows) + 1, 3), np.int64)  # each node, and where its rows start and end
    for tree in range(_TREES):
        waiting[0, 0], waiting[0, 1], waiting[0, 2], depth = tree, 0, len(rows), 1
        while depth:
            depth -= 1
            number, start, end = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
            feature, value = _best_split(rng, table, is_label, fits, rows[start:end])
            nodes[number]["feature"], nodes[number]["left"], nodes[number]["value"] = feature, count, value
            if feature == _LEAF:
                continue
            middle = start
            for place in range(start, end):
                if not _goes_right(table[feature, rows[place]], value, is_label[feature]):
                    rows[place], rows[middle] = rows[middle], rows[place]
                    middle += 1
            waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = count, start, middle
            waiting[depth + 1, 0], waiting[depth + 1, 1], waiting[depth + 1, 2] = count + 1, middle, end
            count, depth = count + 2, depth + 2
    return count


@compiled
def _best_split(rng: Generator, table: Floats, is_label: Bools, fits: int, rows: Ints) -> tuple[int, float]:
    """A feature and where to split it, or else `_LEAF` and the mean."""
    scores, weights, origin = table[-2], table[-1], table[-2, rows[0]]
    weight, total, squares = 0.0, 0.0, 0.0
    for row in rows:
        weight += weights[row]
        total += weights[row] * (scores[row] - origin)
        squares += weights[row] * (scores[row] - origin) * (scores[row] - origin)
    mean, variance = total / weight, squares / weight - (total / weight) * (total / weight)
    best, best_value, most = _LEAF, origin + mean, _LEAST_GAIN * variance * (1 - 1 / weight) ** 2
    most = 0.0 if len(rows) > _LARGE * table.shape[1] else most
    for attempt in range(min(_TRIES, len(is_label)) if variance > 0 else 0):
        feature = attempt if len(is_label) <= _TRIES else int(rng.random() * (len(is_label) - fits))
        if fits and attempt % 2:
            feature = len(is_label) - 1 - int(rng.random() * fits)
        values = table[feature]
        split = values[rows[int(rng.random() * len(rows))]]
        if not is_label[feature] and split > -math.inf:
            low, high = split, split
            for row in rows:
                low, high = min(low, values[row] if values[row] > -math.inf else low), max(high, values[row])
            split = low + rng.random() * (high - low)
        right, excess = 0.0, 0.0
        for row in rows:
            share = weights[row] * _goes_right(values[row], split, is_label[feature])
            right += share
            excess += share * (scores[row] - origin - mean)
        gain = excess * excess * weight / (right * (weight - right)) if 0 < right < weight else 0.0
        if gain > most:
            best, best_value, most = feature, split, gain
    return best, best_value
