"""Derive every arm's estimators, and lay them out as a tape."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from dobandit.arrays import Ints
from dobandit.data.origins import Origin
from dobandit.diagrams.graph import members
from dobandit.errors import TooLarge
from dobandit.identification.derivation import derivations
from dobandit.identification.evaluation import Evaluator
from dobandit.identification.expressions import Expression, Term
from dobandit.identification.factors import Factor
from dobandit.identification.samples import samples_of
from dobandit.identification.sources import Source
from dobandit.models.tape import Tape
from dobandit.models.z2.bootstrap import AXIS, TERM, Plan
from dobandit.problems.problem import Arm, Problem

MAX_SETS = 300

_MOST_ESTIMATORS = 8
_MOST_STATES = 200_000  # beyond those of the arms' own means


class _Terms(Tape):
    """A tape whose inputs are the counts of terms."""

    def __init__(self, problem: Problem, most: int) -> None:
        super().__init__(most)
        self.reward = problem.diagram.graph.position[problem.reward]
        self.sizes = [len(problem.codes.get(name, ())) for name in problem.diagram.nodes]
        self.sizes[self.reward] = 2
        self.counted: list[tuple[Term, Factor]] = []

    def term(self, term: Term) -> Factor:
        given = tuple(members(term.given))
        axes = (*given, *members(term.of))
        counts = Factor(axes, self.allocate([self.sizes[axis] for axis in axes]))
        self.counted.append((term, counts))
        return Factor(
            axes,
            self.contract([counts, Factor(given, self.reciprocal(self.contract([counts], given)))], axes),
        )


def plan(problem: Problem, arms: Sequence[Arm], origins: Sequence[Origin]) -> tuple[Plan, list[Ints]]:
    """Also, for each term, the registers of its counts, as [condition, level]."""
    graph = problem.diagram.graph
    sets = {names: len(origins) + index for index, names in enumerate(dict.fromkeys(map(tuple, arms)))}
    if len(sets) > MAX_SETS:
        raise TooLarge(
            f"The z² policies take at most {MAX_SETS} intervention sets. Set max_set_size, or use auto."
        )
    recorded = [name for name in problem.variables if name in problem.codes]
    sources = [*(origin.source for origin in origins), *(Source(names, recorded=recorded) for names in sets)]
    own_states = sum(math.prod(len(problem.codes[name]) for name in names) for names in sets)
    terms = _Terms(problem, _MOST_STATES + 8 * min(own_states, _MOST_STATES))
    evaluator = Evaluator(terms)

    def successes(names: tuple[str, ...], expression: Expression) -> Ints:
        table = evaluator.table(expression, [*map(graph.position.__getitem__, names), terms.reward])
        return np.broadcast_to(table[..., -1], [len(problem.codes[name]) for name in names])

    reward = 1 << terms.reward
    tables = {
        names: [successes(names, Term(1 << own, reward, graph.bits(names)))] for names, own in sets.items()
    }
    for names in sets:
        ways = reversed(list(derivations(problem.diagram, sources, reward, graph.bits(names), 0)))
        for expression in islice(
            dict.fromkeys(e for way in ways for e in islice(way.pooled(), _MOST_ESTIMATORS)), _MOST_ESTIMATORS
        ):
            with suppress(TooLarge):  # The arm keeps its other estimators.
                tables[names].append(successes(names, expression))
    estimators = np.full((len(arms), max(map(len, tables.values()))), -1)
    for row, arm in zip(estimators, arms, strict=True):
        spot = tuple(problem.codes[name][level] for name, level in arm.items())
        found = list(dict.fromkeys(table[spot] for table in tables[tuple(arm)]))
        row[: len(found)] = found

    logs = [*(origin.log for origin in origins), *range(-len(sets), 0)]
    fed: list[list[int]] = [[] for _ in sources]
    rows: list[tuple[int, ...]] = []
    axes: list[tuple[int, int]] = []
    counts = []
    for term, (slots, table) in terms.counted:
        strides = {slot: stride // table.itemsize for slot, stride in zip(slots, table.strides, strict=True)}
        reward_stride = strides.pop(terms.reward, 0)
        for source in samples_of(term, logs):
            fed[source].append(len(rows))
        rows.append((int(table.flat[0]), reward_stride, len(axes), len(axes) + len(strides)))
        axes += strides.items()  # type: ignore[arg-type]
        counts.append(
            table.astype(np.int64).reshape(-1, math.prod(terms.sizes[axis] for axis in members(term.of)))
        )
    return Plan(
        registers=terms.registers,
        instructions=terms.instructions(),
        terms=np.array(rows, TERM),
        axes=np.array(axes, AXIS),
        source_starts=np.cumsum([0, *map(len, fed)]),
        source_terms=np.array([term for listed in fed for term in listed], dtype=np.int64),
        estimators=estimators,
        arm_sources=np.array([sets[tuple(arm)] for arm in arms]),
    ), counts
