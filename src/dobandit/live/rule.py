"""The table of `recommend_many`, as the command line and the service give it out."""

from typing import Any

import polars as pl

from dobandit.analysis.table import as_rows

_OF_A_ROW = "arm", "action", "mean"


def worth(rule: pl.DataFrame) -> dict[str, Any]:
    """What every row repeats: the rule's value, and its leads."""
    return rule.drop(_OF_A_ROW).row(0, named=True)


def as_json(rule: pl.DataFrame) -> dict[str, Any]:
    return worth(rule) | {"rows": as_rows(rule.select(_OF_A_ROW))}
