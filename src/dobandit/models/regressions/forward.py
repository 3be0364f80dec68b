"""The mean rewards that draws of a network imply, for any contexts. Arrays end with [context, draw]."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints, Singles, parts
from dobandit.data.streams import generator
from dobandit.models.regressions import mechanisms
from dobandit.models.regressions.mechanisms import Amount, Bounded, Labelled
from dobandit.models.regressions.network import Network
from dobandit.models.regressions.paths import ABSENT, Paths, Step
from dobandit.models.regressions.predictor import Predictor
from dobandit.models.regressions.regression import expit
from dobandit.models.regressions.structure import Role
from dobandit.models.regressions.terms import Features

_VALUES = 500_000  # that a step holds at one time, so that they stay in the processor's cache


class Forward:
    """So many draws or, without a generator, the posterior's centre. All that no context changes is worked out here."""

    def __init__(
        self,
        network: Network,
        paths: Paths,
        rng: Generator | None,
        draws: int,
        width: Floats | float = 1.0,
    ) -> None:
        """`width` multiplies each draw's deviation from the centre."""
        self.network, self.paths, self.draws = network, paths, draws
        self.predictors: dict[int, list[Predictor]] = {}
        self.inputs: dict[int, list[tuple[int, Ints]]] = {}
        self.levels: dict[int, list[Any]] = {}
        self.bands: dict[int, set[int]] = {}
        varying = set[int]()
        for step in (step for step in paths.steps if step.column != ABSENT):
            mechanism, places = network.mechanisms[step.column], network.columns[step.column].inputs
            forks = max(mechanism.size - 1, 1) if isinstance(mechanism, Labelled) else 1
            codes = [*np.tile(step.settings, (forks, 1)).T, np.arange(forks).repeat(len(step.settings))]
            levels = self.levels[step.column] = [
                np.where(own == ABSENT, np.nan, own)[:, None, None] for own in codes
            ]
            self.inputs[step.column] = list(zip(places, codes, strict=False))
            regressions = (
                mechanism.regressions if step is paths.steps[-1] else mechanisms.drawn_for_outcomes(mechanism)
            )
            is_fixed = paths.settings is None and not varying.intersection(map(self.source, places))
            self.predictors[step.column] = [
                Predictor(own, rng, draws, len(codes[-1]), levels if is_fixed else None, width)
                for own in regressions
            ]
            varying |= {step.column} if len(step.points) else set()
            for own in regressions:
                for index, bands in own.terms.bands[True].items():
                    self.bands.setdefault(places[index], set()).update(bands)
        self._seed = 0 if rng is None or paths.settings is None else int(rng.integers(2**62))

    def means(self, rng: Generator, contexts: Floats) -> Floats:
        """[context, draw, action]"""
        if self.paths.settings is not None:
            return self.at(contexts, self.paths.settings[:, None, None]).transpose(1, 2, 0)
        return self._in_parts(
            len(contexts), self.paths.effort, lambda part: _Run(self, rng, contexts[part], None)
        )

    def at(self, contexts: Floats, settings: Floats, turn: int = 0) -> Floats:
        """[setting, context, draw], from [setting, context, draw, lever], on paths that take settings.

        One entry may serve all contexts, or all draws. Each draw is a fixed function, so that it can be searched.
        Its points for the numbers on the way differ from one `turn` to another.
        """
        assert self.paths.settings is not None
        count, _, draws, levers = settings.shape
        each = np.broadcast_to(settings, (count, len(contexts), draws, levers)).reshape(-1, draws, levers)
        tiled = np.tile(contexts, (count, 1))
        found = self._in_parts(
            len(tiled),
            self.paths.effort // len(self.paths.settings),
            lambda part: _Run(self, np.random.default_rng(self._seed + turn), tiled[part], each[part]),
        )
        return found.reshape(count, len(contexts), self.draws)

    def _in_parts(self, contexts: int, effort: int, run: "Callable[[slice], _Run]") -> Floats:
        reward = self.network.mechanisms[self.paths.steps[-1].column]
        assert not isinstance(reward, Labelled)
        found = np.empty((contexts, self.draws, len(self.paths.starts)))
        for part in parts(contexts, effort * self.draws, _VALUES):
            np.multiply(run(part).means().transpose(1, 2, 0), np.float64(reward.units[1]), out=found[part])
        if reward.units[0]:
            found += reward.units[0]
        return found

    def source(self, place: int) -> int:
        """The column whose own values this one may hold."""
        column = self.network.columns[place]
        return column.inputs[1] if column.role > Role.NATURAL else place


class _Run:
    """One pass forward for the chances and values, and one back for the means."""

    def __init__(self, forward: Forward, rng: Generator, contexts: Floats, settings: Floats | None) -> None:
        self.forward, self.network, self.rng, self.settings = forward, forward.network, rng, settings
        self.shape, self.points = (len(contexts), forward.draws), 1
        self.values: dict[int, Floats] = {}
        self.given = {
            place: contexts[:, self.network.assumed.given.index(self.network.columns[place].slot)]
            for place in self.network.bases
        }
        self.features: dict[int, Features] = {
            place: self.network.bases[place].features(self.given[place], bands)
            for place, bands in forward.bands.items()
        }

    def means(self) -> Singles:
        *steps, last = self.forward.paths.steps
        chances, reward = list(map(self._chances, steps)), self.network.mechanisms[last.column]
        assert not isinstance(reward, Labelled)
        means = reward.mean(self._predictors(last)).take(last.setting_of, axis=0)
        for step, own in zip(steps[::-1], chances[::-1], strict=True):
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
        return means.take(self.forward.paths.starts, axis=0)

    def _chances(self, step: Step) -> Any:
        """Of each branch but the first, by setting; `None` if they are equal. It notes the column's own values."""
        if step.column == ABSENT:
            self.points = len(step.children)
            return None
        mechanism, predictors = self.network.mechanisms[step.column], self._predictors(step)
        assert not isinstance(mechanism, Bounded)
        if isinstance(mechanism, Labelled):
            predictors = [own.reshape(-1, len(step.settings), *self.shape) for own in predictors]
            if not len(step.points):
                return expit(predictors[0]) if mechanism.size == 2 else mechanism.chances(predictors)[1:]
        # A Latin hypercube with a random shift, so that the error of so few points is no bias.
        settings, points = step.points.T
        order = generator(0, step.column).permutation(self.points)
        # Settings share their shifts, or else a search would find the luckiest.
        shifts = self.rng.random(self.shape if self.settings is None else (1, self.shape[1]))
        uniforms = ((order[:, None, None] / self.points + shifts) % 1).astype(np.float32)
        if isinstance(mechanism, Labelled):
            below = mechanism.chances(predictors)[:-1].cumsum(axis=0)
            self.values[step.column] = (below[:, settings] < uniforms[points]).sum(axis=0, dtype=np.float32)
            return None
        noise = mechanisms.points(mechanism.noise, self.points).astype(np.float32)
        noise = noise.take((uniforms * self.points).astype(np.intp), mode="clip")
        values = mechanism.outcome([own[settings] for own in predictors], noise[points])
        above = expit(predictors[1]) if isinstance(mechanism, Amount) and len(predictors) > 1 else None
        if above is not None and len(step.children) == 1:
            values *= self.rng.random((len(values), *shifts.shape)) < above[settings]
        elif above is not None:
            values = np.concatenate([values, np.zeros((1, *self.shape), dtype=np.float32)])
        self.values[step.column] = mechanism.units[0] + np.float64(mechanism.units[1]) * values
        return above[None] if above is not None and len(step.children) > 1 else None

    def _predictors(self, step: Step) -> Sequence[Singles]:
        """[setting, context, draw] for each regression. A label's settings repeat for each of its forks."""
        inputs, features = self.forward.levels[step.column].copy(), {}
        for index, (place, codes) in enumerate(self.forward.inputs[step.column]):
            if place in self.given:
                inputs[index], features[index] = (
                    self.given[place][None, :, None],
                    self.features.get(place, {}),
                )
            elif (values := self.values.get(self.forward.source(place))) is not None:
                rows = codes - self.network.size(place)
                inputs[index] = (
                    values[rows]
                    if rows.min() >= 0
                    else np.where(rows[:, None, None] < 0, inputs[index], values[rows.clip(0)])
                )
            if self.settings is not None:
                inputs[index] = self._as_set(place, self.settings, inputs[index])
        return [own.at(inputs, features, self.shape[0]) for own in self.forward.predictors[step.column]]

    def _as_set(self, place: int, settings: Floats, unset: Floats) -> Floats:
        (slot, role, *_), levers = self.network.columns[place], self.network.assumed.levers
        if role in (Role.GIVEN, Role.NATURAL) or slot not in levers:
            return unset
        own = settings[None, :, :, levers.index(slot)]
        when_set = np.full((1, 1, 1), np.nan) if role == Role.MASKED else own
        return np.where(is_unset, unset, when_set) if (is_unset := np.isnan(own)).any() else when_set
