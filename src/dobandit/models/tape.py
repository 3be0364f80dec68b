"""Sums of products as a flat list of instructions, planned once in Python and run often in compiled code.

While planning, a table holds the numbers of registers in place of values.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import opt_einsum

from dobandit.arrays import Floats, Ints
from dobandit.compiler.kernels import kernel
from dobandit.errors import TooLarge
from dobandit.identification.factors import Factor

ONE = 0
"""The register that always holds 1."""

SET, ADD, INVERT = range(3)


class Tape:
    def __init__(self, most: int) -> None:
        self.most = most
        self.registers = 1
        self.length = 0
        self._blocks: list[Ints] = [np.empty((0, 4), dtype=np.int64)]

    @property
    def instructions(self) -> Ints:
        """Rows of operation, target, and two operands to multiply."""
        return np.concatenate(self._blocks)

    def allocate(self, shape: Sequence[int]) -> Any:
        size = self._afford(shape)
        self.registers += size
        return np.arange(self.registers - size, self.registers).reshape(shape)

    def reciprocal(self, table: Any) -> Any:
        result = self.allocate(table.shape)
        self._emit(INVERT, result, table, ONE)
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
        self._emit(ADD, result, left, right)
        self._blocks[-1][: result.size, 0] = SET
        return Factor(kept, result)

    def _afford(self, shape: Sequence[int]) -> int:
        if max(self.length, self.registers) + (size := math.prod(shape)) > self.most:
            raise TooLarge(f"This needs more than {self.most:,} states.")
        return size

    def _emit(self, *columns: Any) -> None:
        self._blocks.append(np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, 4))
        self.length += len(self._blocks[-1])


def _aligned(factor: Factor, order: Sequence[Hashable]) -> Any:
    axes, table = factor
    turned = np.transpose(table, [axes.index(axis) for axis in order if axis in axes])
    return np.expand_dims(turned, [index for index, axis in enumerate(order) if axis not in axes])


@kernel
def run(instructions: Ints, registers: Floats) -> None:
    """`registers` is [register, replicate]."""
    for step in range(len(instructions)):
        operation = instructions[step, 0]
        target, left, right = (
            registers[instructions[step, 1]],
            registers[instructions[step, 2]],
            registers[instructions[step, 3]],
        )
        if operation == ADD:
            for replicate in range(len(target)):
                target[replicate] += left[replicate] * right[replicate]
        elif operation == SET:
            for replicate in range(len(target)):
                target[replicate] = left[replicate] * right[replicate]
        else:
            for replicate in range(len(target)):
                target[replicate] = 1 / max(left[replicate], 1e-100)
