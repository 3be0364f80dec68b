"""The settings that are worth reporting on, where the arms cannot be listed."""

from collections.abc import Callable

import numpy as np

from dobandit.analysis.analysis import Analysis
from dobandit.analysis.population import Population
from dobandit.arrays import Floats, Ints
from dobandit.data.logs.counts import columns_of
from dobandit.data.rows import NOT_OFFERED
from dobandit.data.space import Space, action_of
from dobandit.data.streams import generator
from dobandit.models.climbing import Peaks, climbed
from dobandit.models.regressions.forward import Forward
from dobandit.problems.problem import Arm
from dobandit.problems.ranges import Range

_UNITS = 12  # of a population, that a search averages over
_POINTS = 24, 6  # for a number between the levers and the reward: at the posterior's centre, and in a draw
_TRIED = 64  # of the latest rows' settings, from which a search starts
_RIVALS = 6  # draws whose best settings are shown
_NEAR = 0.05  # of each range, within which two settings count as one
_STAGES = 16, 16, 32, 32, 32  # The draws of a verdict. Most studies fail it with the first few.
# Those draws are widened by this, which puts the worst of them about 3 standard deviations out.
_CAUTION = 1.25
_ON_A_CURVE = 21  # settings, which are then a twentieth of the range apart
_MOST_IN_RULE = 64  # settings. A rule asks the model about each of them in every context.


class Leading:
    """Searches of a model of the analysis's rows, by context. Their answers depend on nothing but those rows."""

    def __init__(self, analysis: Analysis, space: Space) -> None:
        self._analysis, self._space, self._problem = analysis, space, analysis.problem
        self._network = analysis.deciding.network
        self._centre = Forward(self._network, self._network.free_paths(_POINTS[0]), None, 1)
        slots = [analysis.setup.encoding.slots[name] for name in self._problem.manipulable]
        seen = [
            np.empty((0, len(slots))),
            *(columns_of(log.table.tail(_TRIED), slots).T for log in analysis.setup.logs),
        ]
        self._seen = np.concatenate(seen)[-_TRIED:]
        self._found: dict[bytes, Floats] = {}

    def best(self, own: Population) -> Arm:
        return self._action(self._peak(own, self._space))

    def few(self, own: Population) -> list[Arm]:
        """The best setting, and then others that may be: some draws' best, and the best that sets each lever."""
        space, found = self._space, [self._peak(own, self._space)]
        drawn = Forward(self._network, self._network.free_paths(_POINTS[1]), generator(0), _RIVALS)
        rivals = [
            *self._peaks(drawn, own, space, found[0]).positions,
            *self._through_each_lever(own).values(),
        ]
        if not space.sets.any(axis=1).all():  # Changing nothing is on offer.
            rivals.append(np.full(len(space.axes), np.nan))
        # Through their values, so that each label has one position.
        found[0], *rivals = space.positions(space.values(np.array([found[0], *rivals])))
        for position in rivals:
            if nearest(space, np.array(found), position[None])[0] == NOT_OFFERED:
                found.append(position)
        return list(map(self._action, found))

    def curves(self, own: Population) -> dict[str, list[Arm]]:
        """For each lever, its settings from end to end, while the others stay where they are best."""
        found = {}
        for lever, position in self._through_each_lever(own).items():
            axis, name = self._space.axes[lever], self._problem.manipulable[lever]
            count = _ON_A_CURVE if isinstance(axis, Range) else len(axis)
            along = np.tile(position, (count, 1))
            along[:, lever] = np.linspace(0, 1, count)
            found[name] = distinct_arms(list(map(self._action, along)))
        return found

    def rule(self, own: Population) -> list[Arm]:
        """The best single setting for these contexts, and the best for each, or for a fair part of them."""
        contexts, space = self._some(own, _MOST_IN_RULE).units, self._space
        single = self._peak(own, space)
        starts = np.broadcast_to(single, (1, len(contexts), 1, len(single)))
        sign = self._network.assumed.sign
        peaks = climbed(space, lambda values: sign * self._centre.at(contexts, values), starts, generator(0))
        return distinct_arms([self._action(own) for own in (single, *peaks.positions[:, 0])])

    def is_within(self, own: Population, tolerance: float) -> bool:
        """Whether in none of many draws any setting beats the best one by more than this."""
        fit, best = self._analysis.regressed(by_context=True).fit, self._peak(own, self._space)
        networks = [*fit.rough, *fit.plausible]
        for stage, draws in enumerate(_STAGES):
            network = networks[stage % len(networks)]
            drawn = Forward(network, network.free_paths(_POINTS[1]), generator(0, stage), draws, _CAUTION)
            kept = self._scorer(drawn, own)(self._space.values(best)[None, None])[0] - self._space.cost(best)
            # Single precision must not make a setting beat itself.
            slack = 1e-5 * self._analysis.reward_spread
            if (self._peaks(drawn, own, self._space, best).merits - kept > tolerance + slack).any():
                return False
        return True

    def _through_each_lever(self, own: Population) -> dict[int, Floats]:
        space, known, found = self._space, [self._peak(own, self._space)], {}
        for lever in np.flatnonzero(space.sets.any(axis=0)).tolist():
            if np.isnan(known)[:, lever].all():
                known.append(self._peak(own, space._replace(sets=space.sets[space.sets[:, lever]])))
            found[lever] = next(position for position in known if not np.isnan(position[lever]))
        return found

    def _peak(self, own: Population, space: Space) -> Floats:
        if (key := own.units.tobytes() + own.counts.tobytes() + space.sets.tobytes()) not in self._found:
            self._found[key] = self._peaks(self._centre, own, space, None).positions[0]
        return self._found[key]

    def _peaks(self, forward: Forward, own: Population, space: Space, start: Floats | None) -> Peaks:
        """For each draw. Without a `start` the search is thorough."""
        if start is None:
            sets = space.sets[np.arange(len(self._seen)) % len(space.sets)]
            starts = np.where(sets, np.nan_to_num(space.positions(self._seen), nan=0.5), np.nan)
        else:
            starts = start[None]
        each = np.broadcast_to(starts[:, None], (len(starts), forward.draws, len(space.axes)))
        effort = 2 if start is None else 1
        return climbed(space, self._scorer(forward, own), each, generator(0), effort)

    def _scorer(self, forward: Forward, own: Population) -> Callable[[Floats], Floats]:
        """Gives [candidate, draw], from [candidate, draw, lever]."""
        (contexts, shares), sign = self._some(own, _UNITS), self._network.assumed.sign
        return lambda values: sign * (shares @ forward.at(contexts, values[:, None]))

    def _some(self, own: Population, count: int) -> Population:
        """At most so many contexts, with shares that add up to 1. They are evenly spaced along the first variable."""
        contexts, shares = own.units[:, : len(self._problem.context)], own.counts / own.counts.sum()
        if not contexts.shape[1]:
            return Population(contexts[:1], np.ones(1))
        if len(contexts) <= count:
            return Population(contexts, shares)
        order = np.lexsort(contexts.T[::-1])
        spots = shares[order].cumsum().searchsorted((np.arange(count) + 0.5) / count)
        return Population(contexts[order[spots]], np.full(count, 1 / count))

    def _action(self, position: Floats) -> Arm:
        return action_of(self._problem, self._space.values(position))


def nearest(space: Space, marks: Floats, positions: Floats) -> Ints:
    """For each position, the closest of the marks if that sets the same levers nearly alike, or else `NOT_OFFERED`."""
    found, least = np.full(len(positions), NOT_OFFERED), np.full(len(positions), _NEAR)
    for place, mark in enumerate(marks):
        is_closer = (distances := space.distances(positions, mark)) < least
        found[is_closer], least[is_closer] = place, distances[is_closer]
    return found


def distinct_arms(arms: list[Arm]) -> list[Arm]:
    return list({tuple(arm.items()): arm for arm in arms}.values())
