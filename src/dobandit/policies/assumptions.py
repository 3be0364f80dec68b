"""What a policy's results say against the assumptions that it started from."""

from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis.contradictions import contradictions
from dobandit.arrays import Floats, Ints
from dobandit.data.logs.counts import Counts
from dobandit.policies.guard import has_fallen_back
from dobandit.policies.policy import Setup
from dobandit.policies.transfer_view import transfer_doubts

RECENT = 20_000
"""How many of the latest results are looked at."""


def contradicted(setup: Setup, state: Any, arms: Ints, observations: Floats) -> list[str]:
    """Sentences for a person to read; none if nothing speaks against the assumptions."""
    if setup.problem.has_proxy:
        return transfer_doubts(state)
    found = contradictions(setup.problem, [*setup.logs, _as_log(setup, arms, observations)])
    if has_fallen_back(state):
        found.append("The model predicts rewards worse than each arm's own results do, so those now decide.")
    return found


def _as_log(setup: Setup, arms: Ints, observations: Floats) -> Counts:
    sets = {
        names: index
        for index, names in enumerate(dict.fromkeys(tuple(setup.arms[arm]) for arm in np.unique(arms)))
    }
    columns = {str(slot): values for slot, values in enumerate(observations[:, :-1].T)}
    which = [sets[tuple(setup.arms[arm])] for arm in arms.tolist()]
    table = pl.DataFrame(columns, nan_to_null=True).with_columns(set=pl.Series(which, dtype=pl.UInt32))
    table = table.group_by(pl.all(), maintain_order=True).len("count")
    return Counts("this study", table, tuple(sets), chosen_on=setup.problem.context)
