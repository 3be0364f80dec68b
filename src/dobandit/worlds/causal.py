"""A world that is a causal model of tables, with exact means."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.setup import Setup
from dobandit.errors import DataError, ProblemError, quote
from dobandit.problems.levels import Codes
from dobandit.problems.numbers import number
from dobandit.problems.problem import Arm, Problem
from dobandit.worlds.model import Model, causes, distribution, random_table
from dobandit.worlds.rehearsal import Rehearsal
from dobandit.worlds.sampler import Sampler, sampler
from dobandit.worlds.truth import regrets

if TYPE_CHECKING:
    import polars as pl


class CausalWorld(Rehearsal):
    def __init__(self, model: Model, problem: Problem, name: str) -> None:
        self.model, self.problem, self.name = model, problem, str(name)
        if ranges := problem.settable.keys() - problem.listed.keys():
            raise ProblemError(f"In this world {quote(min(ranges))} has levels, so it cannot have a range.")
        self.codes = {name: Codes(name, mechanism.levels) for name, mechanism in model.items()}
        self.check_variables(model)
        for name, levels in problem.listed.items():
            for level in levels:
                self.codes[name].of(level, ProblemError)
        self.readings = {name: self._readings(name) for name in problem.variables}
        """For each observed variable, how each of the model's levels appears in a row."""
        self.rewards = self.worth(self.readings[problem.reward])

    def mean(self, arm: Arm, context: Mapping[str, Any] | None = None) -> float:
        given = self._given(context)
        return float(self.means([self.problem.arm(arm)], list(given))[(*given.values(), 0)])

    def means(self, arms: Sequence[Arm], context: Sequence[str] = ()) -> Floats:
        """Exact means, as [*levels of the context, arm]. A context that never occurs has means of 0."""
        columns = []
        for names, group in groupby(arms, key=tuple):
            chosen = np.array(
                [[self.codes[name].of(arm[name]) for name in names] for arm in group], dtype=int
            )
            found = [np.unique(column, return_inverse=True) for column in chosen.T]
            do = {name: levels.tolist() for name, (levels, _) in zip(names, found, strict=True)}
            joint = distribution(self.model, [*context, self.problem.reward], do)
            table = (joint @ self.rewards) / np.maximum(joint.sum(axis=-1), 1e-300)
            spots = [spot for levels, spot in found if len(levels) > 1]
            # The axis of a lever that does not reach the reward has length 1.
            picked = table[tuple(spot % size for spot, size in zip(spots, table.shape, strict=False))]
            columns.append(np.broadcast_to(picked, (len(chosen), *table.shape[len(spots) :])))
        return np.moveaxis(np.concatenate(columns), 0, -1)

    def sample_context(self, rng: Generator) -> Mapping[str, Any]:
        drawn = self._draw(rng, causes(self.model, self.problem.context), {})
        return {name: self.model[name].levels[drawn[name]] for name in self.problem.context}

    def sample(self, rng: Generator, arm: Arm, context: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
        fixed = self._given(context)
        if fixed:
            behind = [name for name in causes(self.model, fixed) if name not in fixed]
            joint = distribution(self.model, [*fixed, *behind], {})[tuple(fixed.values())]
            cell = rng.choice(joint.size, p=joint.ravel() / joint.sum())
            fixed |= zip(behind, map(int, np.unravel_index(cell, joint.shape)), strict=True)
        fixed |= {name: self.codes[name].of(level) for name, level in self.problem.arm(arm).items()}
        drawn = self._draw(rng, list(self.model), fixed)
        return {name: self.model[name].levels[drawn[name]] for name in self.problem.variables}

    def table(self, rng: Generator, rows: int, do: Iterable[str] = ()) -> pl.DataFrame:
        import polars as pl

        do = self.problem.diagram.known(do, "do")
        drawn: dict[str, Any] = {}
        for name, (levels, parents, table) in self.model.items():
            chances, drawn[name] = rng.random(rows), np.zeros(rows, dtype=np.int32)
            cumulative = np.arange(1, len(levels) + 1) / len(levels) if name in do else table.cumsum(axis=-1)
            spots = () if name in do else tuple(drawn[parent] for parent in parents)
            for level in range(len(levels) - 1):
                drawn[name] += cumulative[(*spots, level)] <= chances
        return pl.DataFrame(
            [
                pl.Series(name, self.model[name].levels, strict=False).gather(drawn[name])
                for name in self.problem.variables
            ]
        )

    def remade(self, problem: Problem, rng: Generator | None = None, shifted: Sequence[str] = ()) -> Self:
        model = dict(self.model)
        for name in filter(model.__contains__, shifted):
            assert rng is not None
            *shape, size = model[name].table.shape
            model[name] = model[name]._replace(table=random_table(rng, shape, size))
        return type(self)(model, problem, self.name)

    def start(self, setup: Setup, rng: Generator) -> Sampler:
        state = setup.once(self._compile)
        return state._replace(values=state.values.copy())

    def shortfalls(self, setup: Setup) -> Floats:
        """[context, contender]"""
        arms = self.contenders(setup)
        return regrets(self.problem, arms, self.means(arms, self.problem.context)).reshape(-1, len(arms))

    def chance_of(self, context: Mapping[str, Any]) -> float:
        self.check_context(context)
        try:
            given = tuple(self.codes[name].of(value) for name, value in context.items())
        except DataError:
            return 0.0
        return float(distribution(self.model, list(context), {})[given])

    def _compile(self, setup: Setup) -> Sampler:
        offered = self.shortfalls(setup)[:, : len(setup.arms)].copy()
        return sampler(self.model, self.readings, self.rewards, offered, setup)

    def _readings(self, name: str) -> Floats:
        codes = self.problem.codes.get(name)
        return np.array(
            [
                number(level, f"A value of {quote(name)}") if codes is None else codes.of(level, ProblemError)
                for level in self.model[name].levels
            ],
            dtype=np.float64,
        )

    def _given(self, context: Mapping[str, Any] | None) -> dict[str, int]:
        self.check_context(context)
        given = {name: self.codes[name].of(value) for name, value in (context or {}).items()}
        if given and not distribution(self.model, list(given), {})[tuple(given.values())] > 0:
            raise DataError(f"The context {context} never occurs in this world.")
        return given

    def _draw(self, rng: Generator, names: Sequence[str], fixed: Mapping[str, int]) -> dict[str, int]:
        drawn = dict(fixed)
        for name in names:
            if name not in drawn:
                _, parents, table = self.model[name]
                below = table[tuple(drawn[parent] for parent in parents)].cumsum()
                drawn[name] = int(below[:-1].searchsorted(rng.random() * below[-1], side="right"))
        return drawn
