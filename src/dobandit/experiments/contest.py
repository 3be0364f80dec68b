"""One policy in one world, ready to play any of its runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Ints
from dobandit.compiler.marks import can_compile
from dobandit.data.logs.log import read_logs
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.experiments import loop
from dobandit.experiments.endings import Ending
from dobandit.models.weighting import weighted
from dobandit.policies.catalogue import follows_goal, rule_of
from dobandit.policies.policy import Policy
from dobandit.policies.rules.own import Own
from dobandit.policies.rules.rule import Rule
from dobandit.worlds.truth import Truth

if TYPE_CHECKING:
    from dobandit.experiments.judge import Judge
    from dobandit.experiments.searched import Run, Trace
    from dobandit.models.proxy.transfer import Transfer

_ROWS = 20_000  # of the first run that are held against the assumptions


class Diagnostics(NamedTuple):
    contradictions: list[str]
    transfer: Transfer | None


class Played(NamedTuple):
    record: loop.Record
    setup: Setup
    rule: Rule | Own
    compiled: bool
    ending: Ending | None = None


Kept = tuple["loop.Record | Trace", Ending | None]
"""All that outlasts a run."""


class Contest(NamedTuple):
    """One policy in one world. A run's randomness depends only on the seed, the world's place and the run."""

    world: Truth
    policy: Policy
    setup: Setup
    seed: int
    place: int
    ends: Ints
    floor: float = 0.0
    judge: Judge | None = None
    """Only with the goal "best"."""

    def play(self, run: int, rows: int = 0, check: Callable[[], None] = lambda: None) -> Played:
        """`rows` asks for the first so many rows, in place of an ending."""
        setup, policy_rng, world_rng = self._dealt(run)
        world = self.world.lasting(int(self.ends[-1])).start(setup, world_rng)
        rule = rule_of(self.policy, weighted(setup))
        play = partial(
            loop.run,
            world=world,
            setup=setup,
            rngs=(policy_rng, world_rng),
            ends=self.ends,
            rows=rows,
            check=check,
        )
        if self.judge is None:
            return Played(play(rule, floor=self.floor), setup, rule, can_compile(rule) and can_compile(world))

        from dobandit.experiments.looks import Looks
        from dobandit.experiments.recorder import Recorder

        looks = Looks(setup, self.judge, check)
        recorder = Recorder(rule, setup, self.judge.rounds, self.floor, None if rows else looks.look_if_due)
        record = play(recorder)
        return Played(
            record, setup, rule, compiled=False, ending=None if rows else looks.ending(recorder, world_rng)
        )

    def kept(self, run: int, check: Callable[[], None]) -> tuple[Kept, bool]:
        """Play a run. Returns what is kept of it, and whether it was compiled."""
        if not self.setup.searched:
            played = self.play(run, check=check)
            return (played.record, played.ending), played.compiled
        searched = self._searched(run)
        return (searched.play(self.ends, check), searched.ending() if self.judge else None), False

    def play_block(self, runs: range, check: Callable[[], None] = lambda: None) -> list[Kept]:
        return [self.kept(run, check)[0] for run in runs]

    def _dealt(self, run: int) -> tuple[Setup, Generator, Generator]:
        """The run's setup, and the policy's and the world's random numbers."""
        policy_rng, world_rng, log_rng = (generator(self.seed, self.place, run, part) for part in range(3))
        logs = read_logs(self.world.logs(log_rng), self.world.problem)
        setup = replace(
            self.setup,
            logs=logs,
            seed=int(log_rng.integers(2**63)),
            propensities=self.judge is not None,
            goal="best" if self.judge and follows_goal(self.policy) else "reward",
        )
        return setup, policy_rng, world_rng

    def _searched(self, run: int) -> Run:
        from dobandit.experiments.searched import Run
        from dobandit.live.terms import Terms

        setup, _, world_rng = self._dealt(run)
        terms = Terms(setup, self.policy, self.floor, None, None)
        return Run(self.world, terms, world_rng, self.judge.tolerance if self.judge else None)

    def diagnostics(self) -> Diagnostics:
        """What an agent's summary would say after the first run, which is played again to see its rows."""
        from dobandit.analysis.analysis import Analysis
        from dobandit.analysis.contradictions import sentences
        from dobandit.analysis.study import with_results

        if self.setup.searched:
            searched = self._searched(0)
            searched.play(self.ends[-1:].clip(max=_ROWS), lambda: None)
            return Diagnostics(searched.reading().contradictions(), None)
        if self.setup.problem.has_proxy:
            rule = self.play(0, rows=1).rule
            if isinstance(rule, Own):
                return Diagnostics([], None)
            return Diagnostics(list(rule.belief().doubts), rule.belief().transfer)
        record, setup, *_ = self.play(0, min(int(self.ends[-1]), _ROWS))
        rows = len(record.first_arms)
        setup = with_results(
            setup,
            setup.rows(record.first_arms, np.empty((rows, 0)), record.first_observations, np.ones(rows)),
        )
        return Diagnostics(sentences(setup.problem, setup.logs, Analysis(setup).mends), None)
