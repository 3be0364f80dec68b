"""A source's rows, and formulas evaluated on their counts."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.diagrams.graph import Graph, members
from dobandit.errors import TooLarge
from dobandit.identification.evaluation import Evaluator
from dobandit.identification.expressions import Expression, Term
from dobandit.identification.factors import MAX_CELLS, Factor, contract


class Sample(NamedTuple):
    """Rows as columns of levels' positions, with -1 where unrecorded, and how much each row counts."""

    columns: Mapping[str, Any]
    weights: Floats

    def cells(self, sizes: Mapping[str, int]) -> Ints:
        """Each row's flat position in a table over these variables, or -1 if the row lacks one."""
        if (total := math.prod(sizes.values())) > MAX_CELLS:
            raise TooLarge(
                f"A term needs {total:,} states, and the limit is {MAX_CELLS:,}. Merge some levels."
            )
        cells = np.zeros(len(self.weights), dtype=np.int64)
        lacking = np.zeros(len(self.weights), dtype=bool)
        for name, size in sizes.items():
            column = self.columns.get(name, -1)
            cells *= size
            cells += column
            lacking |= np.less(column, 0)
        cells[lacking] = -1
        return cells


def samples_of(term: Term, logs: Sequence[Hashable]) -> list[int]:
    """The sources whose rows a term counts. Sources with equal `logs` are parts of one log."""
    if not term.needs_whole_log:
        return term.source_numbers
    whole = {logs[number] for number in term.source_numbers}
    return [number for number in range(len(logs)) if logs[number] in whole]


def divided(top: Floats, bottom: Floats) -> Floats:
    """A quotient that is 0 where nothing was counted."""
    result: Floats = np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)
    return result


class Numbers:
    """Tables of floats. A subclass says what a term is."""

    contract = staticmethod(contract)

    def reciprocal(self, table: Floats) -> Floats:
        return divided(np.ones(()), table)


class _Frequencies(Numbers):
    def __init__(self, names: Sequence[str], samples: Sequence[Sample], sizes: Mapping[str, int]) -> None:
        self.names, self.samples, self.sizes = names, samples, sizes

    def term(self, term: Term) -> Factor:
        axes = (*members(term.given), *members(term.of))
        sizes = {self.names[axis]: self.sizes[self.names[axis]] for axis in axes}
        counts = sum(
            np.bincount(sample.cells(sizes) + 1, sample.weights, math.prod(sizes.values()) + 1)[1:]
            for sample in (self.samples[number] for number in samples_of(term, range(len(self.samples))))
        )
        table = np.reshape(counts, list(sizes.values()))
        return Factor(axes, divided(table, table.sum(tuple(range(-term.of.bit_count(), 0)), keepdims=True)))


def evaluate_on(
    expression: Expression,
    graph: Graph,
    conditions: Sequence[str],
    outcome: Sequence[str],
    samples: Sequence[Sample],
    sizes: Mapping[str, int],
) -> Floats:
    names = (*conditions, *outcome)
    evaluator = Evaluator(_Frequencies(graph.names, samples, sizes))
    table = evaluator.table(expression, [graph.position[name] for name in names])
    total = table.sum(tuple(range(-len(outcome), 0)), keepdims=True)
    return np.broadcast_to(np.where(np.isclose(total, 1), table, np.nan), [sizes[name] for name in names])
