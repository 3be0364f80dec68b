"""Every variable's mechanism, fitted to the same rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.data.streams import generator
from dobandit.diagrams.graph import closure
from dobandit.models.evidence import Evidence
from dobandit.models.regressions import mechanisms
from dobandit.models.regressions.assumed import Assumed
from dobandit.models.regressions.bases import BROAD, Basis, Levels, number
from dobandit.models.regressions.completion import completed
from dobandit.models.regressions.mechanisms import Mechanism
from dobandit.models.regressions.paths import Paths, plan
from dobandit.models.regressions.regression import Link, Regression
from dobandit.models.regressions.sample import Sample
from dobandit.models.regressions.selection import selected
from dobandit.models.regressions.smooth import smooth
from dobandit.models.regressions.start import regression
from dobandit.models.regressions.structure import Column, Role, structure, tabulated
from dobandit.models.regressions.terms import Input, choose_terms

_LOG_STRENGTH = 0.5  # Causes move the log of a size or a variance less than they move a logit.
_ROWS_FOR_SPREAD = 20  # With fewer left over from the mean, one dispersion serves for all rows.
_TERMS_FOR_SPREAD = 4  # A process is refitted often, so its dispersion waits for the rows of so many terms.
_LEAST_SPREAD = 0.1  # If the log dispersion varies by less, modelling it would change nothing.
_FEW_LEVELS = 8  # Up to so many, each level has rows enough that shrinking its effect does no harm.
_THINNING, _FEW_ROWS = 1 / 8, 4_000  # A first fit to many rows starts from one to this share of them.


class Care(NamedTuple):
    """How much work goes into a fit, and how little it may take for granted."""

    terms: int
    rows_for_term: int
    """A regression gets finer terms until it has so many, or one for so many rows."""
    least_scale: float
    """No group is shrunk below this multiple of its typical scale."""
    tolerance: float
    """Newton's method stops at a step of so many posterior standard deviations."""
    selects: bool = False
    """Whether it takes only the terms that the rows call for, which is enough for testing the diagram."""
    scales: int = 0
    """Which draw of its plausible scales a Gaussian process gets, or 0 for the likeliest."""
    roughness: float = 1.0
    """Its lengths are then divided by this."""


@dataclass
class Network:
    assumed: Assumed
    columns: tuple[Column, ...]
    bases: dict[int, Basis]
    """Of the given columns. All regressions share them, so a context's features are worked out once."""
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

    def paths(self, actions: Floats, points: int) -> Paths:
        """`actions` is [action, lever]."""
        if not any(self.assumed.extents):
            return self._planned(actions, points)
        free = self.free_paths(points)
        return free._replace(effort=free.effort * len(actions), settings=actions)

    def free_paths(self, points: int) -> Paths:
        """For any settings."""
        paths = self._planned(nothing := np.full((1, len(self.assumed.levers)), np.nan), points)
        efforts = (
            len(step.settings) * sum(own.terms.breadth for own in self.mechanisms[step.column].regressions)
            for step in paths.steps
            if step.column in self.mechanisms
        )
        return paths._replace(effort=max(paths.effort, *efforts), settings=nothing)

    def _planned(self, actions: Floats, points: int) -> Paths:
        decisions = np.full((len(actions), len(self.columns)), np.nan)
        for place, (slot, role, *_) in enumerate(self.columns):
            if role == Role.DECISION and slot in self.assumed.levers:
                decisions[:, place] = actions[:, self.assumed.levers.index(slot)]
        return plan(
            self.columns, self.mechanisms, list(map(self.size, range(len(self.columns)))), decisions, points
        )

    def size(self, place: int) -> int:
        levels = self.assumed.levels[self.columns[place].slot]
        return 0 if levels is None else levels.size


def fitted(assumed: Assumed, rows: Evidence, care: Care, earlier: Network | None) -> Network:
    """An earlier fit only shortens the work."""
    if earlier is None and len(rows.weights) > _FEW_ROWS and not care.selects:
        earlier = fitted(assumed, rows.split(generator(0), _THINNING)[0], care._replace(tolerance=1.0), None)
    columns = structure(assumed, rows)
    given = {place: column.slot for place, column in enumerate(columns) if column.role == Role.GIVEN}
    shared = {place: _given_basis(assumed, slot, rows) for place, slot in given.items()}
    network = Network(assumed, columns, shared, {})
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
            basis=network.bases.get(index) or _basis(assumed, slot, values),
            given=role == Role.GIVEN,
            absent=role == Role.MASKED
            or (role == Role.DECISION and not assumed.forced >> slot & 1)
            or bool(np.isnan(values).any()),
            confused=role == Role.MASKED and slot in actual,
        )
        for index, (slot, role, *_), values in zip(
            network.columns[place].inputs, columns, sample.values, strict=True
        )
    ]
    if levels is not None and levels.size > 2 and not is_reward:
        inputs.append(Input(Levels(levels.size - 1, levels.ordered), given=False, absent=False))
    budget = min(care.terms, int(sample.weights.sum() / care.rows_for_term))
    fits = {} if earlier is None else {own.link: own for own in earlier.regressions}

    def fit(link: Link, own: Sample) -> Regression:
        if care.selects:
            return selected(inputs, link, own)
        before, terms = (
            fits.get(link),
            choose_terms(inputs, budget, strength=_LOG_STRENGTH if link == "log" else 1.0),
        )
        if any(assumed.extents):
            extents = [assumed.extents[column.slot] for column in columns]
            found = smooth(terms, extents, link, own, care.least_scale, (care.scales, care.roughness), before)
        else:
            found = regression(terms, link, care.least_scale, before)
        found.fit(own, care.tolerance)
        enough = max(_ROWS_FOR_SPREAD, _TERMS_FOR_SPREAD * care.rows_for_term * found.terms.is_process)
        if link != "logit" and found.freedom > enough and inputs and np.ptp(own.targets):
            plain = [own._replace(confused=False) for own in inputs]
            spread = regression(
                choose_terms(plain, 0, False, _LOG_STRENGTH), "log", 0.0, before and before.spread
            )
            spread.fit(own._replace(targets=found.squared_residuals(own)), care.tolerance)
            if spread.central(own.values).std() > _LEAST_SPREAD:
                found.spread = spread
                found.fit(own, care.tolerance)
        return found

    if levels is None:
        return mechanisms.numeric(sample, fit, assumed.scale)
    if is_reward and assumed.rewards is not None:
        return mechanisms.bounded(assumed.rewards, sample, fit)
    return mechanisms.labelled(levels.size, sample, fit)


def _basis(assumed: Assumed, slot: int, values: Floats) -> Basis:
    return assumed.levels[slot] or number(values, tuple(at for own, at in assumed.jumps if own == slot))


def _given_basis(assumed: Assumed, slot: int, rows: Evidence) -> Basis:
    """Shrinking the effects of a confounder with many levels would leave it confounding.

    So each level is also described by how its rows' levers fell when left alone (Mundlak 1978).
    """
    basis, profile = _basis(assumed, slot, rows.values[:, slot]), []
    if not isinstance(basis, Levels) or basis.size <= _FEW_LEVELS:
        return basis
    codes = basis.codes(rows.values[:, slot])
    for lever in assumed.levers:
        weights, levels = (
            rows.weights * ~(rows.was_set[:, lever] | np.isnan(rows.values[:, lever])),
            assumed.levels[lever],
        )
        if (
            weights.any()
            and closure(assumed.parents, 1 << lever, -1) >> slot & 1
            and levels
            and BROAD in levels.widths()
        ):
            totals = np.bincount(codes, weights, basis.size + 1).clip(1e-9)
            for feature in levels.features(rows.values[:, lever], {BROAD})[BROAD][:_FEW_LEVELS]:
                centred = feature - np.average(feature, weights=weights)
                profile.append(np.bincount(codes, weights * centred, basis.size + 1) / totals)
    return basis._replace(profile=np.array(profile, dtype=np.float32)) if profile else basis
