"""A log as its distinct rows and how often each occurs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from dobandit.arrays import Floats, Ints
from dobandit.problems.encoding import Encoding

_CHUNK_VALUES = 4_000_000


class Chunk(NamedTuple):
    observations: Floats
    sets: Ints
    counts: Floats
    contexts: Floats


class Lack(NamedTuple):
    """Cases that no row of a weighted log stands for."""

    shares: Floats
    """Of the cases, for each arm."""
    sentence: str
    of_chances: bool
    """Whether arms had no chance there. Otherwise a variable is never recorded there."""


@dataclass(frozen=True, eq=False)
class Counts:
    """`table` has a column for each recorded variable, named by its position in the diagram.

    Its column `"set"` indexes `sets`, the variables that were set in a row, and `"count"` counts the row.
    There may be a column `"propensity"`, and a survey has a `"weight"`. In a weighted log `"count"` is what a row is
    worth to a model, `"units"` is its count as read, and `"weight"` also allows for the incomplete rows.
    """

    name: str
    table: pl.DataFrame
    sets: tuple[tuple[str, ...], ...]
    shifted: tuple[str, ...] = ()
    chosen_on: tuple[str, ...] = ()
    chosen_on_more: bool = False
    """Whether the arms may have depended on more, so that only their propensities make the rows fair."""
    lacks: tuple[Lack, ...] = ()

    def __len__(self) -> int:
        return math.ceil(self.table["count"].sum())

    @property
    def slots(self) -> list[int]:
        """Of the variables that some row holds."""
        return [int(own.name) for own in self.table if own.name.isdigit() and own.count()]

    def has_gaps(self, slots: Iterable[int]) -> bool:
        """Whether any of these variables has a column with empty cells."""
        return any(str(slot) in self.table and self.table[str(slot)].has_nulls() for slot in slots)

    @property
    def is_study(self) -> bool:
        """Whether these are a study's own results, with all that its policy saw."""
        return "propensity" in self.table and not self.chosen_on_more

    def column(self, slot: int) -> Floats:
        """A variable's values in the distinct rows, with NaN where unrecorded."""
        return columns_of(self.table, [slot])[0]

    def chunks(self, encoding: Encoding) -> Iterator[Chunk]:
        """The distinct rows as policies see them, in bounded memory."""
        problem, slots, arrays = encoding.problem, encoding.slots, encoding.arrays
        array_columns = [str(slots[name]) for name in arrays]
        height = max(1, _CHUNK_VALUES // (encoding.width + len(encoding.context_names)))
        for part in self.table.iter_slices(height):
            observations = np.full((part.height, encoding.width), np.nan)
            for column in filter(str.isdigit, part.drop(array_columns, strict=False).columns):
                observations[:, int(column)] = part[column].cast(pl.Float64).to_numpy()
            observations[:, -1] = encoding.score(observations[:, slots[problem.reward]])
            contexts = [np.empty((part.height, 0))]
            for name in problem.context:
                if name not in arrays:
                    contexts.append(observations[:, [slots[name]]])
                elif str(slots[name]) in part:
                    contexts.append(part[str(slots[name])].to_numpy())
                else:
                    contexts.append(np.full((part.height, arrays[name].size), np.nan))
            sets = part["set"].to_numpy().astype(np.int64)
            counts = part["count"].to_numpy().astype(np.float64)
            yield Chunk(observations, sets, counts, np.hstack(contexts))


def columns_of(table: pl.DataFrame, names: Iterable[int | str]) -> Floats:
    """[column, row], with NaN for an empty cell or an absent column."""
    wanted = list(map(str, names))
    found = np.full((len(wanted), table.height), np.nan)
    for values, name in zip(found, wanted, strict=True):
        if name in table:
            values[:] = table[name].cast(pl.Float64).to_numpy()
    return found


def recorded_values(logs: Iterable[Counts], slot: int) -> Floats:
    """A variable's values in those of the logs' distinct rows that hold it."""
    columns = (log.table[str(slot)].drop_nulls() for log in logs if str(slot) in log.table)
    return np.concatenate([np.empty(0), *(column.to_numpy() for column in columns)])
