"""What a rule would have earned, from logs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis.adjustment.adjusted import Adjusted, adjusted
from dobandit.analysis.adjustment.scores import Scores
from dobandit.analysis.analysis import Analysis
from dobandit.analysis.contradictions import sentences
from dobandit.analysis.estimate import check_problem, including, tables
from dobandit.analysis.identified import identified
from dobandit.analysis.means import MODELLED, MORE_DRAWS, SCORED, Means, finished
from dobandit.analysis.question import Question
from dobandit.analysis.rules import OVERSTATED, Choices, Rule
from dobandit.analysis.table import interval, reward_limits
from dobandit.data.logs.log import Log, read_logs
from dobandit.data.setup import Setup
from dobandit.errors import DataError, TooLarge, whole_number
from dobandit.problems.problem import Problem

_MOST_SETTINGS = 256  # of numbers. The model is asked about each in every case.
_COLUMNS = "mean", "low", "high"
_DIFFERENCES = "difference", "difference_low", "difference_high"


def evaluate(
    problem: Problem, logs: Log | Iterable[Log], rule: Rule, baseline: Rule | None = None, *, seed: int = 0
) -> pl.DataFrame:
    """Estimate the mean reward, before costs, that following a rule would have given in the logs' cases.

    Parameters
    ----------
    problem, logs
        As for `estimate`.
    rule
        An arm, a function from a context (a dict) to an arm, or an `Agent`, which stands for its recommendations.
    baseline
        Another rule to compare with.
    seed
        It fixes the random draws behind the intervals.

    Returns
    -------
    A Polars frame of one row: the `mean`, its 95% interval from `low` to `high`, and a `note` on how it was found
    and what it rests on. With a baseline it also has `difference`, `difference_low` and `difference_high`. If the
    logs cannot settle a value, it is null, and the interval holds all that it could be.

    Examples
    --------
    >>> import dobandit as db
    >>> problem = db.Problem("{offer member} -> sale", "sale", context=["member"])
    >>> rows = {"member": [0, 0, 1, 1] * 50, "offer": [0, 1, 0, 1] * 50, "sale": [1, 0, 0, 1] * 50}
    >>> def members_only(context):
    ...     return {"offer": context["member"]}
    >>> round(db.evaluate(problem, db.Log(rows, do=["offer"]), members_only)["mean"][0], 2)
    1.0
    """
    check_problem(problem)
    setup = Setup(problem, [], read_logs(logs, problem), whole_number(seed, "seed"))
    if not any(map(len, setup.logs)):
        raise DataError("The logs have no rows to evaluate a rule on.")
    table, notes = _values(setup, [rule] if baseline is None else [rule, baseline])
    own, *other = (note or "" for note in table["note"])
    more = [
        f"The baseline: {rest}" for note in other if (rest := note.removeprefix(SCORED).strip()) not in own
    ]
    note = " ".join(filter(None, [own, *more, *dict.fromkeys(notes)])) or None
    columns = _COLUMNS if baseline is None else (*_COLUMNS, *_DIFFERENCES)
    return table.head(1).select(*columns, note=pl.lit(note, pl.String))


def _values(logged: Setup, rules: list[Rule]) -> tuple[pl.DataFrame, list[str]]:
    """A row for each rule, with its difference from the last; and the notes that concern them all."""
    choices = Choices(logged, rules)
    setup = including(logged, choices.arms)
    if setup.searched and len(setup.arms) > _MOST_SETTINGS:
        raise TooLarge(
            f"The rules ask for {len(setup.arms):,} settings, and the limit is {_MOST_SETTINGS}. Round them."
        )
    # A single arm gets the answer of `estimate`, unless there are propensities to rest on.
    by_design = choices.constant is None or any("propensity" in log.table for log in setup.logs)
    analysis = Analysis(setup, by_design=by_design)
    if choices.constant is not None:
        asked = Question(baseline=choices.arms[choices.constant[1]] if len(rules) > 1 else None)
        table = next(tables(analysis, asked))[1][choices.constant]
    elif (lack := _lack(analysis)) is None:
        table = _of_rules(analysis, choices, len(rules))
    elif len(rules) > 1:
        return _apart(logged, rules)
    else:
        table = pl.DataFrame(
            [(None, *reward_limits(setup.problem), lack)],
            dict.fromkeys(_COLUMNS, pl.Float64) | {"note": pl.String},
            orient="row",
        )
    return table, [*choices.notes, *sentences(setup.problem, analysis.setup.logs, analysis.mends)]


def _lack(analysis: Analysis) -> str | None:
    """Why some arm's mean within a context cannot be identified, if one cannot."""
    return next(
        (own.lack for own in identified(analysis, analysis.problem.context) if own.formula is None), None
    )


def _apart(setup: Setup, rules: list[Rule]) -> tuple[pl.DataFrame, list[str]]:
    """A rule that the logs cannot settle must not cost the other its value. Their difference then has only bounds."""
    each = [_values(setup, [rule]) for rule in rules]
    table = pl.concat(own.select(*_COLUMNS, "note") for own, _ in each).with_columns(
        difference=pl.lit(None, pl.Float64),
        difference_low=pl.col("low") - pl.last("high"),
        difference_high=pl.col("high") - pl.last("low"),
    )
    return table, [note for _, notes in each for note in notes]


def _of_rules(analysis: Analysis, choices: Choices, rules: int) -> pl.DataFrame:
    problem, (group,) = analysis.problem, analysis.groups(Question())
    scores = {names: analysis.scores(names) for names in analysis.setup.by_set}
    parts = [_adjusted(own, analysis.setup.by_set[names], choices) for names, own in scores.items() if own]
    if all(own and own.plan.adjusts for own in scores.values()):
        method, centres, draws = SCORED, sum(own.centres for own in parts), sum(own.draws for own in parts)
    else:
        draws = analysis.regressed(by_context=False).draws(
            group.population, MORE_DRAWS, 1, lambda units: choices.picks(units[:, : len(problem.context)], 0)
        )
        method, centres = MODELLED, draws.mean(axis=0)
        choices.notes[:] = [OVERSTATED] if choices.notes else []
    caveats = [" ".join(own.notes[column] for own in parts if own.notes[column]) for column in range(rules)]
    found = Means(group, np.asarray(centres), np.asarray(draws), [], [method] * rules, caveats)
    _, centres, draws, *_, caveats = finished(
        analysis, found, np.sum([own.allowances for own in parts], axis=0)
    )
    columns: dict[str, Any] = interval("mean", centres, draws, draws, not analysis.is_constant)
    gaps = draws - draws[:, -1:]
    columns |= interval("difference", centres - centres[-1], gaps, gaps, not analysis.is_constant)
    return pl.DataFrame(columns | {"note": [f"{method} {caveat}".strip() for caveat in caveats]})


def _adjusted(scores: Scores, places: list[int], choices: Choices) -> Adjusted:
    """Each rule's part from the cases in which it picks one of these arms."""
    own = np.full(len(choices.arms), -1)
    own[places] = np.arange(len(places))
    everyone = [lambda contexts: np.ones(len(contexts), dtype=bool)]
    return adjusted(
        scores, everyone, MORE_DRAWS, lambda units: own[choices.picks(units.contexts.T, units.folds)]
    )[0]
