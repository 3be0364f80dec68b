"""A study's table of arms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from dobandit.analysis.means import Means
from dobandit.analysis.question import Question, labelled_alike
from dobandit.analysis.table import interval, labelled
from dobandit.arrays import Floats
from dobandit.data.rows import NOT_OFFERED, Rows
from dobandit.data.setup import Setup


def differences(found: Means, reference: int, bounded: bool) -> dict[str, Floats]:
    gaps = found.draws - found.draws[:, [reference]]
    return interval("difference", found.centres - found.centres[reference], gaps, gaps, bounded, reference)


def summarise(
    setup: Setup,
    question: Question,
    found: Iterable[Means],
    leads: Iterable[dict[str, Floats]],
    results: Rows,
    ranked: bool,
    bounded: bool,
) -> pl.DataFrame:
    """Means are before costs, which count in `chance_best`. Only a `ranked` table has those two columns.

    `leads` has each group's `differences`, if there is a baseline.
    """
    parts, counted = (
        [],
        labelled_alike(setup, question.context if question.counts_within else None, results.contexts),
    )
    for (group, centres, draws, *_, caveats), lead in zip(found, leads, strict=True):
        arms = results.actions.arms[group.holds(results.contexts) & counted]
        columns: dict[str, Any] = {"plays": np.bincount(arms[arms != NOT_OFFERED], minlength=len(setup.arms))}
        columns |= interval("mean", centres, draws, draws, bounded)
        if ranked:
            net = setup.encoding.sign * draws - setup.costs
            winners = net == net.max(axis=1, keepdims=True)
            columns["chance_best"] = (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)
            columns |= {"cost": setup.costs} if setup.problem.costs else {}
        columns |= lead
        columns["note"] = pl.Series([caveat or None for caveat in caveats], dtype=pl.String)
        parts.append((group.label, pl.DataFrame(columns)))
    table = labelled(setup.problem, setup.arms, question.by, parts)
    return table if table["note"].count() else table.drop("note")
