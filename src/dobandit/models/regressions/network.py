"""Every variable's mechanism, fitted to the same rows, and the mean rewards that they imply."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Singles
from dobandit.data.streams import generator
from dobandit.models.evidence import Evidence
from dobandit.models.regressions import bases, mechanisms
from dobandit.models.regressions.assumed import Assumed
from dobandit.models.regressions.completion import completed
from dobandit.models.regressions.mechanisms import SPREAD, Amount, Bounded, Labelled, Mechanism, Numeric
from dobandit.models.regressions.paths import ABSENT, Paths, Step, plan
from dobandit.models.regressions.regression import Drawn, Link, Regression, Sample, expit, regression
from dobandit.models.regressions.structure import Column, Role, structure, tabulated
from dobandit.models.regressions.terms import Input, choose_terms

_LOG_STRENGTH = 0.5  # Causes move the log of a size or a variance less than they move a logit.
_VALUES = 500_000  # that a step holds at one time, so that they stay in the processor's cache


class Care(NamedTuple):
    """How much work goes into a fit, and how little it may take for granted."""

    terms: int
    rows_for_term: int
    """A regression gets finer terms until it has so many, or one for so many rows."""
    least_scale: float
    """No group is shrunk below this multiple of its typical scale."""
    tolerance: float
    """Newton's method stops at a step of so many posterior standard deviations."""


Coefficients = dict[int, list[Drawn]]
"""Draws of each column's regressions."""


@dataclass
class Network:
    assumed: Assumed
    columns: tuple[Column, ...]
    mechanisms: dict[int, Mechanism]

    def samples(self, rows: Evidence) -> Iterator[tuple[int, Sample]]:
        """For each regressed column, the rows that show its mechanism. Earlier ones must be fitted by then."""
        table = tabulated(self.columns, rows)
        for place, column in enumerate(self.columns):
            if column.role == Role.NATURAL:
                own = np.flatnonzero(~np.isnan(table[place]) & ~np.isin(rows.sources, column.foreign))
                yield place, completed(self.columns, self.mechanisms, place, table, own, rows.weights)

    def add(self, rows: Evidence) -> None:
        for place, sample in self.samples(rows):
            mechanism = self.mechanisms[place]
            for own, part in zip(mechanism.regressions, mechanism.samples(sample), strict=False):
                if len(part.targets):
                    own.add(part)
                    own.refresh()

    def drawn(self, rng: Generator | None, draws: int) -> Coefficients:
        return {
            place: [own.drawn(rng, draws) for own in mechanism.regressions]
            for place, mechanism in self.mechanisms.items()
        }

    def paths(self, actions: Floats, points: int) -> Paths:
        """`actions` is [action, lever]."""
        decisions = np.full((len(actions), len(self.columns)), np.nan)
        for place, (slot, role, *_) in enumerate(self.columns):
            if role == Role.DECISION and slot in self.assumed.levers:
                decisions[:, place] = actions[:, self.assumed.levers.index(slot)]
        return plan(
            self.columns, self.mechanisms, list(map(self._size, range(len(self.columns)))), decisions, points
        )

    def means(self, rng: Generator, drawn: Coefficients, paths: Paths, contexts: Floats) -> Floats:
        """[context, draw, action]: the mean reward."""
        reward = self.mechanisms[len(self.columns) - 1]
        assert not isinstance(reward, Labelled)
        draws = drawn[len(self.columns) - 1][0].coefficients.shape[2]
        found, size = (
            np.empty((len(contexts), draws, len(paths.starts))),
            max(_VALUES // (paths.effort * draws), 1),
        )
        for start in range(0, len(contexts), size):
            own = contexts[start : start + size]
            found[start : start + size] = _Run(self, rng, drawn, own, draws).means(paths).transpose(1, 2, 0)
        found *= reward.units[1]
        found += reward.units[0]
        return found

    def _size(self, place: int) -> int:
        levels = self.assumed.levels[self.columns[place].slot]
        return 0 if levels is None else levels.size


class _Run:
    """One pass forward for the chances and values, and one back for the means. Arrays end with [context, draw]."""

    def __init__(
        self, network: Network, rng: Generator, drawn: Coefficients, contexts: Floats, draws: int
    ) -> None:
        self.network, self.rng, self.drawn, self.contexts = network, rng, drawn, contexts
        self.shape, self.points = (len(contexts), draws), 1
        self.values: dict[int, Floats] = {}

    def means(self, paths: Paths) -> Singles:
        chances = list(map(self._chances, paths.steps[:-1]))
        last = paths.steps[-1]
        reward = self.network.mechanisms[last.column]
        assert not isinstance(reward, Labelled)
        means = reward.mean(self._predictors(last)).take(last.setting_of, axis=0)
        for step, own in zip(paths.steps[-2::-1], chances[::-1], strict=True):
            if own is None:
                means = means.take(step.children, axis=0).mean(axis=0)
                continue
            later, means = means, means.take(step.children[0], axis=0)
            first = means if len(own) == 1 else means.copy()
            for children, chance in zip(step.children[1:], own, strict=True):
                change = later.take(children, axis=0)
                change -= first
                change *= chance.take(step.setting_of, axis=0)
                means += change
        return means.take(paths.starts, axis=0)

    def _chances(self, step: Step) -> Any:
        """Of each branch but the first, by setting; `None` if they are equal. It notes the column's own values."""
        if step.column == ABSENT:
            self.points = len(step.children)
            return None
        mechanism, predictors = self.network.mechanisms[step.column], self._predictors(step)
        assert not isinstance(mechanism, Bounded)
        if isinstance(mechanism, Labelled) and not len(step.points):
            return (
                expit(predictors[0])
                if mechanism.size == 2
                else mechanism.chances(predictors)[1 : mechanism.size]
            )
        # A Latin hypercube with a random shift, so that the error of so few points is no bias.
        settings, points = step.points.T
        order = generator(0, step.column).permutation(self.points)
        tickets = ((order[:, None, None] / self.points + self.rng.random(self.shape)) % 1).astype(np.float32)
        if isinstance(mechanism, Labelled):
            below = mechanism.chances(predictors)[:-1].cumsum(axis=0)
            self.values[step.column] = (below[:, settings] < tickets[points]).sum(axis=0, dtype=np.float32)
            return None
        noise = mechanisms.points(mechanism.noise, self.points).astype(np.float32)
        noise = noise.take((tickets * self.points).astype(np.intp), mode="clip")
        values = mechanism.outcome([own[settings] for own in predictors], noise[points])
        above = expit(predictors[1]) if isinstance(mechanism, Amount) and len(predictors) > 1 else None
        if above is not None and len(step.children) == 1:
            values *= self.rng.random(values.shape) < above[settings]
        elif above is not None:
            values = np.concatenate([values, np.zeros((1, *self.shape), dtype=np.float32)])
        self.values[step.column] = mechanism.units[0] + np.float64(mechanism.units[1]) * values
        return above[None] if above is not None and len(step.children) > 1 else None

    def _predictors(self, step: Step) -> list[Singles]:
        """[setting, context, draw] for each regression. A label's has its forks in front."""
        mechanism, settings = self.network.mechanisms[step.column], step.settings
        forks = max(mechanism.size - 1, 1) if isinstance(mechanism, Labelled) else 1
        places = self.network.columns[step.column].inputs
        inputs = [
            self._input(place, codes)
            for place, codes in zip(places, np.tile(settings, (forks, 1)).T, strict=True)
        ]
        if forks > 1:
            inputs.append(np.arange(forks, dtype=np.float64).repeat(len(settings))[:, None, None])
        found = [
            own.predictors(drawn, inputs, forks * len(settings), self.shape[0])
            for own, drawn in zip(mechanism.regressions, self.drawn[step.column], strict=True)
        ]
        return (
            [own.reshape(forks, -1, *self.shape) for own in found]
            if isinstance(mechanism, Labelled)
            else found
        )

    def _input(self, place: int, codes: Any) -> Floats:
        column = self.network.columns[place]
        if column.role == Role.GIVEN:
            return self.contexts[None, :, self.network.assumed.given.index(column.slot), None]
        levels = np.where(codes == ABSENT, np.nan, codes)[:, None, None]
        values = self.values.get(column.inputs[1] if column.role > Role.NATURAL else place)
        if values is None:
            return levels
        rows = codes - self.network._size(place)
        return (
            values[rows]
            if rows.min() >= 0
            else np.where(rows[:, None, None] < 0, levels, values[rows.clip(0)])
        )


def fitted(assumed: Assumed, rows: Evidence, care: Care, earlier: Network | None) -> Network:
    """An earlier fit only shortens the work."""
    network = Network(assumed, structure(assumed, rows), {})
    known = (
        {} if earlier is None else {_key(earlier, place): own for place, own in earlier.mechanisms.items()}
    )
    for place, sample in network.samples(rows):
        network.mechanisms[place] = _mechanism(network, place, sample, care, known.get(_key(network, place)))
    return network


def _key(network: Network, place: int) -> tuple[Any, ...]:
    return tuple(network.columns[index][:2] for index in (place, *network.columns[place].inputs))


def _mechanism(
    network: Network, place: int, sample: Sample, care: Care, earlier: Mechanism | None
) -> Mechanism:
    assumed, columns = network.assumed, [network.columns[index] for index in network.columns[place].inputs]
    levels, is_reward = assumed.levels[network.columns[place].slot], place == len(network.columns) - 1
    actual = {column.slot for column in columns if column.role == Role.ACTUAL}
    inputs = [
        Input(
            basis=assumed.levels[slot] or bases.number(values),
            given=role == Role.GIVEN,
            absent=role == Role.MASKED
            or (role == Role.DECISION and not assumed.forced >> slot & 1)
            or bool(np.isnan(values).any()),
            confused=role == Role.MASKED and slot in actual,
        )
        for (slot, role, *_), values in zip(columns, sample.values, strict=True)
    ]
    if levels is not None and levels.size > 2 and not is_reward:
        inputs.append(Input(bases.Levels(levels.size - 1, levels.ordered), given=False, absent=False))
    budget = min(care.terms, int(sample.weights.sum() / care.rows_for_term))
    fits = (
        {} if earlier is None else {(own.link, _is_spread(earlier, own)): own for own in earlier.regressions}
    )

    def fit(number: int, link: Link, own: Sample) -> Regression:
        before = fits.get((link, number == SPREAD))
        terms = choose_terms(inputs, budget, number != SPREAD, _LOG_STRENGTH if link == "log" else 1.0)
        found = regression(terms, link, 0.0 if number == SPREAD else care.least_scale, before)
        found.fit(
            own, None if before is None or link == "identity" else before.central(own.values), care.tolerance
        )
        fits[link, number == SPREAD] = found
        return found

    if levels is None:
        return mechanisms.numeric(sample, fit, assumed.scale)
    if is_reward and assumed.rewards is not None:
        return mechanisms.bounded(assumed.rewards, sample, fit)
    return mechanisms.labelled(levels.size, sample, fit)


def _is_spread(mechanism: Mechanism, own: Regression) -> bool:
    return isinstance(mechanism, Numeric) and own.link == "log"
