"""Remove what bins leave of a numeric confounder: subclassification with regression (Imbens and Rubin 2015)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from dobandit.arrays import Floats
from dobandit.data.logs.counts import Counts
from dobandit.problems.problem import Problem


def levelled(
    problem: Problem,
    logs: Sequence[Counts],
    edges: Mapping[str, Floats],
    arm: Sequence[str],
    others: Sequence[str],
) -> tuple[Problem, list[Counts]]:
    """The logs with each reward moved, along a line fitted in its bins, to where it would be at their centres.

    The variables of `edges` and `others` must not be effects of `arm`; each level of `arm` has its own lines.
    """
    slots = {name: str(position) for name, position in problem.diagram.graph.position.items()}
    names = [problem.reward, *edges, *arm, *others]
    table = pl.DataFrame(
        {slots[n]: np.concatenate([log.column(int(slots[n])) for log in logs]) for n in names}
    )
    counts = np.concatenate([log.table["count"].to_numpy() for log in logs])
    rewards = table[slots[problem.reward]].to_numpy()
    if problem.reward_values is not None:
        rewards = np.array([*problem.reward_values.values(), np.nan])[
            np.nan_to_num(rewards, nan=-1).astype(int)
        ]
    rows, blocks = np.arange(len(counts)), []
    for name, cuts in edges.items():
        values = table[slots[name]].to_numpy()
        bins, weights = np.searchsorted(cuts, values), counts * ~np.isnan(values)
        centres = np.bincount(bins, weights * np.nan_to_num(values)) / np.maximum(
            np.bincount(bins, weights), 1
        )
        offsets = np.nan_to_num(values - centres[bins])
        blocks.append(sparse.csr_array((offsets / (offsets.std() or 1), (rows, bins))))
        table = table.with_columns(pl.Series(slots[name], bins))
    offsets = sparse.hstack(blocks, format="csr")
    cells, arms = (
        table.select(pl.struct([*(slots[name] for name in keys), pl.lit(0)]).rank("dense"))
        .to_series()
        .to_numpy()
        for keys in (names[1:], arm)
    )
    moved = rewards.copy()
    for level in np.unique(arms):
        own = np.flatnonzero((arms == level) & ~np.isnan(rewards))
        columns = sparse.hstack([offsets[own], rewards[own, None]], format="csr")
        weighted = sparse.diags_array(counts[own].astype(float)) @ columns
        member = sparse.csr_array(
            (np.ones(len(own)), (cells[own], np.arange(len(own)))), (cells.max() + 1, len(own))
        )
        sums = member @ weighted  # Taking cell means out leaves only what varies within a cell.
        moments = (
            columns.T @ weighted - sums.T @ sparse.diags_array(1 / np.maximum(member @ counts[own], 1)) @ sums
        ).toarray()
        moved[own] -= offsets[own] @ np.linalg.solve(
            moments[:-1, :-1] + np.eye(len(moments) - 1), moments[:-1, -1]
        )
    parts = np.split(moved, np.cumsum([log.table.height for log in logs])[:-1])
    changed = [
        replace(log, table=log.table.with_columns(pl.Series(slots[problem.reward], part, nan_to_null=True)))
        for log, part in zip(logs, parts, strict=True)
    ]
    return problem.replace(levels={**problem.levels, problem.reward: float}, success=None), changed
