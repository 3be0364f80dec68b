"""Tell counts from a survey's weights. Those correct a sample's make-up, but each row is still one unit."""

import warnings

import polars as pl

_FEWEST_ROWS = 100  # A shorter table of whole numbers shows no pattern.
_SMALL = 10  # A count that is usually this large is next to never 0.
_FEW = 0.1  # The share of small weights that a survey may have. Counts that are often 0 have more.


def weighed(name: str, table: pl.DataFrame, reward: str, has_numbers: bool) -> pl.DataFrame:
    """`table` has a `weight`, and a `count` of the rows that are alike. Only a survey keeps its weights."""
    rows, weights = table["count"].sum(), table["weight"]
    if not (weights % 1 > 0).any():
        repeats = has_numbers or table.drop("count", "weight").n_unique() < rows
        if not (repeats and rows >= _FEWEST_ROWS and reward in table and _lacks_rewards(table, reward)):
            return table.with_columns(pl.col("count") * weights).drop("weight")
        warnings.warn(
            f"{name} seems to have a row for each respondent, so its weights are taken as a survey's. "
            "If they count cases, list each combination of values once.",
            stacklevel=5,
        )
    return table.with_columns(weights * rows / (weights * table["count"]).sum())


def _lacks_rewards(table: pl.DataFrame, reward: str) -> bool:
    """Counts that are split further, such as by day, list every reward each time, unless some are 0."""
    tally = table.group_by(reward).agg(pl.sum("count"), small=pl.col("count").dot(pl.col("weight") < _SMALL))
    rows, small = tally.sort("count", reward).drop(reward).to_numpy().T
    missing = max(rows[-1], 2) * len(rows) - rows.sum()
    return bool(missing > small.sum() and small[:-1].sum() < _FEW * rows[:-1].sum())
