"""What a study's results say against the assumptions that it started from."""

from collections.abc import Sequence

import polars as pl

from dobandit.analysis.contradictions import contradictions
from dobandit.arrays import Floats
from dobandit.data.logs.counts import Counts
from dobandit.data.setup import Setup
from dobandit.policies.rules.rule import Belief
from dobandit.problems.problem import Arm

_RECENT = 20_000  # Reading more results would make a long study's status slow.


def rows_wanted(setup: Setup) -> int:
    """How many of the latest results test the diagram. That of a proxy problem is our own, and claims nothing."""
    return 0 if setup.problem.has_proxy else _RECENT


def contradicted(setup: Setup, belief: Belief, actions: Sequence[Arm], observations: Floats) -> list[str]:
    """Sentences for a person to read; none if nothing speaks against the assumptions."""
    if not rows_wanted(setup):
        return list(belief.doubts)
    return [
        *contradictions(setup.problem, [*setup.logs, _as_log(setup, actions, observations)]),
        *belief.doubts,
    ]


def _as_log(setup: Setup, actions: Sequence[Arm], observations: Floats) -> Counts:
    sets: dict[tuple[str, ...], int] = {}
    which = [sets.setdefault(tuple(action), len(sets)) for action in actions]
    columns = {str(slot): values for slot, values in enumerate(observations[:, :-1].T)}
    table = pl.DataFrame(columns, nan_to_null=True).with_columns(set=pl.Series(which, dtype=pl.UInt32))
    table = table.group_by(pl.all(), maintain_order=True).len("count")
    return Counts("this study", table, tuple(sets), chosen_on=setup.problem.context)
