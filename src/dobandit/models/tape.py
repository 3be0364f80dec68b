"""Sums of products as steps on numbered registers, planned once and run often on many replicates.

While planning, a table holds the numbers of registers in place of values.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import opt_einsum
from numpy.typing import NDArray

from dobandit.arrays import Floats, Ints
from dobandit.compiler.marks import compiled
from dobandit.errors import TooLarge
from dobandit.identification.factors import Factor

ONE = 0
"""The register that always holds 1."""

_LEAST = 1e-100  # what a reciprocal is taken of, at least
_INSTRUCTION = np.dtype(
    [("target", np.int64), ("left", np.int64), ("right", np.int64), ("add", np.bool_), ("invert", np.bool_)],
    align=True,
)


class Stage(NamedTuple):
    """Steps that need none of each other. Each target becomes a sum of products or, with `invert`, its reciprocal."""

    targets: Ints
    left: Ints  # [term, target]
    right: Ints
    invert: bool


class Tape:
    def __init__(self, most: int) -> None:
        self.most = most
        self.registers = 1
        self.length = 0
        self._steps: list[Stage] = []

    def stages(self) -> tuple[Stage, ...]:
        """The steps in as few stages as their order and their numbers of terms allow."""
        depths, alike = np.zeros(self.registers, dtype=np.int64), defaultdict(list)
        for step in self._steps:
            depths[step.targets] = depth = max(depths[step.left].max(), depths[step.right].max()) + 1
            alike[int(depth), len(step.left), step.invert].append(step[:3])
        stages = []
        for (_, _, invert), steps in sorted(alike.items()):
            targets, left, right = map(np.hstack, zip(*steps, strict=True))
            stages.append(Stage(targets, left, right, invert))
        return tuple(stages)

    def instructions(self) -> NDArray[np.void]:
        """The steps term by term, for compiled code."""
        parts = [np.empty(0, _INSTRUCTION)]
        for targets, left, right, invert in self._steps:
            part = np.zeros(left.shape, _INSTRUCTION)
            part["target"], part["left"], part["right"], part["invert"] = targets, left, right, invert
            part["add"][1:] = True
            parts.append(part.ravel())
        return np.concatenate(parts)

    def allocate(self, shape: Sequence[int]) -> Any:
        size = self._afford(shape)
        self.registers += size
        return np.arange(self.registers - size, self.registers).reshape(shape)

    def reciprocal(self, table: Any) -> Any:
        result = self.allocate(table.shape)
        self._emit(result, table, ONE, invert=True)
        return result

    def contract(self, factors: Sequence[Factor], keep: Sequence[Hashable]) -> Any:
        """As `factors.contract`."""
        pending = list(factors) or [Factor((), np.array(ONE))]
        if len(pending) > 2:
            symbols = {
                axis: index for index, axis in enumerate({a: 0 for factor in pending for a in factor.axes})
            }
            operands = [part for axes, table in pending for part in (table, [symbols[axis] for axis in axes])]
            path, _ = opt_einsum.contract_path(
                *operands, [symbols[a] for a in keep if a in symbols], optimize="greedy"
            )
            for step in path[:-1]:
                taken = [pending.pop(index) for index in sorted(step, reverse=True)]
                pending.append(
                    self._multiplied(taken, {*keep, *(axis for rest in pending for axis in rest.axes)})
                )
        return _aligned(self._multiplied(pending, set(keep)), keep)

    def _multiplied(self, factors: list[Factor], needed: set[Hashable]) -> Factor:
        while len(factors) > 2:
            later = needed.union(*(factor.axes for factor in factors[2:]))
            factors = [self._multiplied(factors[:2], later), *factors[2:]]
        sizes = {axis: size for axes, table in factors for axis, size in zip(axes, table.shape, strict=True)}
        kept = tuple(axis for axis in sizes if axis in needed)
        if len(factors) == 1 and len(kept) == len(sizes):
            return factors[0]
        order = [*(axis for axis in sizes if axis not in needed), *kept]
        self._afford(list(sizes.values()))
        result = self.allocate([sizes[axis] for axis in kept])
        left, right, *_ = (*(_aligned(factor, order) for factor in factors), ONE)
        self._emit(result, left, right)
        return Factor(kept, result)

    def _afford(self, shape: Sequence[int]) -> int:
        if max(self.length, self.registers) + (size := math.prod(shape)) > self.most:
            raise TooLarge(f"This needs more than {self.most:,} states.")
        return size

    def _emit(self, targets: Any, left: Any, right: Any, invert: bool = False) -> None:
        _, left, right = (
            part.reshape(-1, targets.size) for part in np.broadcast_arrays(targets, left, right)
        )
        self._steps.append(Stage(targets.ravel(), left, right, invert))
        self.length += left.size


def _aligned(factor: Factor, order: Sequence[Hashable]) -> Any:
    axes, table = factor
    turned = np.transpose(table, [axes.index(axis) for axis in order if axis in axes])
    return np.expand_dims(turned, [index for index, axis in enumerate(order) if axis not in axes])


def run_stages(stages: Sequence[Stage], registers: Floats) -> None:
    """`registers` is [register, replicate]."""
    registers[ONE] = 1.0
    for targets, left, right, invert in stages:
        sums = np.add.reduce(registers.take(left, axis=0) * registers.take(right, axis=0))
        registers[targets] = 1 / np.maximum(sums, _LEAST) if invert else sums


@compiled
def run(instructions: NDArray[np.void], registers: Floats) -> None:
    """The same for compiled code, which is faster without NumPy's temporary arrays."""
    for index in range(len(instructions)):
        step = instructions[index]
        target, left, right = registers[step["target"]], registers[step["left"]], registers[step["right"]]
        if step["add"]:
            for replicate in range(len(target)):
                target[replicate] += left[replicate] * right[replicate]
        elif step["invert"]:
            for replicate in range(len(target)):
                target[replicate] = 1 / max(left[replicate], _LEAST)
        else:
            for replicate in range(len(target)):
                target[replicate] = left[replicate] * right[replicate]
