"""A study's table of arms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis.means import Means
from dobandit.analysis.question import Question
from dobandit.analysis.table import interval, labelled
from dobandit.data.rows import NOT_OFFERED, Rows
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError
from dobandit.problems.problem import Arm, label


def baseline_of(setup: Setup, baseline: Arm | None) -> int | None:
    if baseline is not None and setup.position(baseline) == NOT_OFFERED:
        raise ProblemError(
            f'The baseline {label(baseline)} is not among the arms. arms="all" holds every feasible one.'
        )
    return None if baseline is None else setup.position(baseline)


def summarise(
    setup: Setup, question: Question, found: Iterable[Means], results: Rows, ranked: bool, bounded: bool
) -> pl.DataFrame:
    """Means are before costs, which count in `chance_best`. Only a `ranked` table has those two columns."""
    reference = baseline_of(setup, question.baseline)
    parts = []
    for group, centres, draws, *_, caveats in found:
        arms = results.actions.arms[group.holds(results.contexts)]
        columns: dict[str, Any] = {"plays": np.bincount(arms[arms != NOT_OFFERED], minlength=len(setup.arms))}
        columns |= interval("mean", centres, draws, draws, bounded)
        if ranked:
            net = setup.encoding.sign * draws - setup.costs
            winners = net == net.max(axis=1, keepdims=True)
            columns["chance_best"] = (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)
            columns |= {"cost": setup.costs} if setup.problem.costs else {}
        if reference is not None:
            gaps = draws - draws[:, [reference]]
            columns |= interval("difference", centres - centres[reference], gaps, gaps, bounded, reference)
        columns["note"] = pl.Series([caveat or None for caveat in caveats], dtype=pl.String)
        parts.append((group.label, pl.DataFrame(columns)))
    table = labelled(setup.problem, setup.arms, question.by, parts)
    return table if table["note"].count() else table.drop("note")
