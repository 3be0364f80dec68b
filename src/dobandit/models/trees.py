"""For each arm, extremely randomised trees of the score on the context (Geurts, Ernst and Wehenkel 2006).

They assume nothing about the diagram, or about the shape of a context's effect. The trees' disagreement stands for
the doubt about a mean. Among many numbers no single one may say much, so those also get a few *blends*: sums
of them all, each weighted by how it goes with the score in a resample of the arm's rows.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dobandit.arrays import Bools, Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import NOT_OFFERED, Actions, Rows
from dobandit.models.moments import Moments, accumulate_all, no_moments

_TREES = 24
_TRIES = 16  # random splits of a node, of which the best is taken
_GROWTH = 0.03  # An arm's trees are grown again when its rows have grown by this share.
_MOST_ROWS = 5_000  # An arm's latest rows, which bounds the time and memory.
_LEAST_GAIN = 2.0  # A split must explain so many rows' worth of variance, or noise would grow the trees.
_LARGE = 0.1  # A node with this share of the rows is split anyway, since two splits may gain what one cannot.
_SPREAD = 0.2  # One tree's error is far larger than that of their mean, so a draw takes this share of it.
_DOUBT = 0.4  # standard deviations of the scores, about an arm without plays
_BLENDS, _MANY_NUMBERS = 16, 12
_MOST_WEIGHTS = 5_000_000  # in the blends of all arms

_LEAF = -1
_NODE = np.dtype([("feature", np.int32), ("left", np.int32), ("value", np.float64)], align=True)
"""A leaf's value is its mean. Any other node's is its threshold or label, and its right child follows its left."""


class _Forests(NamedTuple):
    nodes: NDArray[np.void]
    starts: Ints  # [arm]: where its nodes start. The first ones are the roots.
    plays: Floats
    is_label: Bools
    blends: Floats
    mean: float
    variance: float


@dataclass
class Trees:
    is_label: Bools
    """For each entry of a context, and then each blend."""
    blends: Floats  # [arm, blend, entry]
    plays: Floats
    unfitted: Floats
    """Each arm's rows since its trees were grown."""
    scores: Moments
    first_variance: float
    rows: dict[int, Floats] = field(default_factory=dict)
    """By arm, [row, the context and then the score and the weight]."""
    nodes: dict[int, NDArray[np.void]] = field(default_factory=dict)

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
        for arm in np.flatnonzero(self.unfitted).tolist():
            if self.unfitted[arm] >= _GROWTH * len(own := self.rows[arm]):
                self.nodes[arm] = self._grown(rng, arm, own) if len(own) else np.zeros(0, _NODE)
                self.unfitted[arm] = 0
        self._gather()

    def forget(self) -> None:
        self.rows, self.nodes, self.scores = {}, {}, no_moments(1)
        self.plays[:] = self.unfitted[:] = 0

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        means, errors = self.estimate(actions, contexts)
        return means[:, None] + errors[:, None] * rng.standard_normal((draws, len(actions.arms)))

    def estimate(self, actions: Actions, contexts: Floats) -> tuple[Floats, Floats]:
        return _estimate(self._forests, actions.arms, np.where(np.isnan(contexts), -np.inf, contexts))

    def _grown(self, rng: Generator, arm: int, rows: Floats) -> NDArray[np.void]:
        blends, entries = self.blends[arm], rows.shape[1] - 2
        numbers = np.nan_to_num(rows[:, :entries], neginf=0.0) * ~self.is_label[:entries]
        if len(blends):
            shares = rng.dirichlet(np.full(len(rows), 0.3), len(blends))
            covariances = (
                shares * (rows[:, -2] - (shares @ rows[:, -2])[:, None]) @ (numbers - numbers.mean(axis=0))
            )
            blends[:] = covariances / (numbers.var(axis=0) + np.median(numbers.var(axis=0)) / 4 + 1e-300)
        table = np.vstack([rows.T[:entries], blends @ numbers.T, rows.T[entries:]])
        nodes = np.zeros(2 * _TREES * len(rows), _NODE)
        return nodes[: _grow(rng, np.ascontiguousarray(table), self.is_label, len(blends), nodes)].copy()

    def _gather(self) -> None:
        arms, sizes, (scores,) = sorted(self.nodes), np.zeros(len(self.plays), dtype=np.int64), self.scores
        sizes[arms] = [len(self.nodes[arm]) for arm in arms]
        self._forests = _Forests(
            nodes=np.concatenate([np.zeros(0, _NODE), *map(self.nodes.__getitem__, arms)], dtype=_NODE),
            starts=sizes.cumsum() - sizes,
            plays=self.plays * (sizes > 0),
            is_label=self.is_label,
            blends=self.blends,
            mean=float(scores["mean"]),
            variance=float(scores["squares"] / scores["count"])
            if scores["squares"] > 0
            else self.first_variance,
        )


def trees(sizes: list[int], arms: int, first_variance: float) -> Trees:
    """`sizes` holds each context entry's number of levels, or 0 for a number."""
    blends = _BLENDS if sizes.count(0) > _MANY_NUMBERS and arms * _BLENDS * len(sizes) <= _MOST_WEIGHTS else 0
    return Trees(
        np.greater(sizes + [0] * blends, 0),
        np.zeros((arms, blends, len(sizes))),
        np.zeros(arms),
        np.zeros(arms),
        no_moments(1),
        first_variance,
    )


@tiered
def _estimate(forests: _Forests, arms: Ints, contexts: Floats) -> tuple[Floats, Floats]:
    """An arm starts at the mean of all arms. Its plays may lie far from a context, so they settle doubts slowly."""
    means, errors = np.empty((len(contexts), len(arms))), np.empty((len(contexts), len(arms)))
    values, entries = np.empty(len(forests.is_label)), contexts.shape[1]
    for action in range(len(arms)):
        plays, blends = forests.plays[arms[action]], forests.blends[arms[action]]
        nodes, is_label = forests.nodes[forests.starts[arms[action]] :], forests.is_label
        for row in range(len(contexts)):
            total, squares = 0.0, 0.0
            for entry in range(entries):
                values[entry] = contexts[row, entry]
            for blend in range(len(blends)):
                values[entries + blend] = _blended(blends[blend], contexts[row])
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
def _blended(weights: Floats, context: Floats) -> float:
    total = 0.0
    for entry in range(len(weights)):
        total += weights[entry] * context[entry] if context[entry] > -math.inf else 0.0
    return total


@compiled
def _goes_right(value: float, split: float, is_label: bool) -> int:
    return int(value == split if is_label else value > split)


@tiered
def _grow(rng: Generator, table: Floats, is_label: Bools, blends: int, nodes: NDArray[np.void]) -> int:
    """Returns the number of nodes. The table is [column, row]."""
    rows, count = np.arange(table.shape[1]), _TREES
    waiting = np.empty((len(rows) + 1, 3), np.int64)  # each node, and where its rows start and end
    for tree in range(_TREES):
        waiting[0, 0], waiting[0, 1], waiting[0, 2], depth = tree, 0, len(rows), 1
        while depth:
            depth -= 1
            number, start, end = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
            feature, value = _best_split(rng, table, is_label, blends, rows[start:end])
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
def _best_split(rng: Generator, table: Floats, is_label: Bools, blends: int, rows: Ints) -> tuple[int, float]:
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
        feature = attempt if len(is_label) <= _TRIES else int(rng.random() * (len(is_label) - blends))
        if blends and attempt % 2:
            feature = len(is_label) - 1 - int(rng.random() * blends)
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
