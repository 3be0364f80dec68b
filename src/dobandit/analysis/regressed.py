"""Arms' means from regressions that are fitted afresh to all the rows."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy.special import ndtri

from dobandit.analysis.nearby import Misses, held_against
from dobandit.analysis.population import Population, averaged
from dobandit.arrays import Floats, Ints, parts
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.diagrams.graph import closure
from dobandit.models.regressions.assumed import Assumed, Mend, assumed
from dobandit.models.regressions.forward import Forward
from dobandit.models.regressions.misfit import mended
from dobandit.models.regressions.model import add_the_rest, sampled
from dobandit.models.regressions.network import Care, Network, fitted
from dobandit.models.regressions.smooth import FEW_ROWS
from dobandit.models.regressions.structure import Role, structure

# Where a decision may take a small effect for none, an interval has to allow for it.
_CARE = Care(terms=256, rows_for_term=2, least_scale=0.9, tolerance=0.2)
_WORK = 60_000_000  # Values in all the draws of the means, which take about a second,
_UNITS = 24, 512  # though each draw looks at no fewer units than these, and no more.
_POINTS = 12, 48  # for numbers between the arm and the reward: with many units or much work, and otherwise
_WORTH = 1.4  # Numeric mediators are relied on for an arm only if its interval is wider by this factor without them.
_TESTED_ROWS = 10_000  # They show any fault that is larger than the roughness which the tests allow for.
_TURNS = 64  # Rows take turns with so many sets of points, so that the error of one set is no bias.
_ROUGHNESS = 2.0  # A peak that the runs have missed is likely to be narrower than the bends they show.
_FITS = 4  # with different scales, whose draws are mixed
_CONFLICT = 0.01  # the chance that two right models seem to differ

Picks = Callable[[Floats], Ints]
"""[rule, unit]: the arm that each rule picks for [unit, given variable]."""


def tested(setup: Setup, given: Sequence[str], known: Sequence[Mend]) -> list[Mend]:
    """What the rows say against the assumptions, by quicker fits than would serve for the means."""
    own, rows = reduce(Assumed.mended, known, assumed(setup, given)), sampled(setup, _TESTED_ROWS)
    claims = len(setup.logs) > 1 or any(column.unrelated or column.unmoved for column in structure(own, rows))
    return mended(own, rows, _CARE._replace(selects=True), None)[1] if claims else []


class Fit:
    """`given` are the variables that a unit holds, and `known` the faults that were found already."""

    def __init__(self, setup: Setup, given: Sequence[str], known: Sequence[Mend], care: Care = _CARE) -> None:
        self._setup, self.rows = setup, sampled(setup)
        self._first, self.mends = mended(
            reduce(Assumed.mended, known, assumed(setup, given)), self.rows, care, None
        )

    @cached_property
    def network(self) -> Network:
        add_the_rest(self._first, self._setup)
        return self._first

    @cached_property
    def plausible(self) -> list[Network]:
        """The fit and, while a process's scales are in doubt, some with other scales."""
        return [self.network, *(own for draw in range(1, _FITS) for own in self._varied(scales=draw))]

    @cached_property
    def rough(self) -> list[Network]:
        """Likewise one with shorter lengths, which allows for a peak between the runs."""
        return self._varied(roughness=_ROUGHNESS)

    def _varied(self, **changes: Any) -> list[Network]:
        own = self.network.assumed
        is_in_doubt = any(own.extents) and len(self.rows.weights) <= FEW_ROWS
        return [fitted(own, self.rows, _CARE._replace(**changes), None)] if is_in_doubt else []

    def at(self, units: Floats, actions: Floats) -> Floats:
        """Each unit's mean under its own action."""
        centre = Forward(self.network, self.network.free_paths(_POINTS[0]), None, 1)
        found = np.empty(len(units))
        for turn in range(min(_TURNS, len(units))):
            own = slice(turn, None, _TURNS)
            found[own] = centre.at(units[own], actions[None, own, None], turn)[0, :, 0]
        return found

    @cached_property
    def misses(self) -> Misses:
        """In the rows that are fair plays of some setting in the present population."""
        own, rows, encoding = self.network.assumed, self.rows, self._setup.encoding
        given, space = set(map(encoding.problem.diagram.nodes.__getitem__, own.given)), self._setup.space
        logs = [
            not shifted and set(log.chosen_on) <= given
            for log, shifted in zip(self._setup.logs, own.shifted, strict=True)
        ]
        rewards = encoding.sign * encoding.score(rows.values[:, own.reward])
        actions = np.where(rows.was_set, rows.values, np.nan)[:, own.levers]
        positions = space.positions(actions)
        is_fair = np.array(logs, dtype=bool)[rows.sources] & ~np.isnan(rewards)
        is_fair &= rows.was_set.sum(axis=1) == (~np.isnan(actions)).sum(axis=1)
        kept = np.flatnonzero(is_fair & space.holds(positions))
        forecasts = self.at(rows.values[kept][:, own.given], actions[kept])
        return Misses(positions[kept], forecasts, rewards[kept], rows.weights[kept])

    @cached_property
    def direct(self) -> Network | None:
        """Without the numeric mediators, if there are any."""
        own = self.network.assumed
        mediators = sum(
            1 << slot
            for slot, role, *_ in self.network.columns[:-1]
            if role == Role.NATURAL
            and not own.levels[slot]
            and closure(own.parents, 1 << slot, -1) & own.offered
        )
        if not mediators:
            return None
        add_the_rest(
            network := mended(own._replace(ignored=mediators), self.rows, _CARE, None)[0], self._setup
        )
        return network


class Regressed:
    def __init__(self, setup: Setup, fit: Fit) -> None:
        self.setup, self.fit = setup, fit

    def draws(self, own: Population, count: int, share: float, picks: Picks | None = None) -> Floats:
        """[draw, arm], or [draw, rule] with `picks`, for this share of the work.

        Through a numeric mediator a mean depends on the shape of its noise, which is modelled only roughly. So where
        a model without such mediators does nearly as well, or disagrees (Hausman 1978), that one answers.
        """
        if self.setup.problem.numeric_levers:
            return self._of_settings(own, count, share, picks)
        mediated = self._draws(self.network, own, count, share, picks)
        if self.fit.direct is None:
            return mediated
        direct = self._draws(self.fit.direct, own, count, share, picks)
        narrow, wide = mediated.var(axis=0), direct.var(axis=0)
        bar = -ndtri(_CONFLICT / 2 / len(wide)) * np.sqrt(np.maximum(wide - narrow, wide / 4))
        if (np.abs(mediated.mean(axis=0) - direct.mean(axis=0)) > bar).any():
            return direct
        return np.where(wide < _WORTH**2 * narrow, direct, mediated)

    def _of_settings(self, own: Population, count: int, share: float, picks: Picks | None) -> Floats:
        networks, space = self.fit.plausible, self.setup.space
        each = -(-count // len(networks))
        pieces = [self._draws(network, own, each, share / len(networks), picks) for network in networks]
        draws = np.stack(pieces, axis=1).reshape(each * len(networks), -1)[:count]
        if picks is not None:
            return draws
        rng = generator(self.setup.seed, Purpose.SUMMARY, 4)
        return held_against(space, self.fit.misses, space.positions(self.setup.actions.values), draws, rng)

    def best(self, units: Floats) -> Ints:
        """The arm with the highest mean after costs, for each of [unit, given variable]."""
        setup = self.setup
        central = (self.central(units[part]) for part in parts(len(units), len(setup.arms)))
        return np.concatenate([setup.net(own).argmax(axis=1) for own in central])

    def central(self, units: Floats) -> Floats:
        """[unit, arm]"""
        return self._centre.means(generator(0), units)[:, 0]

    def drawn(self, count: int) -> Callable[[Floats], Floats]:
        """Gives [unit, draw, arm]."""
        rng = generator(self.setup.seed, Purpose.SUMMARY, 3)
        networks, arms = self.fit.plausible, self.setup.actions.values
        each = [
            Forward(own, own.paths(arms, _POINTS[0]), rng, -(-count // len(networks))) for own in networks
        ]
        return lambda units: np.concatenate([own.means(rng, units) for own in each], axis=1)[:, :count]

    @cached_property
    def _centre(self) -> Forward:
        return Forward(self.network, self.network.paths(self.setup.actions.values, _POINTS[0]), None, 1)

    @property
    def network(self) -> Network:
        return self.fit.network

    def _draws(
        self, network: Network, own: Population, count: int, share: float, picks: Picks | None
    ) -> Floats:
        """Both models get the same resamples of the units. Which of them answers must not depend on a seed."""
        seed = self.setup.seed if self.setup.problem.numeric_levers or self.fit.direct is None else 0
        rng, arms = generator(seed, Purpose.SUMMARY, 1, network is self.network), self.setup.actions.values
        paths = network.paths(arms, _POINTS[0])
        if len(own.counts) < _UNITS[0] and paths.effort * count * _POINTS[1] <= _WORK * _POINTS[0]:
            paths = network.paths(arms, _POINTS[1])
        centre, drawn = Forward(network, paths, None, 1), Forward(network, paths, rng, count)

        def means(forward: Forward, units: Floats) -> Floats:
            found = forward.means(rng, units)
            return found if picks is None else np.take_along_axis(found, picks(units).T[:, None], axis=2)

        return averaged(
            lambda units: means(centre, units)[:, 0],
            lambda units: means(drawn, units),
            (count, len(arms) if picks is None else len(picks(own.units[:1]))),
            own,
            min(max(int(_WORK * share) // (count * paths.effort), _UNITS[0]), _UNITS[1]),
            generator(seed, Purpose.SUMMARY, 2),
        )
