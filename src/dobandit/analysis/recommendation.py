"""What `Agent.recommend` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dobandit.analysis.means import Means
from dobandit.analysis.study import THIS_STUDY
from dobandit.analysis.table import interval
from dobandit.analysis.verdict import Verdict
from dobandit.arrays import Floats
from dobandit.data.setup import Setup
from dobandit.problems.problem import Arm, label


@dataclass(frozen=True)
class Recommendation:
    """The arm to ship. As text it is one sentence.

    Attributes
    ----------
    action
        The best arm after costs, as far as the rows show.
    mean, low, high
        Its expected reward before costs, with a 95% interval.
    settled
        Whether, at 95% and however often one looks, no other arm beats it by more than the tolerance.
    rests_on_diagram
        Whether a model settled that, rather than the study's randomisation alone.
    rounds_left
        Until then, about how many more decisions `goal="best"` would need, if that can be told.
    difference, difference_low, difference_high
        With a baseline: its mean less that arm's.
    drift
        What has moved during the study, if anything has.
    """

    action: Arm
    mean: float
    low: float
    high: float
    settled: bool
    rests_on_diagram: bool
    rounds_left: int | None
    drift: str | None
    sentence: str
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None

    def __str__(self) -> str:
        return self.sentence


def recommendation(
    setup: Setup,
    found: Means,
    verdict: Verdict,
    baseline: Arm | None,
    leads: dict[str, Floats],
    tolerance: float,
    bounded: bool,
    drift: str | None,
    doubts: Sequence[str],
) -> Recommendation:
    """`leads` are the differences from the baseline, and `doubts` more clauses for the sentence."""
    arm, columns = verdict.arm, interval("mean", found.centres, found.draws, found.draws, bounded) | leads
    numbers = {name: float(column[arm]) for name, column in columns.items()}
    left = None if verdict.rounds_left is None else int(float(f"{max(verdict.rounds_left, 10):.2g}"))
    name, mean, difference = label(setup.arms[arm]), [*numbers.values()][:3], [*numbers.values()][3:]
    if not verdict.settled:
        claim = f"Not settled: {name} leads"
    elif tolerance:
        claim = f"Settled: no arm beats {name} by more than {tolerance:g}"
    else:
        claim = f"Settled: {name} is best"
    claim += (
        " after costs" * bool(setup.costs.any()) + f", with a mean {setup.problem.reward} of {_figure(mean)}"
    )
    if baseline is not None and baseline != setup.arms[arm]:
        claim += f", a difference of {_figure(difference)} from {label(baseline)}"
    clauses = [claim]
    if verdict.by_model:
        logs = " and the logs" * any(len(log) and log.name != THIS_STUDY for log in setup.logs)
        clauses.append(f"this rests on the diagram{logs}, not on randomisation alone")
    if left is not None:
        clauses.append(
            f"a verdict should take about {left:,} more decisions"
            + ' with goal="best"' * (setup.goal != "best")
        )
    if drift:
        clauses.append(f"there is drift: {drift}")
    is_blank = not any(map(len, setup.logs))
    return Recommendation(
        action=dict(setup.arms[arm]),
        settled=verdict.settled,
        rests_on_diagram=verdict.by_model,
        rounds_left=left,
        drift=drift,
        sentence="Not settled: there are no results yet."
        if is_blank
        else "; ".join([*clauses, *doubts]) + ".",
        **numbers,
    )


def _figure(values: Sequence[float]) -> str:
    """A value and its interval, to the second digit of the interval's width."""
    centre, low, high = values
    if not 0 < high - low < np.inf:
        return f"{centre:.3g}"
    places = max(1 - int(np.floor(np.log10(high - low))), 0)
    return f"{centre:z,.{places}f} ({low:z,.{places}f} to {high:z,.{places}f})"
