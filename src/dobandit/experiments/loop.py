"""One run of a rule against a world. The same loop runs compiled or as plain Python."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import driver, explained, tiered
from dobandit.compiler.marks import borrowed, can_compile, compiled
from dobandit.data.rows import MAX_BLOCK, Actions, Rows
from dobandit.data.setup import Setup
from dobandit.policies.rules.own import Called, Own
from dobandit.policies.rules.rule import Rule, next_block
from dobandit.worlds.truth import WorldState

_SLICE_SECONDS = 0.1  # Compiled code hears no Ctrl-C, so it comes back this often.
_FIRST_SLICE = 200_000  # rounds times arms and values in a row: a few milliseconds

_PROGRESS = np.dtype([("played", np.int64), ("stretch", np.int64), ("regret", np.float64)], align=True)


class Record(NamedTuple):
    """A run, in stretches that end at the rounds in `ends`."""

    ends: Ints
    regret: Floats  # cumulative
    best: Floats  # the share of the stretch's rounds that played a best arm
    arms: Ints  # the arm of the stretch's last round
    first_arms: Ints  # of as many of the first rounds as were asked for
    first_observations: Floats


class Run(NamedTuple):
    offered: Floats  # the values of the arms on offer
    floor: float
    block: Rows  # room for the present rounds
    regrets: Floats  # theirs
    record: Record
    progress: NDArray[np.void]  # one record


def run(
    rule: Rule | Own,
    world: WorldState,
    setup: Setup,
    rngs: tuple[Generator, Generator],
    ends: Ints,
    *,
    floor: float = 0.0,
    rows: int = 0,
    check: Callable[[], None] = lambda: None,
) -> Record:
    """`rngs` are the rule's and the world's. `check` is called now and then, and may raise to stop the run."""
    state = _fresh(setup, ends, floor, rows)
    loop = play
    if can_compile(rule) and can_compile(world):
        loop = driver(play, rule, world)
    else:
        rule = interpreted(rule)
    size = max(
        _FIRST_SLICE // (len(setup.arms) + setup.encoding.width + len(setup.encoding.context_names) ** 2), 1
    )
    while (played := state.progress[0]["played"]) < ends[-1]:
        check()
        start = perf_counter()
        with explained():
            loop(rule, world, *rngs, state, min(played + size, ends[-1]))
        size = max(min(8 * size, int(size * _SLICE_SECONDS / (perf_counter() - start + 1e-9))), 1)
    return state.record


def interpreted(rule: Rule | Own) -> Rule | Own:
    """The rule as plain Python calls it."""
    return rule._replace(state=Called(rule.state, rule.arms)) if isinstance(rule, Own) else rule


def blank_rows(setup: Setup, size: int) -> Rows:
    return setup.rows(
        arms=np.zeros(size, dtype=np.int64),
        contexts=np.full((size, len(setup.encoding.context_names)), np.nan),
        observations=np.full((size, setup.encoding.width), np.nan),
        weights=np.ones(size),
    )


def play(
    rule: Rule | Own, world: WorldState, rule_rng: Generator, world_rng: Generator, run: Run, until: int
) -> None:
    """Play whole blocks until this round has passed. Within a block, the rule learns nothing."""
    rule, world, rule_rng, world_rng, run = borrowed((rule, world, rule_rng, world_rng, run))
    played, last, size = int(run.progress[0]["played"]), int(run.record.ends[-1]), 0
    rows, regrets = run.block, run.regrets
    while played < until:
        wanted = min(next_block(rule.lag, played), last - played)
        if wanted != size:
            size, rows, regrets = wanted, _first(run.block, wanted), run.regrets[:wanted]
        world.begin(world_rng, rows.contexts)
        chances = rule.chances(rule_rng, rows.contexts if rows.contexts.shape[1] else rows.contexts[:1])
        _pick(rule_rng, chances, run.floor, run.offered, played, rows)
        world.respond(world_rng, rows, regrets)
        _note(run.record, run.progress, rows, regrets)
        rule.update(rule_rng, rows)
        played += size


@compiled
def _first(rows: Rows, size: int) -> Rows:
    return Rows(
        order=rows.order[:size],
        actions=Actions(rows.actions.values[:size], rows.actions.arms[:size]),
        contexts=rows.contexts[:size],
        observations=rows.observations[:size],
        weights=rows.weights[:size],
        propensities=rows.propensities[:size],
    )


@tiered
def _pick(rng: Generator, chances: Floats, floor: float, offered: Floats, played: int, rows: Rows) -> None:
    """Draw each round's action. Rounds without a context share one row of chances."""
    arms = chances.shape[1]
    for row in range(len(rows.order)):
        own, left, arm = min(row, len(chances) - 1), rng.random(), 0
        for arm in range(arms):
            left -= (1 - floor) * chances[own, arm] + floor / arms
            if left < 0:
                break
        rows.order[row], rows.actions.arms[row] = played + row + 1, arm
        for lever in range(offered.shape[1]):
            rows.actions.values[row, lever] = offered[arm, lever]


@tiered
def _note(record: Record, progresses: NDArray[np.void], rows: Rows, regrets: Floats) -> None:
    progress = progresses[0]
    for row in range(len(regrets)):
        played, stretch = progress["played"], progress["stretch"]
        if played < len(record.first_arms):
            record.first_arms[played] = rows.actions.arms[row]
            for slot in range(rows.observations.shape[1]):
                record.first_observations[played, slot] = rows.observations[row, slot]
        progress["played"], progress["regret"] = played + 1, progress["regret"] + regrets[row]
        record.best[stretch] += 1.0 if regrets[row] == 0 else 0.0
        if played + 1 == record.ends[stretch]:
            record.regret[stretch], record.arms[stretch] = progress["regret"], rows.actions.arms[row]
            record.best[stretch] /= played + 1 - (record.ends[stretch - 1] if stretch else 0)
            progress["stretch"] = stretch + 1


def _fresh(setup: Setup, ends: Ints, floor: float, rows: int) -> Run:
    block = blank_rows(setup, MAX_BLOCK)
    record = Record(
        ends=ends,
        regret=np.empty(len(ends)),
        best=np.zeros(len(ends)),
        arms=np.empty_like(ends),
        first_arms=np.empty(rows, dtype=np.int64),
        first_observations=np.empty((rows, setup.encoding.width)),
    )
    return Run(setup.actions.values, floor, block, np.empty(MAX_BLOCK), record, np.zeros(1, _PROGRESS))
