"""A causal model as tables: every variable, hidden or not, given its parents."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.errors import TooLarge, quote
from dobandit.identification.factors import Factor, contract
from dobandit.problems.levels import Level

MAX_CELLS = 2_000_000


class Caused(Protocol):
    @property
    def parents(self) -> tuple[str, ...]: ...


class Mechanism(NamedTuple):
    levels: tuple[Level, ...]
    parents: tuple[str, ...]
    table: Floats  # [*parents' levels, own level]


Model = Mapping[str, Mechanism]
"""Mechanisms by name, causes first."""


def check_cells(name: str, sizes: Iterable[int], already: int = 0) -> int:
    """The running total of a model's table entries."""
    if (cells := already + math.prod(sizes)) > MAX_CELLS:
        raise TooLarge(
            f"With {quote(name)} the world's tables have {cells:,} states, and the limit is {MAX_CELLS:,}. "
            "Give it fewer parents or levels, or split it into steps."
        )
    return cells


def causes(model: Mapping[str, Caused], names: Iterable[str], cut: Collection[str] = ()) -> list[str]:
    """These variables and their ancestors once the edges into `cut` are removed, causes first."""
    needed = set(names)
    for name in reversed(list(model)):
        if name in needed and name not in cut:
            needed.update(model[name].parents)
    return [name for name in model if name in needed]


def distribution(model: Model, names: Sequence[str], do: Mapping[str, Sequence[int]]) -> Floats:
    """P(names | do), exactly. Each variable that is set to several levels adds a leading axis."""
    drawn = [name for name in causes(model, names, cut=do) if name not in do]
    factors = [Factor((*model[name].parents, name), model[name].table).restricted(do) for name in drawn]
    return contract(factors, [*(name for name in do if len(do[name]) > 1), *names])


def random_table(rng: Generator, shape: list[int], size: int) -> Floats:
    """With two levels, each chance is 0.03 + 0.94 Beta(0.6, 0.6)."""
    return 0.06 / size + 0.94 * rng.dirichlet(np.full(size, 0.6), shape)
