"""Before the first decision, hold a guarded model against the logs' own plays of each arm."""

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import driver
from dobandit.compiler.kernels import kernel
from dobandit.policies.guard import Guarded, fall_back
from dobandit.policies.policy import Setup
from dobandit.policies.warm import Plays, logged_plays

_MOST_PER_ARM = 300  # More would make the fallback as slow to unlearn a log as the model.
_MOST_PLAYS = 20_000
_MISFIT = 4.5  # standard errors


def audit(setup: Setup, state: Guarded, rng: Generator) -> None:
    """If the model cannot fit some arm's own rows, the fallback decides from the start, and counts those rows."""
    arms, contexts, scores, _ = _typical_plays(setup)
    if len(arms) < 2 or scores.std() <= 1e-9 * np.abs(scores).max():
        return
    expected = np.empty(len(arms))
    driver(_expect_ours, state, allocates=True)(state, rng, arms, contexts, expected)
    plays, errors = np.bincount(arms), np.bincount(arms, scores - expected)
    own = np.bincount(arms, (scores - expected) ** 2) / np.maximum(plays, 1)
    # The model's own error is taken to be as large as that of these rows.
    if (np.abs(errors) > _MISFIT * np.sqrt(2 * plays * np.maximum(own, scores.var()))).any():
        fall_back(state)
        for row in rng.permutation(len(arms)):
            state.fallback.update(arms[row], contexts[row], scores[row : row + 1])


def _typical_plays(setup: Setup) -> Plays:
    """Each arm's plays in equal groups by score. A group's middle play stands for it, with the group's mean."""
    most = max(1, min(_MOST_PER_ARM, _MOST_PLAYS // len(setup.arms)))
    kept = Plays(
        np.empty(0, np.int64), np.empty((0, len(setup.encoding.context_names))), np.empty(0), np.empty(0)
    )
    for plays in logged_plays(setup, "matching"):
        arms, contexts, scores, counts = map(np.concatenate, zip(kept, plays, strict=True))
        order, totals = np.lexsort((scores, arms)), np.bincount(arms, counts)
        taken = np.minimum(totals.round(), most).astype(np.int64)
        owners = np.repeat(np.arange(len(totals)), taken)
        weights = totals[owners] / taken[owners]
        ranks, ends, sums = (
            np.r_[0, part.cumsum()] for part in (counts[order], weights, (counts * scores)[order])
        )
        rows = order[np.searchsorted(ranks[1:], ends[1:] - weights / 2)]
        kept = Plays(arms[rows], contexts[rows], np.diff(np.interp(ends, ranks, sums)) / weights, weights)
    return kept


def _expect_ours(state: Guarded, rng: Generator, arms: Ints, contexts: Floats, out: Floats) -> None:
    _expect(state, rng, arms, contexts, out)


@kernel
def _expect(state: Guarded, rng: Generator, arms: Ints, contexts: Floats, out: Floats) -> None:
    state.run_owed_sweeps(rng)
    for row in range(len(arms)):
        out[row] = state.model.expect(arms[row], contexts[row])
