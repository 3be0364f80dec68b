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
    since: int,
    ranked: bool,
    bounded: bool,
) -> pl.DataFrame:
    """Means are before costs, which count in `chance_best`. Only a `ranked` table has those two columns.

    `leads` has each group's `differences`, if there is a baseline. `since` is the first decision after a change, or 0.
    """
    parts, counted = [], {"plays": results.actions.arms != NOT_OFFERED}
    if question.all_counts:
        alike = counted["plays"] & labelled_alike(setup, question.context, results.contexts)
        counted |= {
            "plays_in_context": alike,
            "plays_since_change": alike & (results.order >= since),
        }
    for (group, centres, draws, *_, caveats), lead in zip(found, leads, strict=True):
        held = group.holds(results.contexts)
        columns: dict[str, Any] = {
            name: np.bincount(results.actions.arms[held & own], minlength=len(setup.arms))
            for name, own in counted.items()
        }
        columns |= interval("mean", centres, draws, draws, bounded)
        if ranked:
            net = setup.net(draws)
            winners = net == net.max(axis=1, keepdims=True)
            columns["chance_best"] = (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)
            columns |= {"cost": setup.costs} if setup.problem.costs else {}
        columns |= lead
        columns["note"] = pl.Series([caveat or None for caveat in caveats], dtype=pl.String)
        parts.append((group.label, pl.DataFrame(columns)))
    table = labelled(setup.problem, setup.arms, question.by, parts)
    return table if table["note"].count() else table.drop("note")
