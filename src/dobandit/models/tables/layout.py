"""Lay a network out as arrays, and plan the arms' means."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Ints
from dobandit.diagrams.graph import neighbours
from dobandit.errors import TooLarge
from dobandit.identification.factors import Factor
from dobandit.identification.sources import Source
from dobandit.models.tables.means import Program
from dobandit.models.tables.state import Network
from dobandit.models.tables.structure import Node, networks
from dobandit.models.tape import Tape
from dobandit.problems.problem import Arm, Problem

_MOST_ENTRIES = 250_000  # in one block of each table
_MOST_POOLED = 2_000_000
_MOST_CONTEXTS = 4_096
_MOST_STEPS = 2_000_000
_MOST_SETS = 2_000


class Layout(NamedTuple):
    """Regimes are the logs' sources, then the arms' sets."""

    network: Network
    program: Program
    registers: int
    entries: int
    contexts: int
    views: Ints
    arm_regimes: Ints


def lay_out(problem: Problem, arms: Sequence[Arm], logged: Sequence[Source]) -> Layout | None:
    """The most detailed network that fits the limits, if any does."""
    hidden = {name for source in logged for name in source.recorded or () if name in problem.diagram.hidden}
    for nodes in networks(problem, hidden, [name for source in logged for name in source.chosen_on]):
        try:
            return _Builder(problem, nodes).layout(arms, logged)
        except TooLarge:
            continue
    return None


class _Builder:
    def __init__(self, problem: Problem, nodes: list[Node]) -> None:
        self.problem, self.nodes = problem, nodes
        self.names = [problem.diagram.nodes[node.position] if node.position >= 0 else "" for node in nodes]
        self.number = {name: index for index, name in enumerate(self.names) if name}
        self.features = {self.number[name]: feature for feature, name in enumerate(problem.context)}
        self.parents = [[parent for parent in node.parents if parent not in self.features] for node in nodes]
        # Context with no other parents says nothing about anything else, so it needs no table.
        self.modelled = [
            index not in self.features or bool(self.parents[index]) for index in range(len(nodes))
        ]
        self.blocks = [
            modelled * node.size * math.prod(nodes[parent].size for parent in parents)
            for node, parents, modelled in zip(nodes, self.parents, self.modelled, strict=True)
        ]
        if sum(self.blocks) > _MOST_ENTRIES:
            raise TooLarge("The tables are too large.")

    def layout(self, arms: Sequence[Arm], logged: Sequence[Source]) -> Layout:
        problem, nodes = self.problem, self.nodes
        sets = {names: len(logged) + index for index, names in enumerate(dict.fromkeys(map(tuple, arms)))}
        if len(sets) > _MOST_SETS:
            raise TooLarge("There are too many sets.")
        owners, table_of = self._regimes([*logged, *map(Source, sets)])
        views = [self._views(variable) for variable in owners]
        whole = np.zeros(len(self.features), dtype=np.int64)
        for own in views:
            whole |= np.any(own, axis=0) if own else 0
        pooled = sum(self.blocks[variable] for variable, own in zip(owners, views, strict=True) if own)
        possible = math.prod(nodes[index].size for index, feature in self.features.items() if whole[feature])
        contexts = min(possible, _MOST_CONTEXTS, _MOST_POOLED // max(pooled, 1))

        tables, entries, first_view = [], 0, 1
        for variable, own in zip(owners, views, strict=True):
            tables.append(
                [variable, entries, self.blocks[variable], first_view, first_view + len(own) if own else 0]
            )
            entries, first_view = (
                entries + self.blocks[variable] * (1 + contexts * bool(own)),
                first_view + len(own),
            )
        tape = Tape(_MOST_STEPS)
        program, registers = self._program(tape, arms)
        variables, numeric = [], 0
        links: list[tuple[int, int]] = []
        for index, (node, parents) in enumerate(zip(nodes, self.parents, strict=True)):
            strides = np.cumprod([node.size, *(nodes[parent].size for parent in reversed(parents))])[-2::-1]
            binned = node.position >= 0 and self.names[index] not in (*problem.codes, problem.reward)
            ends = len(links), len(links) + len(parents)
            feature, edges = self.features.get(index, -1), numeric if binned else -1
            variables.append(
                [node.size, node.position, *ends, feature, self.modelled[index], registers[index], edges]
            )
            links += zip(parents, strides, strict=False)
            numeric += binned
        network = Network(
            np.array(variables, dtype=np.int64),
            np.array(links, dtype=np.int64).reshape(-1, 2),
            np.array(tables, dtype=np.int64),
            table_of,
            self.number[problem.reward],
        )
        all_views = np.array([whole, *(view for own in views for view in own)], dtype=np.int64)
        regimes = np.array([sets[tuple(arm)] for arm in arms])
        return Layout(network, program, tape.registers, entries, contexts, all_views, regimes)

    def _regimes(self, sources: Sequence[Source]) -> tuple[list[int], Ints]:
        """Each table's variable, and each regime's tables. A log has its own for the variables shifted in it."""
        graph = self.problem.diagram.graph
        removed = graph.everything & ~graph.bits(self.number)
        owners = list(range(len(self.nodes)))
        table_of = np.tile(owners, (len(sources), 1))
        for row, source in zip(table_of, sources, strict=True):
            do = graph.bits(source.do)
            changed = graph.bits(source.shifted) | do & removed
            changed |= neighbours(graph.children, graph.descendants(changed & removed, removed))
            for name in graph.named(changed & ~removed & ~do):
                row[self.number[name]] = len(owners)
                owners.append(self.number[name])
            row[[self.number[name] for name in graph.named(do & ~removed)]] = -1
        return owners, table_of

    def _views(self, variable: int) -> list[list[int]]:
        """Each context parent alone, pairs of them if they are few, and all together; numbers at several widths."""
        parents = [parent for parent in self.nodes[variable].parents if parent in self.features]
        if not self.modelled[variable] or not parents:
            return []
        subsets = [
            *combinations(parents, 1),
            *(combinations(parents, 2) if len(parents) <= 4 else ()),
            tuple(parents),
        ]
        views = {
            tuple(
                0 if index not in subset else 1 if self.names[index] in self.problem.codes else width
                for index in self.features
            ): None
            for subset in subsets
            for width in (1, 4, 8)
        }
        return list(map(list, views))

    def _program(self, tape: Tape, arms: Sequence[Arm]) -> tuple[Program, list[int]]:
        """Also each variable's first register."""
        problem, nodes = self.problem, self.nodes
        inputs, registers = {}, []
        for index, parents in enumerate(self.parents):
            registers.append(tape.registers)
            if self.modelled[index]:
                axes = (*parents, *([] if index in self.features else [index]))
                inputs[index] = Factor(axes, tape.allocate([nodes[axis].size for axis in axes]))
        reward = self.number[problem.reward]
        scores = Factor((reward,), tape.allocate([nodes[reward].size]))
        evidence = [index for index in self.features if self.modelled[index]]

        def factors(needed: set[int], do: dict[int, list[int]]) -> list[Factor]:
            found = []
            for index in reversed(inputs):
                if index in needed and index not in do:
                    needed.update(self.parents[index])
                    found.append(inputs[index].restricted(do))
            return found

        scale = (
            [Factor((), tape.reciprocal(tape.contract(factors(set(evidence), {}), ())))] if evidence else []
        )
        results = {}
        for names in dict.fromkeys(map(tuple, arms)):
            do = {
                self.number[name]: [problem.codes[name][level] for level in problem.settable[name]]
                for name in names
                if name in self.number
            }
            varied = [name for name in names if len(do.get(self.number.get(name, -1), ())) > 1]
            table = tape.contract(
                [scores, *factors({reward, *evidence}, do), *scale], [self.number[n] for n in varied]
            )
            spots = [{level: spot for spot, level in enumerate(problem.settable[name])} for name in varied]
            results[names] = varied, spots, np.broadcast_to(table, list(map(len, spots)))
        found = []
        for arm in arms:
            varied, spots, table = results[tuple(arm)]
            found.append(table[tuple(spot[arm[name]] for name, spot in zip(varied, spots, strict=True))])
        return Program(tape.instructions, np.array(found, dtype=np.int64), int(scores.table[0])), registers
