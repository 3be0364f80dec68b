"""A world with numeric variables. Its means are averages over fixed quasi-random values of its noise."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.data.space import space
from dobandit.errors import DataError, ProblemError, quote
from dobandit.problems.problem import Arm, Problem
from dobandit.worlds.formulas import Formula, Formulas, discrete_noise, evaluate
from dobandit.worlds.model import causes
from dobandit.worlds.rehearsal import Rehearsal
from dobandit.worlds.truth import regrets

if TYPE_CHECKING:
    import polars as pl

POINTS = 2**16
_POINTS_EACH_ROUND = 2**10  # With numbers in the context, every round needs means of its own.
_COSTLY_ROUNDS = 100  # Studies of settings are mostly short.
_VALUES = 1_000_000  # of one variable that are worked out at one time

Columns = dict[str, Any]


class NumericWorld(Rehearsal):
    rounds, runs = 2_000, 10

    def __init__(self, formulas: Formulas, problem: Problem, name: str) -> None:
        self.formulas, self.problem, self.name = formulas, problem, str(name)
        self.check_variables(formulas)
        self._check_conditions(problem.context)
        if problem.numeric_levers:
            self.rounds = _COSTLY_ROUNDS

    def mean(self, arm: Arm, context: Mapping[str, Any] | None = None) -> float:
        return float(self.means([self.problem.arm(arm)], self._given(context), POINTS)[0, 0])

    def means_of(self, arms: Sequence[Arm], context: Mapping[str, Any], exact: bool) -> Floats:
        return self.means(arms, self._given(context), POINTS if exact else _POINTS_EACH_ROUND)[0]

    def means(self, arms: Sequence[Arm], contexts: Columns, points: int) -> Floats:
        """[context, arm]"""
        formulas, reward = self.formulas, self.problem.reward
        count, expected = max(map(len, contexts.values()), default=1), formulas[reward].expected
        if expected is not None:
            formulas = {**formulas, reward: Formula(formulas[reward].parents[:-1], expected)}
        names = causes(formulas, [reward], cut=contexts)
        noises = [name for name in names if formulas[name].is_noise and name not in contexts]
        shares = dict(zip(noises, _sobol(len(noises), points), strict=False))
        found, together = np.empty((count, len(arms))), max(_VALUES // points, 1)
        for first in range(0, len(arms), together):
            own = arms[first : first + together]
            settings, step = self._settings(own), max(together // len(own), 1)
            settings = {
                name: (is_set[:, None], levels[:, None]) for name, (is_set, levels) in settings.items()
            }
            for start in range(0, count, step):
                fixed = {name: column[start : start + step, None, None] for name, column in contexts.items()}
                values = _drawn(formulas, names, shares.__getitem__, fixed, settings)[reward]
                values = values if expected else self.worth(self.coded(reward, values))
                found[start : start + step, first : first + together] = np.atleast_1d(values).mean(axis=-1)
        return found

    def sample_context(self, rng: Generator) -> Mapping[str, Any]:
        return {name: column.item() for name, column in self.draw(rng, 1, self.problem.context).items()}

    def sample(self, rng: Generator, arm: Arm, context: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
        drawn = self.draw(rng, 1, self.problem.variables, self._given(context), [self.problem.arm(arm)])
        return {name: column.item() for name, column in drawn.items()}

    def draw(
        self,
        rng: Generator,
        rows: int,
        names: Sequence[str],
        fixed: Columns | None = None,
        arms: Sequence[Arm] = (),
    ) -> Columns:
        """These variables, in rows that have the `fixed` values and each their own arm."""
        needed = causes(self.formulas, names, cut=fixed or ())
        drawn = _drawn(self.formulas, needed, lambda _: rng.random(rows), fixed or {}, self._settings(arms))
        return {name: np.broadcast_to(drawn[name], rows) for name in names}

    def table(self, rng: Generator, rows: int, do: Iterable[str] = ()) -> pl.DataFrame:
        import polars as pl

        fixed = {}
        for name in self.problem.diagram.known(do, "do"):
            if name in self.problem.codes:
                fixed[name] = rng.choice(self.problem.codes[name].levels, rows)
            elif name in self.problem.settable:
                own = space(self.problem, [(name,)])
                fixed[name] = own.values(own.random(rng, (rows,)))[:, self.problem.manipulable.index(name)]
            else:
                raise ProblemError(
                    f"A log cannot set {quote(name)} at random, since it has no levels or range."
                )
        return pl.DataFrame(self.draw(rng, rows, self.problem.variables, fixed))

    def remade(self, problem: Problem, rng: Generator | None = None, shifted: Sequence[str] = ()) -> Self:
        """A shifted number moves by about its standard deviation. Half of a shifted label's values are drawn anew."""
        formulas = dict(self.formulas)
        for name in filter(formulas.__contains__, shifted):
            assert rng is not None
            before, noise = f"{name} before its shift", f"the shift of {name}"
            if (codes := self.problem.codes.get(name)) is None:
                offset = (
                    self.draw(rng, 1_000, [name])[name].std() * rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
                )
                new = {name: Formula((before,), lambda value, offset=offset: value + offset)}
            else:
                anew = discrete_noise(codes.levels, rng.dirichlet(np.ones(len(codes)))).function
                new = {
                    noise: Formula((), lambda shares: shares, is_noise=True),
                    name: Formula(
                        (before, noise),
                        lambda value, shares, anew=anew: np.where(shares < 0.5, anew(2 * shares), value),
                    ),
                }
            parts = (
                {before: own} | new if other == name else {other: own} for other, own in formulas.items()
            )
            formulas = {other: own for part in parts for other, own in part.items()}
        return type(self)(formulas, problem, self.name)

    def start(self, setup: Setup, rng: Generator) -> NumericRun:
        return NumericRun(self, setup, setup.once(self.contenders), setup.once(self._regret_cache))

    def coded(self, name: str, values: Any) -> Floats:
        """As rows hold them."""
        if (codes := self.problem.codes.get(name)) is None:
            if values.dtype.kind == "U":
                raise ProblemError(f"{quote(name)} is numeric, but its equation gives text.")
            return values
        found, places = np.unique(values, return_inverse=True)
        return np.array([codes.of(level, ProblemError) for level in found.tolist()], dtype=np.float64)[places]

    def _regret_cache(self, setup: Setup) -> dict[bytes, Floats]:
        """The arms' regrets in each context that has levels. All runs fill and share it."""
        return {}

    def _settings(self, arms: Sequence[Arm]) -> dict[str, tuple[Any, Any]]:
        """For each variable that is set: in which arms, and to what."""
        names = {name: level for arm in arms for name, level in arm.items()}
        return {
            name: (np.array([name in arm for arm in arms]), np.array([arm.get(name, level) for arm in arms]))
            for name, level in names.items()
        }

    def _given(self, context: Mapping[str, Any] | None) -> Columns:
        self.check_context(context)
        given = {name: value for name, value in (context or {}).items() if value is not None}
        self._check_conditions(list(given))
        codes = self.problem.codes
        return {
            name: np.array([codes[name].levels[codes[name].of(own)] if name in codes else own])
            for name, own in given.items()
        }

    def _check_conditions(self, given: Sequence[str]) -> None:
        """Seeing these variables must say nothing about the other causes of anything."""
        others = [name for name in self.problem.variables if name not in given]
        behind = set(causes(self.formulas, given)) - set(given)
        if shared := behind.intersection(causes(self.formulas, others, cut=given)):
            raise (ProblemError if list(given) == list(self.problem.context) else DataError)(
                f"{quote(min(shared))} is a cause of the context and of something else, which a world with numbers "
                "cannot condition on. Put it in the context too."
            )


class NumericRun:
    def __init__(
        self, world: NumericWorld, setup: Setup, arms: Sequence[Arm], known: dict[bytes, Floats]
    ) -> None:
        self.world, self.encoding, self.arms, self.known = world, setup.encoding, arms, known
        self.contexts: Columns = {}

    def begin(self, rng: Generator, contexts: Floats) -> None:
        self.contexts = self.world.draw(rng, len(contexts), self.world.problem.context)
        for entry, (name, values) in enumerate(self.contexts.items()):
            contexts[:, entry] = self.world.coded(name, values)

    def respond(self, rng: Generator, rows: Rows, regrets: Floats) -> None:
        played = rows.actions.arms
        self.observe(rng, played, rows.observations)
        regrets[:] = self.shortfalls(rows.contexts)[np.arange(len(played)), played]

    def observe(self, rng: Generator, played: Ints, observations: Floats) -> None:
        world, problem = self.world, self.world.problem
        drawn = world.draw(
            rng, len(played), problem.variables, self.contexts, [self.arms[arm] for arm in played]
        )
        for name, values in drawn.items():
            observations[:, self.encoding.slots[name]] = world.coded(name, values)
        observations[:, -1] = self.encoding.score(observations[:, self.encoding.slots[problem.reward]])

    def shortfalls(self, contexts: Floats) -> Floats:
        """[round of the present block, contender]"""
        world, problem = self.world, self.world.problem
        if not all(self.encoding.context_sizes):
            return regrets(problem, self.arms, world.means(self.arms, self.contexts, _POINTS_EACH_ROUND))
        keys = [context.tobytes() for context in contexts]
        for row, key in enumerate(keys):
            if key not in self.known:
                own = {name: values[row : row + 1] for name, values in self.contexts.items()}
                self.known[key] = regrets(problem, self.arms, world.means(self.arms, own, POINTS))[0]
        return np.array([self.known[key] for key in keys])


def _drawn(
    formulas: Formulas,
    names: Sequence[str],
    shares: Callable[[str], Floats],
    fixed: Columns,
    settings: Mapping[str, tuple[Any, Any]],
) -> Columns:
    drawn = dict(fixed)
    for name in (name for name in names if name not in fixed):
        parents, function, is_noise, _ = formulas[name]
        if name in settings and settings[name][0].all():
            drawn[name] = settings[name][1]
            continue
        drawn[name] = evaluate(
            name, function, *([shares(name)] if is_noise else map(drawn.__getitem__, parents))
        )
        if name in settings:
            drawn[name] = np.where(*settings[name], drawn[name])
    return drawn


@lru_cache(maxsize=4)
def _sobol(noises: int, points: int) -> Floats:
    """[noise, point]"""
    from scipy.stats import qmc

    return qmc.Sobol(max(noises, 1), seed=0).random(points).T.clip(1e-9, 1 - 1e-9)
