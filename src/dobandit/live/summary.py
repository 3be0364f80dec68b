"""What a policy believes about each arm, from draws of their means."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from dobandit.compiler.drivers import driver
from dobandit.compiler.kernels import is_compiled
from dobandit.errors import ProblemError
from dobandit.identification.factors import Floats
from dobandit.policies.policy import Setup, State, generator
from dobandit.problems.problem import label

DRAWS = 4_000
CONTEXTS = 32
"""A summary over all contexts averages this many, those of the latest decisions."""

_VALUES = 20_000_000  # With very many arms, fewer draws keep memory bounded.


def snapshot(state: State) -> State:
    """A state that a summary may work on while the agent goes on."""
    if not hasattr(state, "sample_means"):
        raise ProblemError("This policy's state has no method sample_means, which a summary needs.")
    return deepcopy(state) if hasattr(state, "advance") or is_compiled(state) else state


def summarise(
    setup: Setup, state: Any, plays: Sequence[int], contexts: Floats, baseline: Mapping[str, Any] | None
) -> pl.DataFrame:
    """Means are in the reward's units and before costs. Costs count in `chance_best`."""
    reference = None if baseline is None else _position(setup, baseline)
    draws = DRAWS if len(contexts) == 1 else DRAWS // 8
    scores = _draw(
        state,
        contexts,
        generator(setup.seed, 1),
        np.zeros((min(draws, _VALUES // len(setup.arms)), len(setup.arms))),
    )
    net = scores - setup.costs
    winners = net == net.max(axis=1, keepdims=True)
    means = setup.rows.sign * scores
    columns: dict[str, Any] = {"arm": [label(arm) for arm in setup.arms], "plays": plays}
    columns |= _interval(means, "mean", "low", "high")
    columns["chance_best"] = (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)
    if setup.problem.costs:
        columns["cost"] = setup.costs
    if reference is not None:
        columns |= _interval(means - means[:, [reference]], "difference", "difference_low", "difference_high")
    return pl.DataFrame(columns)


def _draw(state: Any, contexts: Floats, rng: Generator, scores: Floats) -> Floats:
    """Every context gets the same random numbers, so that what they share is not averaged away."""
    start = rng.bit_generator.state
    function = _advance_and_add if hasattr(state, "advance") else _add
    add = driver(function, state, allocates=True) if is_compiled(state) else function
    if len(contexts) == 1:
        add(state, rng, contexts, scores)
        return scores
    for batch in [contexts] if function is _advance_and_add else contexts[:, None]:
        rng.bit_generator.state = start
        add(state, rng, batch, scores)
    return scores / len(contexts)


def _advance_and_add(state: Any, rng: Generator, contexts: Floats, scores: Floats) -> None:
    for draw in range(len(scores)):
        state.advance(rng)
        for context in contexts:
            means = state.sample_means(rng, context)
            for arm in range(min(len(means), scores.shape[1])):
                scores[draw, arm] += means[arm]


def _add(state: Any, rng: Generator, contexts: Floats, scores: Floats) -> None:
    for draw in range(len(scores)):
        means = state.sample_means(rng, contexts[0])
        for arm in range(min(len(means), scores.shape[1])):
            scores[draw, arm] += means[arm]


def _interval(draws: Floats, *names: str) -> dict[str, Floats]:
    return dict(zip(names, [draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)], strict=True))


def _position(setup: Setup, baseline: Mapping[str, Any]) -> int:
    arm = setup.problem.arm(baseline)
    if arm not in setup.arms:
        raise ProblemError(
            f'The baseline {label(arm)} is not among the arms. arms="all" holds every feasible one.'
        )
    return setup.arms.index(arm)
