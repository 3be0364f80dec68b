"""What a policy believes about each arm, from draws of their means."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.drivers import driver
from dobandit.compiler.kernels import compiled, is_compiled
from dobandit.errors import ProblemError
from dobandit.policies.policy import Setup, State, generator
from dobandit.problems.problem import label

DRAWS = 4_000
RECENT = 2_000
"""The decisions whose contexts a summary over all contexts looks at."""

_CONTEXTS = 16
_VALUES = 20_000_000  # With very many arms, fewer draws keep memory bounded.


def snapshot(state: State) -> State:
    """A state that a summary may work on while the agent goes on."""
    if not hasattr(state, "sample_means"):
        raise ProblemError("This policy's state has no method sample_means, which a summary needs.")
    return deepcopy(state) if hasattr(state, "advance") or is_compiled(state) else state


def summarise(
    setup: Setup,
    state: Any,
    plays: Sequence[int],
    contexts: Floats,
    weights: Floats,
    baseline: Mapping[str, Any] | None,
) -> pl.DataFrame:
    """Means are in the reward's units and before costs. Costs count in `chance_best`."""
    reference = None if baseline is None else _position(setup, baseline)
    affordable = max(int(DRAWS * state.ease_of_sweeps()), 600) if hasattr(state, "ease_of_sweeps") else DRAWS
    draws = min(max(DRAWS // len(weights), 300), affordable, _VALUES // len(setup.arms))
    scores = _draw(state, np.ascontiguousarray(contexts), weights, setup.seed, (draws, len(setup.arms)))
    net = scores - setup.costs
    winners = net == net.max(axis=1, keepdims=True)
    means = setup.encoding.sign * scores
    columns: dict[str, Any] = {"arm": [label(arm) for arm in setup.arms], "plays": plays}
    columns |= _interval(means, "mean", "low", "high")
    columns["chance_best"] = (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)
    if setup.problem.costs:
        columns["cost"] = setup.costs
    if reference is not None:
        columns |= _interval(means - means[:, [reference]], "difference", "difference_low", "difference_high")
    return pl.DataFrame(columns)


def typical_contexts(setup: Setup, recent: Sequence[Sequence[float]]) -> tuple[Floats, Floats]:
    """A few contexts, and their weights, that stand for those of recent decisions and of logs of this population."""
    width = len(setup.encoding.context_sizes)
    contexts, counts = [np.reshape(recent, (len(recent), width))], [np.ones(len(recent))]
    for log in setup.logs if width else ():
        if not setup.problem.diagram.ancestors(setup.problem.context) & set(log.shifted):
            for chunk in islice(log.chunks(setup.encoding), 1):
                contexts, counts = [*contexts, chunk.contexts], [*counts, chunk.counts]
    rows, weights = np.concatenate(contexts), np.concatenate(counts)
    if not rows.size:
        return np.full((1, width), np.nan), np.ones(1)
    _, first, same = np.unique(
        np.nan_to_num(rows, nan=np.inf), axis=0, return_index=True, return_inverse=True
    )
    weights = np.bincount(same, weights) / weights.sum()
    if len(first) <= _CONTEXTS:
        return rows[first], weights
    picked, times = np.unique(
        np.searchsorted(weights.cumsum(), (np.arange(_CONTEXTS) + 0.5) / _CONTEXTS), return_counts=True
    )
    return rows[first[picked]], times / _CONTEXTS


def _draw(state: Any, contexts: Floats, weights: Floats, seed: int, shape: tuple[int, int]) -> Floats:
    """Every context gets the same random numbers, so that what they share is not averaged away."""
    rngs, scores = tuple(generator(seed, 4) for _ in range(_CONTEXTS)), np.zeros(shape)
    function = _advance_and_fill if hasattr(state, "advance") else _fill
    fill = driver(function, state, allocates=True) if is_compiled(state) else function
    fill(state, generator(seed, 1), rngs, contexts, weights, scores)
    return scores


def _advance_and_fill(
    state: Any, chain: Generator, rngs: Sequence[Generator], contexts: Floats, weights: Floats, scores: Floats
) -> None:
    for draw in range(len(scores)):
        state.advance(chain)
        _fill(state, chain, rngs, contexts, weights, scores[draw : draw + 1])


@compiled
def _fill(
    state: Any, chain: Generator, rngs: Sequence[Generator], contexts: Floats, weights: Floats, scores: Floats
) -> None:
    for index in range(len(weights)):
        for draw in range(len(scores)):
            means = state.sample_means(rngs[index], contexts[index])
            for arm in range(min(len(means), scores.shape[1])):
                scores[draw, arm] += weights[index] * means[arm]


def _interval(draws: Floats, *names: str) -> dict[str, Floats]:
    return dict(zip(names, [draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)], strict=True))


def _position(setup: Setup, baseline: Mapping[str, Any]) -> int:
    arm = setup.problem.arm(baseline)
    if arm not in setup.arms:
        raise ProblemError(
            f'The baseline {label(arm)} is not among the arms. arms="all" holds every feasible one.'
        )
    return setup.arms.index(arm)
