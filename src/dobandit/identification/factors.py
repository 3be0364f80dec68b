"""Sums of products of small tables, without ever forming their joint table."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import opt_einsum

from dobandit.arrays import Floats
from dobandit.errors import TooLarge

MAX_CELLS = 50_000_000


class Factor(NamedTuple):
    axes: tuple[Hashable, ...]
    table: Floats

    def restricted(self, levels: Mapping[Any, Sequence[int]]) -> "Factor":
        """Only these levels of some axes. An axis with one level is dropped."""
        table = self.table
        for place, axis in reversed(list(enumerate(self.axes))):
            if axis in levels:
                table = np.take(table, levels[axis] if len(levels[axis]) > 1 else levels[axis][0], axis=place)
        return Factor(
            tuple(axis for axis in self.axes if axis not in levels or len(levels[axis]) > 1),
            np.asarray(table),
        )


def contract(factors: Sequence[Factor], keep: Sequence[Hashable]) -> Floats:
    """Multiply the factors and sum out all but `keep`. A kept axis that no factor has gets length 1."""
    symbols: dict[Hashable, str] = {}
    inputs = [
        "".join(symbols.setdefault(axis, opt_einsum.get_symbol(len(symbols))) for axis in factor.axes)
        for factor in factors
    ]
    equation = ",".join(inputs) + "->" + "".join(symbols.get(axis, "") for axis in keep)
    tables = [factor.table for factor in factors]
    result = _plan(equation, tuple(table.shape for table in tables))(*tables) if tables else 1.0
    return np.expand_dims(result, [index for index, axis in enumerate(keep) if axis not in symbols])


@lru_cache(maxsize=4096)
def _plan(equation: str, shapes: tuple[tuple[int, ...], ...]) -> Any:
    path, cost = opt_einsum.contract_path(equation, *shapes, shapes=True, optimize="greedy")
    if cost.largest_intermediate > MAX_CELLS:
        raise TooLarge(
            f"This needs a table of {int(cost.largest_intermediate):,} states, and the limit is {MAX_CELLS:,}. "
            "Merge levels, or use a sparser diagram."
        )
    return opt_einsum.contract_expression(equation, *shapes, optimize=path)
