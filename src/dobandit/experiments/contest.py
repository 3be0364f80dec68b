"""One policy in one world, ready to play any of its runs."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Ints
from dobandit.compiler.kernels import is_compiled
from dobandit.data.logs.log import read_logs
from dobandit.experiments import loop
from dobandit.policies.catalogue import started
from dobandit.policies.policy import Policy, Setup, State, generator
from dobandit.worlds.truth import Truth


class Findings(NamedTuple):
    contradictions: list[str]
    transfer: Any


class Played(NamedTuple):
    record: loop.Record
    setup: Setup
    state: State
    compiled: bool


class Contest(NamedTuple):
    """One policy in one world. A run's randomness depends only on the seed, the world's place and the run."""

    world: Truth
    policy: Policy
    setup: Setup
    seed: int
    place: int
    ends: Ints

    def play(self, run: int, rows: int = 0) -> Played:
        policy_rng, world_rng, log_rng = (generator(self.seed, self.place, run, part) for part in range(3))
        logs = read_logs(self.world.logs(log_rng), self.world.problem)
        setup = replace(self.setup, logs=logs, seed=int(log_rng.integers(2**63)))
        world, state = self.world.start(setup, world_rng), started(self.policy, setup)
        record = loop.run(self.policy, state, world, setup, (policy_rng, world_rng), self.ends, rows)
        return Played(record, setup, state, is_compiled(state) and is_compiled(world))

    def play_block(self, runs: range) -> list[loop.Record]:
        return [self.play(run).record for run in runs]

    def findings(self) -> Findings:
        """What an agent's summary would say after the first run, which is played again to see its rows."""
        from dobandit.policies.assumptions import RECENT, contradicted
        from dobandit.policies.transfer_view import transfer_of

        record, setup, state, _ = self.play(0, min(int(self.ends[-1]), RECENT))
        found = contradicted(setup, state, record.rows[:, -1].astype(np.int64), record.rows[:, :-1])
        return Findings(found, transfer_of(setup.problem, state))
