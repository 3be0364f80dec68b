"""One run of a policy against a world. The same loop runs compiled or as plain Python."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import are_ours, driver, explained
from dobandit.compiler.handle import Handle
from dobandit.compiler.kernels import is_compiled, kernel
from dobandit.policies.catalogue import bad_choice
from dobandit.policies.policy import Policy, Setup, State
from dobandit.worlds.truth import WorldState


class Record(NamedTuple):
    """A run, in stretches that end at the rounds in `ends`."""

    ends: Ints
    regret: Floats  # cumulative
    best: Floats  # the share of the stretch's rounds that played a best arm
    arms: Ints  # the arm of the stretch's last round
    rows: Floats  # the first rounds' observations, each followed by its arm


@kernel
def play(
    state: State,
    world: WorldState,
    policy_rng: Generator,
    world_rng: Generator,
    context: Floats,
    observation: Floats,
    arms: int,
    record: Record,
) -> bool:
    """Fill in the record. A choice that is no arm stops the run, and is left first in `record.arms`."""
    total, played, arm = 0.0, 0, 0
    for stretch, end in enumerate(record.ends):
        best = 0
        for round_ in range(played, end):
            world.begin(world_rng, context)
            arm = state.choose(policy_rng, context)
            if not 0 <= arm < arms:
                record.arms[0] = arm
                return False
            regret = world.respond(world_rng, arm, context, observation)
            if round_ < len(record.rows):
                for slot in range(len(observation)):
                    record.rows[round_, slot] = observation[slot]
                record.rows[round_, -1] = arm
            state.update(arm, context, observation)
            total += regret
            best += regret == 0
        record.regret[stretch], record.best[stretch], record.arms[stretch] = total, best / (end - played), arm
        played = end
    return True


def _play_ours(*arguments: Any) -> bool:
    """Only an entry point that counts references lets go of the generators. Our own states then do without."""
    return play(*arguments)


def run(
    policy: Policy,
    state: State,
    world: WorldState,
    setup: Setup,
    rngs: tuple[Generator, Generator],
    ends: Ints,
    rows: int = 0,
) -> Record:
    record = Record(
        ends,
        np.empty(len(ends)),
        np.empty(len(ends)),
        np.empty_like(ends),
        np.empty((rows, setup.encoding.width + 1)),
    )
    arms, widths = len(setup.arms), (len(setup.encoding.context_sizes), setup.encoding.width)
    if is_compiled(state) and is_compiled(world):
        arguments = state, world, *rngs, np.full(widths[0], np.nan), np.full(widths[1], np.nan), arms, record
        with explained():
            entry = _play_ours if are_ours(state, world) else play
            finished = driver(entry, state, world, allocates=True)(*arguments)
    else:
        handle = Handle(state, rngs[0], *widths)
        checked: Any = _Checked(policy, handle, arms)
        finished = play(checked, world, *rngs, handle.context, handle.observation, arms, record)
    if not finished:
        raise bad_choice(policy, int(record.arms[0]), arms)
    return record


class _Checked(NamedTuple):
    """A policy's handle, with the verbs of a state."""

    policy: Policy
    handle: Handle
    arms: int

    def choose(self, rng: Generator, context: Floats) -> int:
        if not isinstance(arm := self.handle.choose(), Integral):
            raise bad_choice(self.policy, arm, self.arms)
        return int(arm)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        self.handle.update(arm)
