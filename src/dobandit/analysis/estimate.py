"""What logs already say about each arm."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis.adjustment.adjusted import RESTS
from dobandit.analysis.analysis import Analysis
from dobandit.analysis.bootstrap import REPLICATES
from dobandit.analysis.contradictions import sentences
from dobandit.analysis.identified import Identified, identified, lacking
from dobandit.analysis.leading import Leading, distinct_arms
from dobandit.analysis.means import MODELLED, Means, means
from dobandit.analysis.plug_in import PlugIn
from dobandit.analysis.question import Question, measuring, question
from dobandit.analysis.table import interval, labelled
from dobandit.arrays import Floats
from dobandit.data.logs.log import Log, read_logs
from dobandit.data.rows import NOT_OFFERED
from dobandit.data.setup import Setup
from dobandit.data.space import space
from dobandit.errors import ProblemError, whole_number
from dobandit.problems.counting import offered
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
    """Estimate each arm's mean reward from logs, or bound it where they cannot settle it.

    Parameters
    ----------
    problem
        The diagram, the reward and what may be set. It may not have a proxy.
    logs
        A `Log`, or several.
    arms
        The kind of arms to report on, as for `Problem.intervention_sets`.
    context, baseline, by, of
        As for `Agent.summary`, except that the baseline may be any arm.
    seed
        It fixes the random draws behind the intervals.

    Returns
    -------
    A Polars frame with a row for each `arm`: its `mean` before costs, a 95% interval from `low` to `high`, its
    `formula` and a `note`. If an arm is not `identified`, its mean is null, the interval holds all that it could
    be, and the note says what would settle it. Where the arms cannot be listed, the rows follow each lever from
    end to end, with the others at their best.

    Examples
    --------
    >>> import dobandit as db
    >>> log = db.Log({"price": [0, 0, 1, 1], "sale": [1, 0, 0, 0]}, do=["price"])
    >>> db.estimate(db.Problem("price -> sale", "sale"), log).select("arm", "mean").rows()
    [('do(price=0)', 0.5), ('do(price=1)', 0.0)]
    """
    check_problem(problem)
    offer = Setup(problem, (found := offered(problem, arms)).arms, searched=found.searched)
    asked, listed = question(offer, context, baseline, by), found.arms
    offer = replace(offer, logs=read_logs(logs, problem), seed=whole_number(seed, "seed"))
    extra = [] if asked.baseline is None else [asked.baseline]
    if offer.searched:
        analysis, listed = _along_curves(offer, asked.context, extra, of)
    else:
        analysis = Analysis(measuring(including(offer, extra), of))
    parts = [(group, own.head(len(listed))) for group, own in tables(analysis, asked)]
    table = labelled(problem, listed, by, parts)
    doubts = sentences(problem, analysis.setup.logs, analysis.mends)
    return table.with_columns(contradicted=pl.lit(" ".join(doubts))) if doubts else table


def _along_curves(
    offer: Setup, context: Floats | None, extra: list[Arm], of: str | None
) -> tuple[Analysis, list[Arm]]:
    """Each lever from end to end, with the others at their best. The analysis has the `extra` arms too."""
    analysis = Analysis(setup := including(offer, extra))
    (group,) = analysis.groups(Question(context))
    curves = Leading(analysis, space(setup.problem, offer.searched)).curves(group.population)
    observing: list[Arm] = [{}] if () in offer.searched else []
    listed = distinct_arms([*observing, *(arm for arms in curves.values() for arm in arms)])
    if (measured := measuring(setup, of)) is not setup:
        analysis = Analysis(measured)
    return analysis.listing(distinct_arms([*listed, *extra])), listed


def check_problem(problem: Problem) -> None:
    if not isinstance(problem, Problem):
        raise ProblemError(f"An estimate needs a db.Problem, not {type(problem).__name__}.")
    if problem.has_proxy:
        raise ProblemError(
            "A proxy problem's means depend on the present population. Use an agent's summary."
        )


def including(setup: Setup, arms: Sequence[Arm]) -> Setup:
    """With these arms too. A baseline or a rule may set what no arm on offer can."""
    problem = setup.problem
    settable = {name: problem.settable[name] for name in problem.numeric_levers}
    if not all(
        name in settable or level in problem.listed.get(name, ())
        for arm in arms
        for name, level in arm.items()
    ):
        levers = set(problem.manipulable).union(*arms)
        problem = problem.replace(manipulable=levers, settable=settable, levels=dict(problem.levels))
    every = [*setup.arms, *(arm for arm in arms if setup.position(arm) == NOT_OFFERED)]
    is_modelled = setup.searched or any(name in settable for arm in arms for name in arm)
    searched = tuple(dict.fromkeys([*setup.searched, *map(tuple, every)])) if is_modelled else ()
    return replace(setup, problem=problem, arms=every, searched=searched, _plans={})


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
        plug_in = PlugIn(analysis.bootstrap, names, given)
        for place in places:
            method, caveat, (formula, lack) = found.methods[place], found.caveats[place], verdicts[place]
            if method == MODELLED and (lack or has_formulas):
                centres[place] = np.nan
                lower[:, place], upper[:, place] = plug_in.bounds(arms[place])[:, replicates]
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
