"""A simulation's verdicts, as the terminal and the page show them."""

import polars as pl

_KEYS = ("world", "policy", "arms")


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
    return [
        who.format(**row)
        + _duration(row["rounds_to_verdict"], row["rounds_to_verdict_90"], row["settled"], row["rounds"])
        for row in summary.iter_rows(named=True)
    ]


def _duration(median: int | None, high: int | None, settled: float, rounds: int) -> str:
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
