"""What logs already say about each arm."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis.adjustment.adjusted import RESTS
from dobandit.analysis.analysis import Analysis
from dobandit.analysis.answers import Answers
from dobandit.analysis.bootstrap import REPLICATES
from dobandit.analysis.contradictions import sentences
from dobandit.analysis.identified import Identified, identified, lacking
from dobandit.analysis.means import MODELLED, Means, means
from dobandit.analysis.question import Question, measuring, question
from dobandit.analysis.table import interval, labelled
from dobandit.data.logs.log import Log, read_logs
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError, whole_number
from dobandit.problems.counting import playable_arms
from dobandit.problems.problem import Arm, Problem


def estimate(
    problem: Problem,
    logs: Log | Iterable[Log],
    *,
    arms: str | None = None,
    context: Mapping[str, Any] | None = None,
    baseline: Mapping[str, Any] | None = None,
    by: str | None = None,
    of: str | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Each arm's mean reward with a 95% interval and its formula, or bounds and what would settle it.

    Parameters
    ----------
    problem, logs
        As for an `Agent`.
    arms
        `"pomis"`, `"mis"` or `"all"`. By default, the smallest family that is known to hold the best arm.
    context, baseline, by, of
        As for `Agent.summary`, except that the baseline may be any arm.
    seed
        For the draws behind the intervals.

    Returns
    -------
    A row for each arm, with the same means and intervals as an agent's summary of these rows.

    Examples
    --------
    >>> log = Log({"price": [0, 0, 1, 1], "sale": [1, 0, 0, 0]}, do=["price"])
    >>> estimate(Problem("price -> sale", "sale"), log)["mean"].to_list()
    [0.5, 0.0]
    """
    check_problem(problem)
    listed = playable_arms(problem, arms)
    asked = question(Setup(problem, listed), context, baseline, by)
    every = listed if asked.baseline is None or asked.baseline in listed else [*listed, asked.baseline]
    setup = measuring(Setup(allowing(problem, [asked.baseline or {}]), every), of)
    analysis = Analysis(replace(setup, logs=read_logs(logs, problem), seed=whole_number(seed, "seed")))
    parts = [(group, own.head(len(listed))) for group, own in tables(analysis, asked)]
    table = labelled(problem, listed, by, parts)
    found = sentences(problem, analysis.setup.logs, analysis.mends)
    return table.with_columns(contradicted=pl.lit(" ".join(found))) if found else table


def check_problem(problem: Problem) -> None:
    if not isinstance(problem, Problem):
        raise ProblemError(f"An estimate needs a db.Problem, not {type(problem).__name__}.")
    if problem.has_proxy:
        raise ProblemError(
            "A proxy problem's means depend on the present population. Use an agent's summary."
        )


def allowing(problem: Problem, arms: Sequence[Arm]) -> Problem:
    """A baseline or a rule may set what no arm on offer can."""
    if all(level in problem.settable.get(name, ()) for arm in arms for name, level in arm.items()):
        return problem
    return problem.replace(
        manipulable=set(problem.manipulable).union(*arms), settable={}, levels=dict(problem.levels)
    )


def tables(analysis: Analysis, asked: Question) -> Iterator[tuple[Any, pl.DataFrame]]:
    """Each group's label, and a row for each arm."""
    verdicts = identified(analysis, [*analysis.given(asked, analysis.groups(asked)[0])])
    for found in means(analysis, asked, [verdict.lack is None for verdict in verdicts]):
        yield found.group.label, _table(analysis, asked, found, verdicts)


def _table(analysis: Analysis, asked: Question, found: Means, verdicts: list[Identified]) -> pl.DataFrame:
    arms, given = analysis.setup.arms, analysis.given(asked, found.group)
    centres, lower, upper, words = found.centres, found.draws.copy(), found.draws.copy(), []
    replicates = 1 + np.arange(len(lower)) % (REPLICATES - 1)  # A model may have given more draws.
    has_formulas = analysis.has_formulas and not np.isnan([*given.values()]).any()
    for names, places in groupby(range(len(arms)), key=lambda place: tuple(arms[place])):
        answers = Answers(analysis.bootstrap, names, given)
        for place in places:
            method, caveat, (formula, lack) = found.methods[place], found.caveats[place], verdicts[place]
            if method == MODELLED and (lack or has_formulas):
                centres[place] = np.nan
                lower[:, place], upper[:, place] = answers.bounds(arms[place])[:, replicates]
                method, caveat = lack or lacking(arms[place]), caveat.removesuffix(RESTS)
            words.append((found.formulas[place] or formula, f"{method} {caveat}".strip() or None))
    bounded = not analysis.is_constant
    columns = interval("mean", centres, lower, upper, bounded) | {"identified": ~np.isnan(centres)}
    columns |= {
        name: pl.Series(own, dtype=pl.String)
        for name, own in zip(("formula", "note"), zip(*words, strict=True), strict=True)
    }
    if asked.baseline is not None:
        base = arms.index(asked.baseline)
        gaps = centres - centres[base], lower - upper[:, [base]], upper - lower[:, [base]]
        columns |= interval("difference", *gaps, bounded, base)
    return pl.DataFrame(columns, nan_to_null=True)
