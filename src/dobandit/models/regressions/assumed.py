"""All that the regressions take from a problem, as plain numbers. Sets of variables are bits, by their slots."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_
from typing import Literal, NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.data.setup import Setup
from dobandit.diagrams.graph import closure
from dobandit.models.regressions import bases
from dobandit.models.regressions.waves import Extent
from dobandit.problems.levers import ends
from dobandit.problems.ranges import Range


class Mend(NamedTuple):
    """A change to the assumptions that the rows demand."""

    kind: Literal["edge", "hidden cause", "shift"]
    variable: int
    other: int
    """The edge's cause, the lever that shares the hidden cause, or the log in which the variable differs."""
    strength: float
    """The log odds by which the evidence passes its bar."""


class Assumed(NamedTuple):
    parents: tuple[int, ...]
    siblings: tuple[int, ...]
    levels: tuple[bases.Levels | None, ...]
    """`None` for a number."""
    hidden: int
    reward: int
    rewards: Floats | None
    """The value of each of the reward's levels."""
    sign: float
    scale: float
    """How much a numeric reward may vary, until it has."""
    given: tuple[int, ...]
    """The variables that a context holds, in its order."""
    levers: tuple[int, ...]
    offered: int
    """The variables that some arm sets."""
    forced: int
    """Those that every arm sets."""
    randomized: int
    """Those of them that every log set too."""
    chosen_on: int
    shifted: tuple[int, ...]
    """For each log."""
    latest: int
    """The source from which on rows are a study's, and so speak for the present."""
    extents: tuple[Extent | None, ...]
    """Of each lever that is a number."""
    ignored: int = 0
    """Variables that are left out although they are recorded."""
    jumps: tuple[tuple[int, float], ...] = ()
    """A number's slot, and a threshold at which its effects jump."""

    def mended(self, mend: Mend) -> "Assumed":
        def linked(links: tuple[int, ...], place: int, member: int) -> tuple[int, ...]:
            return (*links[:place], links[place] | 1 << member, *links[place + 1 :])

        kind, variable, other, _ = mend
        if kind == "edge" and not closure(self.parents, 1 << other, -1) >> variable & 1:
            return self._replace(parents=self._opened(linked(self.parents, variable, other)))
        if kind == "shift":
            return self._replace(shifted=linked(self.shifted, other, variable))
        return self._replace(siblings=linked(linked(self.siblings, variable, other), other, variable))

    def _opened(self, parents: tuple[int, ...]) -> tuple[int, ...]:
        """A variable that only now reaches the reward may depend on the context, and on any lever that is always set.

        Nothing rested on its stated causes before. If they lack a lever, that lever's effect through it would be lost.
        """
        causes = self.randomized | sum(1 << slot for slot in self.given)
        before = closure(self.parents, 1 << self.reward | self.offered, -1)
        new = closure(parents, 1 << self.reward, -1) & ~before & ~closure(parents, causes, -1)
        return tuple(own | causes * (new >> slot & 1) for slot, own in enumerate(parents))


def assumed(setup: Setup, given: Sequence[str]) -> Assumed:
    problem, graph, values = setup.problem, setup.problem.diagram.graph, setup.problem.reward_values
    sets = [graph.bits(names) for names in setup.by_set]
    forced = reduce(and_, sets, graph.bits(problem.manipulable))
    return Assumed(
        parents=graph.parents,
        siblings=graph.siblings,
        levels=tuple(
            bases.levels(problem.codes[name].levels) if name in problem.codes else None
            for name in graph.names
        ),
        hidden=graph.bits(problem.diagram.hidden),
        reward=graph.position[problem.reward],
        rewards=None if values is None else np.array(list(values.values()), dtype=np.float64),
        sign=setup.encoding.sign,
        scale=max([1.0, *map(problem.cost, setup.by_set)]),
        given=tuple(graph.position[name] for name in given),
        levers=tuple(graph.position[name] for name in problem.manipulable),
        offered=reduce(or_, sets, 0),
        forced=forced,
        randomized=reduce(and_, (graph.bits(names) for log in setup.logs for names in log.sets), forced),
        chosen_on=graph.bits(name for log in setup.logs for name in log.chosen_on),
        shifted=tuple(graph.bits(log.shifted) for log in setup.logs),
        latest=len(setup.logs) - any(log.is_study for log in setup.logs[-1:]),
        extents=tuple(
            Extent(*ends(own := problem.settable[name]), log=isinstance(own, Range) and own.log)
            if name in problem.numeric_levers
            else None
            for name in graph.names
        ),
    )
