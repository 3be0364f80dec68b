"""What a model believes about each arm, from draws of their means."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from dobandit.arrays import Floats
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.errors import ProblemError
from dobandit.models.model import Model
from dobandit.problems.problem import label

DRAWS = 4_000
RECENT = 2_000
"""The decisions whose contexts a summary over all contexts looks at."""

_CONTEXTS = 16
_FEWEST_DRAWS = 500  # Fewer would leave the ends of a 95% interval to a dozen draws or less.
_REFRESHES = 50  # The draws come in so many parts, and a sampler moves on between them.
_VALUES = 5_000_000  # With very many arms, fewer draws keep memory bounded.


def summarise(
    setup: Setup,
    model: Model,
    plays: Sequence[int],
    contexts: Floats,
    weights: Floats,
    baseline: Mapping[str, Any] | None,
) -> pl.DataFrame:
    """Means are in the reward's units and before costs. Costs count in `chance_best`. It moves the model on."""
    reference = None if baseline is None else _position(setup, baseline)
    scores = _draw(setup, model, np.ascontiguousarray(contexts), weights)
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


def _draw(setup: Setup, model: Model, contexts: Floats, weights: Floats) -> Floats:
    """[draw, arm], averaged over the contexts."""
    draws = min(max(DRAWS // len(weights), _FEWEST_DRAWS), _VALUES // len(setup.arms))
    rng, parts = generator(setup.seed, Purpose.SUMMARY), []
    for _ in range(_REFRESHES):
        model.refresh(rng)
        parts.append(
            np.tensordot(weights, model.draw(rng, setup.actions, contexts, -(-draws // _REFRESHES)), 1)
        )
    return np.concatenate(parts)


def _interval(draws: Floats, *names: str) -> dict[str, Floats]:
    return dict(zip(names, [draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)], strict=True))


def _position(setup: Setup, baseline: Mapping[str, Any]) -> int:
    arm = setup.problem.arm(baseline)
    if arm not in setup.arms:
        raise ProblemError(
            f'The baseline {label(arm)} is not among the arms. arms="all" holds every feasible one.'
        )
    return setup.arms.index(arm)
