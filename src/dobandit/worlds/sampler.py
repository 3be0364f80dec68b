"""A causal model laid out flat, so that compiled code can draw from it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import compiled, inlined
from dobandit.policies.policy import Setup
from dobandit.worlds.model import causes
from dobandit.worlds.truth import regrets

if TYPE_CHECKING:
    from dobandit.worlds.causal import CausalWorld

SIZE, TABLE, READINGS, SLOT, FIRST_PARENT, END_OF_PARENTS = range(6)


@compiled
class Sampler(NamedTuple):
    """Variables are numbered causes first, and the first `early` are drawn before the arm is chosen."""

    variables: Ints  # [variable, SIZE | TABLE | ...]; the slot of a hidden variable is -1
    parents: Ints
    cumulative: Floats
    readings: Floats
    settings: Ints  # [arm, variable]: the level that is set, or -1
    context: Ints
    early: int
    reward: int
    scores: Floats
    regrets: Floats  # [context, arm]
    values: Ints  # the present round's

    def begin(self, rng: Generator, context: Floats) -> None:
        for variable in range(self.early):
            self.values[variable] = _draw(self, rng, variable)
        for index, variable in enumerate(self.context):
            context[index] = self.readings[self.variables[variable, READINGS] + self.values[variable]]

    def respond(self, rng: Generator, arm: int, context: Floats, observation: Floats) -> float:
        for variable in range(len(self.values)):
            if variable >= self.early:
                level = self.settings[arm, variable]
                self.values[variable] = level if level >= 0 else _draw(self, rng, variable)
            if self.variables[variable, SLOT] >= 0:
                reading = self.readings[self.variables[variable, READINGS] + self.values[variable]]
                observation[self.variables[variable, SLOT]] = reading
        observation[-1] = self.scores[self.values[self.reward]]
        cell = 0
        for variable in self.context:
            cell = cell * self.variables[variable, SIZE] + self.values[variable]
        return float(self.regrets[cell, arm])


@inlined
def _draw(world: Sampler, rng: Generator, variable: int) -> int:
    row = 0
    for link in range(world.variables[variable, FIRST_PARENT], world.variables[variable, END_OF_PARENTS]):
        parent = world.parents[link]
        row = row * world.variables[parent, SIZE] + world.values[parent]
    size = world.variables[variable, SIZE]
    start = world.variables[variable, TABLE] + row * size
    chance = rng.random()
    level = 0
    for entry in range(start, start + size - 1):
        level += int(world.cumulative[entry] <= chance)
    return level


def sampler(world: CausalWorld, setup: Setup) -> Sampler:
    model, problem = world.model, world.problem
    early = causes(model, problem.context)
    names = list(dict.fromkeys([*early, *causes(model, problem.variables)]))
    number = {name: index for index, name in enumerate(names)}
    variables, tables, readings = [], [], []
    parents: list[int] = []
    cells = levels = 0
    for name in names:
        mechanism = model[name]
        size, slot = len(mechanism.levels), setup.encoding.slots[name] if name in world.readings else -1
        variables.append([size, cells, levels, slot, len(parents), len(parents) + len(mechanism.parents)])
        parents += [number[parent] for parent in mechanism.parents]
        below = mechanism.table.cumsum(axis=-1)
        tables.append((below / below[..., -1:]).ravel())
        readings.append(world.readings.get(name, np.full(size, math.nan)))
        cells, levels = cells + mechanism.table.size, levels + size
    settings = np.full((len(setup.arms), len(names)), -1)
    for row, arm in zip(settings, setup.arms, strict=True):
        for name, level in arm.items():
            row[number[name]] = world.codes[name].of(level)
    arms = world.contenders(setup)
    shortfalls = regrets(problem, arms, world.means(arms, problem.context)).reshape(-1, len(arms))
    return Sampler(
        np.array(variables),
        np.array(parents, dtype=np.int64),
        np.concatenate(tables),
        np.concatenate(readings),
        settings,
        np.array([number[name] for name in problem.context], dtype=np.int64),
        len(early),
        number[problem.reward],
        setup.encoding.sign * world.rewards,
        shortfalls[:, : len(setup.arms)].copy(),
        np.zeros(len(names), dtype=np.int64),
    )
