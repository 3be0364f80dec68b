"""Which regressions there are, and the inputs of each.

A variable that is only sometimes set is split into the *decision*, the *natural* value that it takes if left alone,
and the *actual* one (Richardson and Robins 2013). In that graph no mechanism depends on what was set, so one
factorisation serves every row: each variable given the earlier ones that it depends on (Tian and Pearl 2002).
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Bools, Floats
from dobandit.diagrams.graph import Graph, closure, members
from dobandit.models.evidence import TELLING, Evidence, telling
from dobandit.models.regressions.assumed import Assumed

_RECORDED = 0.2  # The share of the rows that must hold a variable for it to be modelled.
_AMPLE = 200  # So many rows do too, so that a long log which lacks it spoils nothing.


class Role(IntEnum):
    GIVEN = 0
    DECISION = 1
    NATURAL = 2
    ACTUAL = 3
    MASKED = 4
    """The natural value where it was left alone, and absent where it was set."""


class Column(NamedTuple):
    slot: int
    role: int
    inputs: tuple[int, ...] = ()
    """Earlier columns: a natural value's causes, or the decision and natural value behind the last two roles."""
    foreign: tuple[int, ...] = ()
    """The logs in which its mechanism may differ."""
    unrelated: tuple[int, ...] = ()
    unmoved: tuple[int, ...] = ()
    """The variables whose values, and those whose being set, are assumed to tell nothing more about it."""


def structure(assumed: Assumed, rows: Evidence) -> tuple[Column, ...]:
    """The columns, causes first. The last is the reward's."""
    split = _Split(assumed, rows)
    whole, nodes = split.graph, split.nodes
    reward, given = split.node(assumed.reward), sum(1 << split.node(slot) for slot in assumed.given)
    decisions = sum(1 << node for node, (_, role) in enumerate(nodes) if role == Role.DECISION)
    seen = sum(1 << node for node, (slot, _) in enumerate(nodes) if split.recorded >> slot & 1) | decisions
    known = given | sum(1 << split.node(slot) for slot in members(assumed.chosen_on))
    seen = (seen | given | 1 << reward) & whole.ancestors(known | 1 << reward)
    graph = whole.project(whole.everything & ~seen)
    columns: list[Column] = []
    places: dict[tuple[int, int], int] = {}

    def place(slot: int, role: int) -> int:
        """A column is made when it is first needed, so after those that it needs."""
        if (slot, role) not in places:
            if role == Role.NATURAL:
                column = regressed(slot)
            elif role in (Role.ACTUAL, Role.MASKED):
                column = Column(slot, role, (place(slot, Role.DECISION), place(slot, Role.NATURAL)))
            else:
                column = Column(slot, role)
            places[slot, role] = len(columns)
            columns.append(column)
        return places[slot, role]

    def regressed(slot: int) -> Column:
        node = nodes.index((slot, Role.NATURAL))
        earlier = seen & ((1 << node) - 1 | given | decisions)
        blanket = graph.blanket(1 << node, earlier)
        inputs, unseen = [], 0
        for other, (own, role) in ((other, nodes[other]) for other in members(blanket)):
            if role == Role.NATURAL and split.switched >> own & 1:
                unseen |= 1 << other
                # Set rows can stand in for unset ones only if the natural value's effect can be told from the actual's.
                role = Role.MASKED if blanket >> other + 1 & 1 or split.mostly_set >> own & 1 else role
            inputs.append(place(own, Role.GIVEN if given >> other & 1 else role))
        family = graph.district(1 << node, earlier | 1 << node) | graph.descendants(1 << node) & given
        behind = sum({1 << nodes[other][0] for other in members(whole.ancestors(family, ~seen))})
        # An actual value follows its natural one.
        when_set = whole.cut(into=unseen << 1) if unseen else whole

        def is_idle(other: int) -> bool:
            return other != node and not any(
                own.blanket(1 << node, conditions | 1 << other) >> other & 1
                for own, conditions in ((whole, blanket), (when_set, blanket & ~unseen))
            )

        return Column(
            slot=slot,
            role=Role.NATURAL,
            inputs=tuple(inputs),
            foreign=tuple(log for log, shifted in enumerate(assumed.shifted) if shifted & behind),
            unrelated=tuple(
                own for own in members(split.recorded & ~(1 << slot)) if is_idle(split.node(own))
            ),
            unmoved=tuple(
                own
                for own in members(split.switched & ~(1 << slot))
                if is_idle(nodes.index((own, Role.DECISION)))
            ),
        )

    place(assumed.reward, Role.NATURAL)
    return tuple(columns)


def tabulated(columns: tuple[Column, ...], rows: Evidence) -> Floats:
    """[column, row]"""
    table = np.empty((len(columns), len(rows.weights)))
    for own, (slot, role, *_) in zip(table, columns, strict=True):
        own[:] = rows.values[:, slot]
        if role in (Role.DECISION, Role.NATURAL, Role.MASKED):
            own[rows.was_set[:, slot] != (role == Role.DECISION)] = np.nan
    return table


class _Split:
    """The graph with each lever split as far as the rows and the arms require."""

    def __init__(self, assumed: Assumed, rows: Evidence) -> None:
        def bits(flags: Bools | np.bool_) -> int:
            return sum(1 << slot for slot in np.flatnonzero(flags).tolist())

        levers = (assumed.offered | bits(rows.was_set.any(axis=0))) & ~(1 << assumed.reward)
        levers &= ~sum(1 << slot for slot in assumed.given)
        self.forced = assumed.forced & bits(rows.was_set.all(axis=0))
        self.switched = levers & ~self.forced
        self.mostly_set = bits(2 * rows.weights @ rows.was_set >= rows.weights.sum())
        self.recorded = bits(_recorded(rows)) & ~(assumed.hidden & bits(np.isnan(rows.values).all(axis=0)))
        self.recorded &= ~assumed.ignored
        self.nodes = list(self._nodes(assumed))
        self._places = {own: node for node, own in enumerate(self.nodes)}
        parents, siblings = [0] * len(self.nodes), [0] * len(self.nodes)
        for node, (slot, role) in enumerate(self.nodes):
            if role == Role.ACTUAL:
                parents[node] = 0b11 << node - 2
            elif role == Role.NATURAL:
                parents[node] = sum(1 << self.node(other) for other in members(assumed.parents[slot]))
                others = members(assumed.siblings[slot] & ~self.forced)
                siblings[node] = sum(1 << self._places[other, Role.NATURAL] for other in others)
        self.graph = Graph(list(map(str, self.nodes)), parents, siblings)

    def node(self, slot: int) -> int:
        """The one that the variable's effects see."""
        return self._places[slot, self._roles(slot)[-1]]

    def _roles(self, slot: int) -> tuple[Role, ...]:
        if self.switched >> slot & 1:
            return Role.DECISION, Role.NATURAL, Role.ACTUAL
        return (Role.DECISION,) if self.forced >> slot & 1 else (Role.NATURAL,)

    def _nodes(self, assumed: Assumed) -> Iterator[tuple[int, int]]:
        """What was settled before the arm was chosen comes first. A cause has fewer ancestors than its effect."""
        early = closure(assumed.parents, assumed.chosen_on | sum(1 << slot for slot in assumed.given), -1)

        def rank(slot: int) -> tuple[bool, int]:
            return not early >> slot & 1, closure(assumed.parents, 1 << slot, -1).bit_count()

        for slot in sorted(range(len(assumed.parents)), key=rank):
            yield from ((slot, role) for role in self._roles(slot))


def _recorded(rows: Evidence) -> Bools:
    """Whether each variable is recorded often enough, and its absence seems to say nothing."""
    absent = np.isnan(rows.values)
    recorded = rows.weights @ (~absent & ~rows.was_set) >= _RECORDED * (rows.weights @ ~rows.was_set)
    recorded |= rows.weights @ (~absent & ~rows.was_set) >= _AMPLE
    for source in np.unique(rows.sources[absent[:, recorded].any(axis=1)]):
        own = rows.only(rows.sources == source)
        for slot in np.flatnonzero(
            recorded & np.isnan(own.values).any(axis=0) & ~np.isnan(own.values).all(axis=0)
        ):
            weights = own.weights * ~own.was_set[:, slot]
            recorded[slot] = telling(own.values, weights, int(slot)).max() <= TELLING
    return recorded
