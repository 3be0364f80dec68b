"""What `Agent.recommend` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose

import numpy as np

from dobandit.analysis.means import Means
from dobandit.analysis.question import Question
from dobandit.analysis.study import THIS_STUDY
from dobandit.analysis.table import interval
from dobandit.analysis.verdict import Verdict
from dobandit.analysis.wording import Quantity, doing, where
from dobandit.arrays import Floats
from dobandit.data.setup import Setup
from dobandit.problems.problem import Arm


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
        Until it is settled, about how many more decisions `goal="best"` would need, if that can be told.
    difference, difference_low, difference_high
        With a baseline: its mean less that arm's.
    drift
        What has moved during the study, if anything has.
    sentence
        What to do, how much better that is, and whether it is settled.
    compared_with
        The arm that the sentence compares with. Without a baseline, that is changing nothing if it is on offer, and
        otherwise the first other arm.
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
    compared_with: Arm | None
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None

    def __str__(self) -> str:
        return self.sentence


def usual_baseline(setup: Setup, leader: int) -> Arm | None:
    """Of searched arms, none but changing nothing was put there by the user."""
    others = [arm for place, arm in enumerate(setup.arms) if place != leader]
    return {} if {} in others else None if setup.searched else next(iter(others), None)


def recommendation(
    setup: Setup,
    found: Means,
    verdict: Verdict,
    question: Question,
    compared: tuple[Arm | None, dict[str, Floats]],
    tolerance: float,
    bounded: bool,
    drift: str | None,
    doubts: Sequence[str],
) -> Recommendation:
    """`compared` is an arm and the differences from it, and `doubts` are more clauses for the sentence."""
    action, (baseline, leads), quantity = setup.arms[verdict.arm], compared, Quantity.of(setup.problem)
    mean, lead = (
        {name: float(column[verdict.arm]) for name, column in columns.items()}
        for columns in (interval("mean", found.centres, found.draws, found.draws, bounded), leads)
    )
    left = None if verdict.rounds_left is None else int(float(f"{max(verdict.rounds_left, 10):.2g}"))
    claim = "Settled: " if verdict.settled else "Not settled: "
    if question.context is not None:
        claim += where(setup.encoding.context_values(question.context.tolist())) + ", "
    claim += "it is best" if verdict.settled else "it looks best so far"
    outcome = f"the {quantity.name} is then {_bracketed(*quantity.level([*mean.values()]))}"
    if setup.costs.any():
        claim, outcome = f"{claim} after costs", f"{outcome} before costs"
    if verdict.settled and tolerance:
        claim += f", to within {quantity.amount(tolerance)},"
    if baseline == action:
        outcome += ", and that is the baseline"
    elif baseline is not None:
        gap, low, high = lead.values()
        size = _bracketed(*quantity.gap((gap, low, high) if gap >= 0 else (-gap, -high, -low)))
        outcome += f", which is {size} {'higher' if gap >= 0 else 'lower'} than if you {doing(baseline)}"
        cost, other = map(setup.problem.cost, (action, baseline))
        if not isclose(cost, other):
            outcome += (
                f", and costs {quantity.amount(abs(cost - other))} {'more' if cost > other else 'less'}"
            )
    clauses = [f"{claim} to {doing(action)}", outcome]
    rival = None if verdict.settled else _closest_rival(setup, found, verdict.arm)
    if rival is not None and rival != baseline:
        clauses.append(f"the closest rival is to {doing(rival)}")
    if verdict.by_model:
        logs = " and the logs" if any(len(log) and log.name != THIS_STUDY for log in setup.logs) else ""
        clauses.append(f"this rests on the diagram{logs}, not on randomisation alone")
    if left is not None:
        how = "" if setup.goal == "best" else ' with goal="best"'
        clauses.append(f"a verdict should take about {left:,} more decisions{how}")
    if drift:
        clauses.append(f"there is drift: {drift}")
    sentence = "; ".join([*clauses, *doubts]) + "."
    if not any(map(len, setup.logs)):
        sentence = "Not settled: there are no results yet."
    elif not (bounded or verdict.settled):
        sentence = f"Not settled: {setup.problem.reward} has been {mean['mean']:g} in every result so far."
    return Recommendation(
        action=dict(action),
        settled=verdict.settled,
        rests_on_diagram=verdict.by_model,
        rounds_left=left,
        drift=drift,
        sentence=sentence,
        compared_with=None if baseline is None else dict(baseline),
        **mean,
        **({} if question.baseline is None else lead),
    )


def _closest_rival(setup: Setup, found: Means, leader: int) -> Arm | None:
    """The other arm that is likeliest to be best. In a range, that would be the next setting along."""
    best = setup.net(found.draws).argmax(axis=1)
    wins = np.bincount(best[best != leader])
    return setup.arms[int(wins.argmax())] if wins.any() and not setup.searched else None


def _bracketed(centre: str, ends: str) -> str:
    return f"{centre} ({ends})" if ends else centre
