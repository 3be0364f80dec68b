"""Rows that sum up other rows, as reports and spreadsheets add them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from dobandit.arrays import Bools, Floats
from dobandit.errors import DataError, quote
from dobandit.problems.spelling import numbers

_WORDS = "total[es]?|totaal|sum[sa]?|summe|somme|gesamt|ergebnis|average|mean"
HINT = f"(?i){_WORDS}"
"""Every label of a total holds this."""
_ALONE = rf"(?i)^\W*(?:grand|sub|sous|overall|gesamt|zwischen)?\W*(?:{_WORDS})\W*$"
_OF_A_GROUP = r"(?i)^\W*(?:(?:grand|sub)\W?)?totals?\b|\s(?:(?:sub)?total|ergebnis)\W*$"
_ROUNDING = 1e-3  # A spreadsheet sums its numbers before it rounds them for display.
TEXTS = cs.string(include_categorical=True) | cs.enum()
"""The columns that can hold a label."""


@dataclass(frozen=True)
class Totals:
    """A label such as "Total" may also be a level or a customer, so the rows that bear it must show what it is.

    They are totals if most of them leave half of their cells empty, or hold the sum of the rows above.
    """

    name: str
    first_row: int
    known: list[str]
    """The columns whose sums are looked for."""
    levels: Collection[str]
    """Labels that the problem has a use for."""
    continental: bool = False

    def labels(self, batch: pl.DataFrame) -> pl.Series:
        """Each row's label of a total, or null."""
        texts = batch.select(TEXTS).cast(pl.String)
        found = pl.Series("label", [None], pl.String).new_from_index(0, batch.height)
        for cells in texts:
            fitting = cells.filter(cells.str.contains(f"{_ALONE}|{_OF_A_GROUP}")).unique()
            fitting = fitting.filter(~fitting.str.strip_chars().is_in(list(self.levels)))
            found = found.zip_with(~cells.is_in(fitting.implode()).fill_null(False), cells)
        return found

    def any_label(self, batch: pl.DataFrame) -> bool:
        return bool(self.labels(batch).count())

    def refuse_any(self, batches: Iterable[pl.DataFrame]) -> None:
        """`batches` are the whole table, with all of its columns."""
        sums: dict[str, _Sums] = defaultdict(_Sums)
        most_filled, row, verdicts = 0.0, self.first_row, []
        for batch in batches:
            labels = self.labels(batch)
            labelled, filled = labels.is_not_null().to_numpy(), _filled(batch)
            if len(ordinary := filled[~labelled & (filled > 0)]):
                most_filled = max(most_filled, float(np.median(ordinary)))
            is_total = (filled[labelled] < most_filled) & (2 * (filled[labelled] - 1) <= most_filled)
            for column in batch.select(cs.by_name(self.known) & (cs.numeric() | cs.string())):
                values = numbers(column, self.continental)[0].fill_null(0).to_numpy()
                is_total |= sums[column.name].matched(np.nan_to_num(values, posinf=0, neginf=0), labelled)
            rows = {"label": labels.drop_nulls(), "row": row + np.flatnonzero(labelled), "total": is_total}
            verdicts.append(_tallied(pl.DataFrame(rows)))
            row += batch.height
        found = (
            pl.concat(verdicts)
            .group_by("kind")
            .agg(pl.sum("totals", "rows"), pl.col("row", "label").drop_nulls().first())
            .filter(pl.col("totals") > pl.col("rows") / 2)
            .sort("row")
        )
        if found.height:
            raise DataError(
                f"{self.name}, row {found['row'][0]}: {quote(found['label'][0])} seems to sum up other rows, and "
                "would count as one more. Remove every such row. If it is a row like the others, state that "
                "label among its variable's levels, or reword it."
            )


class _Sums:
    """The running sums of one column."""

    def __init__(self) -> None:
        self._every = self._unlabelled = self._at_last_label = self._previous = 0.0

    def matched(self, values: Floats, labelled: Bools) -> Bools:
        """Whether each labelled row holds the sum of all rows above, of those without a label, or of its group."""
        every = np.cumsum(np.r_[self._every, values])
        unlabelled = np.cumsum(np.r_[self._unlabelled, np.where(labelled, 0, values)])
        at_labels = np.r_[self._at_last_label, unlabelled[1:][labelled]]
        previous = np.r_[self._previous, values]
        self._every, self._unlabelled = every[-1], unlabelled[-1]
        self._at_last_label, self._previous = at_labels[-1], previous[-1]
        own = values[labelled]
        fitting = np.isclose([every[:-1][labelled], at_labels[1:], np.diff(at_labels)], own, rtol=_ROUNDING)
        # These equal a short sum by chance too often.
        return fitting.any(axis=0) & ~np.isin(own, (0, 1)) & (own != previous[:-1][labelled])


def _filled(batch: pl.DataFrame) -> NDArray[np.uint32]:
    """How many cells each row fills."""
    cells = batch.with_columns(cs.string().str.strip_chars().replace("", None), cs.float().fill_nan(None))
    return cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()


def _tallied(rows: pl.DataFrame) -> pl.DataFrame:
    """Longer labels are judged together, since "north total" is seen once, but so is a remark on a total."""
    kind = pl.when(pl.col("label").str.contains(_ALONE)).then("label").otherwise(pl.lit(""))
    first = pl.col("row", "label").filter("total").first()
    return rows.group_by(kind=kind).agg(first, totals=pl.sum("total"), rows=pl.len())
