"""A simulation's winners and verdicts, as the terminal and the page show them."""

from collections.abc import Mapping
from math import hypot
from typing import Any

import polars as pl

from dobandit.reports.cells import cell

_KEYS = ("world", "policy", "arms")
_MOST_WORLDS = 5  # With more, the tables say it better than a sentence for each.


def winners(summary: pl.DataFrame) -> list[str]:
    """For each world in which policies were compared, one sentence on which did best by the study's goal."""
    worlds = summary.partition_by("world") if len(set(summary["world"])) <= _MOST_WORLDS else []
    return [
        _winner(own) if len(worlds) == 1 else f"In {own['world'][0]}, {_winner(own)}"
        for own in worlds
        if own.height > 1 and own["policy", "arms"].n_unique() == own.height
    ]


def _winner(summary: pl.DataFrame) -> str:
    name = "{policy} on {arms} arms" if summary["arms"].n_unique() > 1 else "{policy}"
    loss, error = ("shortfall", "shortfall_se") if "shortfall" in summary.columns else ("regret", "se")
    best, second = summary.sort(loss, maintain_order=True).head(2).to_dicts()
    ours, theirs, gap = name.format(**best), name.format(**second), second[loss] - best[loss]
    if gap <= 0 or second[loss] <= 0:
        return f"{ours} and {theirs} tie, with a {loss} of {cell(best[loss])}."
    share = f"{gap / second[loss]:.0%}" if gap >= second[loss] / 100 else "less than 1%"
    margin = f"its {loss} of {cell(best[loss])} is {share} below the {cell(second[loss])}"
    if best["runs"] > 1 and gap > _t_quantile(best["runs"]) * hypot(best[error], second[error]):
        return f"{ours} won: {margin} of {theirs}, the next best."
    return f"{ours} leads, but that may be luck: {margin} of {theirs}. More runs would tell."


def _t_quantile(runs: int) -> float:
    """The standard errors that make a gap plain, at 95% by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(runs - 1, 0.975))


def split(summary: pl.DataFrame) -> list[pl.DataFrame]:
    """The columns on regret, and apart from them any on verdicts, since one table would be too wide to read."""
    if "shortfall" not in summary.columns:
        return [summary]
    first = summary.columns.index("shortfall")
    return [summary.select(summary.columns[:first]), summary.select(*_KEYS, *summary.columns[first:])]


def durations(summary: pl.DataFrame) -> list[str]:
    """For each row, if there are verdicts, one sentence on how long a study would take."""
    if "shortfall" not in summary.columns:
        return []
    parts = {"arms": " on {arms} arms", "world": " in {world}"}
    who = "".join(
        ["With {policy}", *(part for key, part in parts.items() if summary[key].n_unique() > 1), ", "]
    )
    sentences = []
    for row in summary.iter_rows(named=True):
        has_range = "n_arms" in row and row["n_arms"] is None
        hint = " With a range, a verdict needs a tolerance." if has_range and not row["settled"] else ""
        sentences.append(who.format(**row) + _duration(row) + hint)
    return sentences


def _duration(row: Mapping[str, Any]) -> str:
    median, high = row["rounds_to_verdict"], row["rounds_to_verdict_90"]
    settled, rounds = row["settled"], row["rounds"]
    if median is None:
        share = f"only {settled:.0%} of the runs" if settled else "no run"
        return f"{share} reached a verdict in {rounds:,} decisions, so expect a study to take longer."
    half = f"half of all studies reach a verdict within about {_rough(median)} decisions"
    if high is None:
        return f"{half}, but {1 - settled:.0%} of the runs had none after {rounds:,}."
    return f"{half}, and nine in ten within {_rough(high)}."


def _rough(rounds: int) -> str:
    """Looks are a tenth apart, so a third digit would mean nothing."""
    return f"{int(float(f'{rounds:.2g}')):,}"
