"""Before the first decision, hold a model that cannot mend itself against the logs' own plays of each arm."""

from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints, no_ints
from dobandit.data.plays import logged_plays
from dobandit.data.rows import MAX_BLOCK
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.policies.rules.guard import Guard
from dobandit.policies.rules.watch import MOST_DOUBT

_MOST_PER_ARM = 300  # More would make the fallback as slow to unlearn a log as the model.
_MOST_PLAYS = 20_000  # of all arms together, which bounds the audit's time
_MISFIT = 4.5  # standard errors


class _Plays(NamedTuple):
    arms: Ints
    contexts: Floats
    scores: Floats
    weights: Floats


def audit(setup: Setup, guard: Guard) -> None:
    """If the model cannot fit some arm's own rows, the fallback decides from the start, and counts those rows."""
    arms, contexts, scores, _ = _typical_plays(setup)
    if len(arms) < 2 or scores.std() <= 1e-9 * np.abs(scores).max():
        return
    rng = generator(setup.seed, Purpose.AUDIT)
    blocks = [
        setup.rows(arms[own], contexts[own], scores[own, None], np.ones(len(own)))
        for own in np.array_split(rng.permutation(len(arms)), -(-len(arms) // MAX_BLOCK))
    ]
    arms = np.concatenate([rows.actions.arms for rows in blocks])
    misses = np.concatenate(
        [rows.observations[:, -1] - guard.forecasts(rng, rows).modelled for rows in blocks]
    )
    plays = np.bincount(arms)
    variances = np.maximum(np.bincount(arms, misses**2) / np.maximum(plays, 1), scores.var())
    # The model's own error is taken to be as large as that of these rows.
    if (np.abs(np.bincount(arms, misses)) > _MISFIT * np.sqrt(2 * plays * variances)).any():
        guard.watch.log_odds[0] = -MOST_DOUBT
        for rows in blocks:
            guard.fallback.learn(rows)


def _typical_plays(setup: Setup) -> _Plays:
    """Each arm's plays in equal groups by score. A group's middle play stands for it, with the group's mean."""
    most = max(1, min(_MOST_PER_ARM, _MOST_PLAYS // len(setup.arms)))
    kept = _Plays(no_ints(), np.empty((0, len(setup.encoding.context_names))), np.empty(0), np.empty(0))
    for logged in logged_plays(setup, "matching"):
        plays = _Plays(logged.actions.arms, logged.contexts, logged.observations[:, -1], logged.weights)
        arms, contexts, scores, counts = map(np.concatenate, zip(kept, plays, strict=True))
        order, totals = np.lexsort((scores, arms)), np.bincount(arms, counts)
        taken = np.minimum(totals.round(), most).astype(np.int64)
        owners = np.repeat(np.arange(len(totals)), taken)
        weights = totals[owners] / taken[owners]
        ranks, ends, sums = (
            np.r_[0, part.cumsum()] for part in (counts[order], weights, (counts * scores)[order])
        )
        rows = order[np.searchsorted(ranks[1:], ends[1:] - weights / 2)]
        kept = _Plays(arms[rows], contexts[rows], np.diff(np.interp(ends, ranks, sums)) / weights, weights)
    return kept
