"""What any built-in causal world can pretend: a wrong diagram, and old logs."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.logs.log import Log
from dobandit.diagrams.diagram import Diagram
from dobandit.errors import DataError, ProblemError, quote, suggestion, whole_number
from dobandit.problems.problem import Problem
from dobandit.worlds.truth import Truth

if TYPE_CHECKING:
    import polars as pl

MAX_LOG_ROWS = 10_000_000


class Past(NamedTuple):
    """How a run's log comes about."""

    rows: int
    do: tuple[str, ...]
    shifted: tuple[str, ...]
    source: Rehearsal | None
    declared: bool


class Rehearsal(Truth):
    """Every built-in `World` without a proxy can also rehearse a wrong diagram and old logs.

    Methods
    -------
    believing, with_log, table
    """

    past: tuple[Past, ...] = ()

    @abstractmethod
    def table(self, rng: Generator, rows: int, do: Iterable[str] = ()) -> pl.DataFrame:
        """Draw independent rows of the observed variables, as a Polars frame.

        Parameters
        ----------
        rng
            The NumPy generator from which to take all randomness.
        rows
            The number of rows.
        do
            The variables to set uniformly at random, as in an experiment.
        """

    @abstractmethod
    def remade(self, problem: Problem, rng: Generator | None = None, shifted: Sequence[str] = ()) -> Self:
        """The same mechanisms under another problem, except that those of `shifted` are changed at random."""

    def believing(self, diagram: Diagram | str) -> Self:
        """Return a world with the same truth, whose policies are told this `diagram` instead."""
        diagram = diagram if isinstance(diagram, Diagram) else Diagram.parse(diagram)
        known = set(diagram.nodes)
        changes: dict[str, Any] = {
            "levels": {name: self.problem.levels[name] for name in known & set(self.problem.variables)},
            "manipulable": [name for name in self.problem.manipulable if name in known],
        }
        world = self.remade(self.problem.replace(diagram=diagram, **changes))
        world.past = self.past
        return world

    def with_log(
        self,
        rows: int,
        *,
        do: Iterable[str] = (),
        shifted: Iterable[str] = (),
        source: Rehearsal | None = None,
        declared: bool = True,
    ) -> Self:
        """Return the same world, in which each run also starts from a freshly drawn log.

        Parameters
        ----------
        rows
            The number of rows in the log.
        do
            The variables that the log sets uniformly at random.
        shifted
            The variables whose mechanisms differ in the log. Without a `source`, they are changed at random.
        source
            Another world from which to draw the rows.
        declared
            Whether policies are told which variables are shifted.
        """
        diagram, world = self.problem.diagram, copy(self)
        rows = whole_number(rows, "The number of rows", most=MAX_LOG_ROWS)
        past = Past(rows, diagram.known(do, "do"), diagram.known(shifted, "shifted"), source, bool(declared))
        world.past = (*self.past, past)
        return world

    def logs(self, rng: Generator) -> list[Log]:
        return [
            Log(
                (source or self).remade(self.problem, rng, () if source else shifted).table(rng, rows, do),
                do=do,
                shifted=shifted if declared else (),
            )
            for rows, do, shifted, source, declared in self.past
        ]

    def check_variables(self, mechanisms: Collection[str]) -> None:
        for name in self.problem.variables:
            if name not in mechanisms:
                raise ProblemError(f"The world has no {quote(name)} {suggestion(name, mechanisms)}.")

    def worth(self, coded: Floats) -> Floats:
        """The numbers that rewards are worth, from the way in which rows hold them."""
        values = self.problem.reward_values
        return coded if values is None else np.array(list(values.values()))[coded.astype(np.intp)]

    def check_context(self, context: Mapping[str, Any] | None) -> None:
        for name in context or ():
            if name not in self.problem.context:
                raise DataError(
                    f"{quote(name)} is not in the context {suggestion(name, self.problem.context)}."
                )

    def __repr__(self) -> str:
        return f"<World {quote(self.name)}: {self.problem!r}>"
