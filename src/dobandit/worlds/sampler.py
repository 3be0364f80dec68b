"""A causal model laid out flat, so that compiled code can draw from it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dobandit.arrays import Floats, Ints
from dobandit.compiler.drivers import tiered
from dobandit.compiler.marks import compiled
from dobandit.data.rows import MAX_BLOCK, Rows
from dobandit.data.setup import Setup
from dobandit.problems.levels import Codes
from dobandit.worlds.model import Model, causes

_HIDDEN = -1
_VARIABLE = np.dtype(
    [(field, np.int64) for field in ("size", "table", "readings", "slot", "first_parent", "end_of_parents")],
    align=True,
)


@compiled
class Sampler(NamedTuple):
    """Variables are numbered causes first, and the first `early` are drawn before the arm is chosen."""

    variables: NDArray[np.void]
    parents: Ints
    cumulative: Floats
    readings: Floats
    settings: Ints  # [arm, variable]: the level that is set, or -1
    context: Ints
    early: int
    reward: int
    scores: Floats
    regrets: Floats  # [context, arm]
    values: Ints  # [round of the present block, variable]

    def begin(self, rng: Generator, contexts: Floats) -> None:
        if self.early:
            _begin(self, rng, contexts)

    def respond(self, rng: Generator, rows: Rows, regrets: Floats) -> None:
        _respond(self, rng, rows.actions.arms, rows.observations, regrets)


@tiered
def _begin(world: Sampler, rng: Generator, contexts: Floats) -> None:
    for row in range(len(contexts)):
        begin_round(world, rng, row, contexts)


@tiered
def _respond(world: Sampler, rng: Generator, arms: Ints, observations: Floats, regrets: Floats) -> None:
    for row in range(len(arms)):
        regrets[row] = world.regrets[finish_round(world, rng, row, arms[row], observations), arms[row]]


@compiled
def begin_round(world: Sampler, rng: Generator, row: int, contexts: Floats) -> None:
    for variable in range(world.early):
        world.values[row, variable] = _draw(world, rng, row, variable)
    for index in range(len(world.context)):
        contexts[row, index] = _reading(world, row, world.context[index])


@compiled
def finish_round(world: Sampler, rng: Generator, row: int, arm: int, observations: Floats) -> int:
    """Write the round's observation. Returns its context's place among all contexts."""
    for variable in range(len(world.variables)):
        if variable >= world.early:
            level = world.settings[arm, variable]
            world.values[row, variable] = level if level >= 0 else _draw(world, rng, row, variable)
        if world.variables[variable]["slot"] != _HIDDEN:
            observations[row, world.variables[variable]["slot"]] = _reading(world, row, variable)
    observations[row, -1] = world.scores[world.values[row, world.reward]]
    cell = 0
    for index in range(len(world.context)):
        cell = cell * world.variables[world.context[index]]["size"] + world.values[row, world.context[index]]
    return cell


@compiled
def _reading(world: Sampler, row: int, variable: int) -> float:
    return world.readings[world.variables[variable]["readings"] + world.values[row, variable]]


@compiled
def _draw(world: Sampler, rng: Generator, row: int, variable: int) -> int:
    own, setting = world.variables[variable], 0
    for link in range(own["first_parent"], own["end_of_parents"]):
        parent = world.parents[link]
        setting = setting * world.variables[parent]["size"] + world.values[row, parent]
    start, chance, level = own["table"] + setting * own["size"], rng.random(), 0
    for entry in range(start, start + own["size"] - 1):
        level += int(world.cumulative[entry] <= chance)
    return level


def sampler(
    model: Model, readings: Mapping[str, Floats], rewards: Floats, regrets: Floats, setup: Setup
) -> Sampler:
    """`readings` says how each level of an observed variable appears in a row, and `rewards` what it is worth."""
    problem = setup.problem
    early = causes(model, problem.context)
    names = list(dict.fromkeys([*early, *causes(model, problem.variables)]))
    number = {name: index for index, name in enumerate(names)}
    variables = np.zeros(len(names), _VARIABLE)
    variables["size"] = [len(model[name].levels) for name in names]
    variables["slot"] = [setup.encoding.slots[name] if name in readings else _HIDDEN for name in names]
    variables["table"][1:] = np.cumsum([model[name].table.size for name in names])[:-1]
    variables["readings"][1:] = variables["size"].cumsum()[:-1]
    variables["end_of_parents"] = np.cumsum([len(model[name].parents) for name in names])
    variables["first_parent"][1:] = variables["end_of_parents"][:-1]
    below = [model[name].table.cumsum(axis=-1) for name in names]
    codes = {name: Codes(name, model[name].levels) for name in problem.manipulable}
    settings = np.full((len(setup.arms), len(names)), -1)
    for row, arm in zip(settings, setup.arms, strict=True):
        for name, level in arm.items():
            row[number[name]] = codes[name].of(level)
    return Sampler(
        variables=variables,
        parents=np.array(
            [number[parent] for name in names for parent in model[name].parents], dtype=np.int64
        ),
        cumulative=np.concatenate([(table / table[..., -1:]).ravel() for table in below]),
        readings=np.concatenate(
            [readings.get(name, np.full(len(model[name].levels), math.nan)) for name in names]
        ),
        settings=settings,
        context=np.array([number[name] for name in problem.context], dtype=np.int64),
        early=len(early),
        reward=number[problem.reward],
        scores=setup.encoding.sign * rewards,
        regrets=regrets,
        values=np.zeros((MAX_BLOCK, len(names)), dtype=np.int64),
    )
