"""A world that drifts: each round is a mixture of two worlds. Time is the round's number, counted from 1."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.logs.log import Log
from dobandit.data.setup import Setup
from dobandit.errors import ProblemError, listing, quote, whole_number
from dobandit.problems.problem import Arm, Problem
from dobandit.worlds.mixtures import after_given, mixed_run, weighted_mean
from dobandit.worlds.proxy import ProxyWorld
from dobandit.worlds.rehearsal import Rehearsal
from dobandit.worlds.shares import Share
from dobandit.worlds.truth import Truth, WorldState, is_world, name_of

if TYPE_CHECKING:
    import polars as pl

MAX_ROUNDS = 10_000_000  # A simulation holds every round's share, since compiled code cannot ask for them.

_SETTINGS = (
    "reward",
    "context",
    "manipulable",
    "settable",
    "reward_values",
    "minimize",
    "costs",
    "max_set_size",
    "allow_observe",
)


class Drifting(Rehearsal):
    """Its own means and samples are those of round 1. Its logs and tables come from `before`."""

    def __init__(self, before: Truth, after: Truth, share: Share) -> None:
        for world in (before, after):
            if not is_world(world):
                raise ProblemError(f"A drift needs two worlds, such as db.World.named(...), not {world!r}.")
            if isinstance(world, Drifting | ProxyWorld):
                raise ProblemError(f"{quote(world.name)} has a proxy or drifts already, so it cannot drift.")
        if difference := _difference(before.problem, after.problem):
            raise ProblemError(f"Both worlds of a drift need the same problem, but {difference}")
        self.before, self.after, self.share = before, after, share
        self._first_share = share.between(1, 1).item()
        self.problem, self.name = before.problem, name_of(before)
        self.rounds, self.runs = before.rounds, before.runs
        self.past = before.past if isinstance(before, Rehearsal) else ()

    def at(self, round: int) -> Self:
        world = copy(self)
        world._first_share = self.share.between(whole_number(round, "The round", 1, 2**53), round).item()
        world.share = Share(world._first_share)
        return world

    def mean(self, arm: Arm, context: Mapping[str, Any] | None = None) -> float:
        weight = after_given(self.before, self.after, self._first_share, context)
        return weighted_mean(
            weight, lambda: self.before.mean(arm, context), lambda: self.after.mean(arm, context)
        )

    def sample_context(self, rng: Generator) -> Mapping[str, Any]:
        return (self.after if rng.random() < self._first_share else self.before).sample_context(rng)

    def sample(self, rng: Generator, arm: Arm, context: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
        weight = after_given(self.before, self.after, self._first_share, context)
        return (self.after if rng.random() < weight else self.before).sample(rng, arm, context)

    def table(self, rng: Generator, rows: int, do: Iterable[str] = ()) -> pl.DataFrame:
        return _built_in(self.before).table(rng, rows, do)

    def logs(self, rng: Generator) -> list[Log]:
        return super().logs(rng) + ([] if isinstance(self.before, Rehearsal) else self.before.logs(rng))

    def remade(self, problem: Problem, rng: Generator | None = None, shifted: Sequence[str] = ()) -> Self:
        before = _built_in(self.before).remade(problem, rng, shifted)
        return type(self)(before, _built_in(self.after).remade(problem), self.share)

    def lasting(self, rounds: int) -> Self:
        world = copy(self)
        world.rounds = whole_number(rounds, "The number of rounds with drift", most=MAX_ROUNDS)
        return world

    def start(self, setup: Setup, rng: Generator) -> WorldState:
        return mixed_run(self.before, self.after, setup.once(_shares, self.share, self.rounds), setup, rng)


def _shares(_: Setup, share: Share, rounds: int) -> Floats:
    return share.between(1, rounds)


def _built_in(world: Truth) -> Rehearsal:
    if not isinstance(world, Rehearsal):
        raise ProblemError("A drift between worlds of your own has no tables, new logs or believed diagram.")
    return world


def _difference(before: Problem, after: Problem) -> str | None:
    if lone := set(before.variables) ^ set(after.variables):
        return f"only one has {listing(sorted(lone))}."
    if before.diagram != after.diagram:
        return "their diagrams differ. Give them one with world.believing(diagram)."
    for name in before.variables:
        if before.levels[name] != after.levels[name]:
            return f"the levels of {quote(name)} differ. State them in levels."
    for setting in _SETTINGS:
        if (old := getattr(before, setting)) != (new := getattr(after, setting)):
            return f"{setting} is {quote(old)} before and {quote(new)} after."
    return None
