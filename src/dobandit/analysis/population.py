"""The units that a mean is averaged over, in the groups that were asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.analysis.question import Question, labelled_alike
from dobandit.arrays import Bools, Floats, parts
from dobandit.data.setup import Setup
from dobandit.data.streams import thinned
from dobandit.models.hashing import distinct, hashed_floats

_MOST_UNITS = (
    250_000  # different ones. A random part of more stands for them, and the intervals allow for that.
)
_QUANTILES = 4  # groups of a numeric context
_BATCHES = 256  # Units are resampled in so many random batches.


class Population(NamedTuple):
    units: Floats  # [unit, given variable]
    counts: Floats


class Group(NamedTuple):
    label: Any
    population: Population
    holds: Callable[[Floats], Bools]
    """Which of some contexts belong to it."""


def covariates(setup: Setup, moved: int = 0) -> list[str]:
    """The reward's other causes that nothing set can affect, if the present population's rows all hold them.

    Averaging over their own values needs no model of how they are distributed. `moved` are to count as affected.
    """
    problem, diagram, graph = setup.problem, setup.problem.diagram, setup.problem.diagram.graph
    was_set = {
        name for names in (*setup.by_set, *(own for log in setup.logs for own in log.sets)) for name in names
    }
    affected = graph.named(graph.descendants(graph.bits(was_set) | moved))
    causes = diagram.ancestors([problem.reward]) - {problem.reward, *affected, *problem.context}
    names = [name for name in problem.variables if name in causes]
    present = [log.table for log in setup.logs if _is_present(setup, log.shifted, [*problem.context, *names])]
    present = [table for table in present if table.height]
    slots = {name: str(setup.encoding.slots[name]) for name in names}
    return [
        name
        for name, slot in slots.items()
        if present and all(slot in t and not t[slot].has_nulls() for t in present)
    ]


def population(setup: Setup, others: Sequence[str], undecided: Floats, rng: Generator) -> Population:
    """The contexts, followed by these other variables, of the logs of this population and of pending decisions."""
    logs = [log for log in setup.logs if _is_present(setup, log.shifted, [*setup.problem.context, *others])]
    slots, share = (
        [setup.encoding.slots[name] for name in others],
        _MOST_UNITS / (1 + sum(log.table.height for log in logs)),
    )
    pieces = [] if others else [Population(undecided, np.ones(len(undecided)))]
    for chunk in (chunk for log in logs for chunk in log.chunks(setup.encoding)):
        counts = thinned(chunk.counts, min(share, 1.0), rng)
        kept = counts > 0
        pieces.append(
            Population(np.hstack([chunk.contexts[kept], chunk.observations[kept][:, slots]]), counts[kept])
        )
    units, counts = map(np.concatenate, zip(*pieces, strict=True))
    known = ~np.isnan(units).all(axis=1)
    if not known.any():
        return Population(np.full((1, units.shape[1]), np.nan), np.ones(1))
    # A log that holds none of them says nothing about the population.
    recorded = np.concatenate([np.full(len(own), not np.isnan(own).all()) for own, _ in pieces])
    return _merged(units[recorded], counts[recorded])


def groups(setup: Setup, question: Question, everyone: Population) -> Iterator[Group]:
    """What a context leaves open is averaged over the units that have its labels."""
    units, counts = everyone
    if question.context is not None:
        fixed = ~np.isnan(question.context)
        alike = labelled_alike(setup, question.context, units)
        alike |= not alike.any()
        units, counts = _merged(np.where(fixed, question.context, units[alike]), counts[alike])
    if question.by is None:
        yield Group(None, Population(units, counts), lambda contexts: np.ones(len(contexts), dtype=bool))
        return
    entry = setup.encoding.context_names.index(question.by)
    names, place = _classes(setup, question.by, units[:, entry], counts)
    places = place(units[:, entry])
    for number, name in enumerate([*names, None]):
        own = Population(units[places == number], counts[places == number])
        if not len(own.counts) and name is not None:  # A level that nobody has had yet.
            own = _merged(np.where(np.arange(units.shape[1]) == entry, number, units), counts)
        if len(own.counts):
            yield Group(name, own, lambda contexts, number=number: place(contexts[:, entry]) == number)  # type: ignore[misc]


def averaged(
    central: Callable[[Floats], Floats],
    drawn: Callable[[Floats], Floats],
    shape: tuple[int, int],
    own: Population,
    affordable: int,
    rng: Generator,
) -> Floats:
    """Draws, of this shape [draw, arm], of the population's means.

    `central` gives [unit, arm] at the posterior's centre, for every unit. `drawn` gives [unit, draw, arm], and only
    says how the draws differ from the centre, which `affordable` units show well enough. That the units are a sample
    of those to come adds its own doubt, by a bootstrap.
    """
    (draws, arms), units, shares = shape, own.units, own.counts / own.counts.sum()
    picked, times = np.arange(len(units)), shares
    if len(units) > affordable:
        spots = shares.cumsum().searchsorted((np.arange(affordable) + rng.random()) / affordable)
        picked, counts = np.unique(spots.clip(max=len(units) - 1), return_counts=True)
        times = counts / affordable
    found = np.zeros(shape)
    for part in parts(len(picked), draws * arms):
        found += np.tensordot(times[part], drawn(units[picked[part]]), 1)
    if len(units) == 1:
        return found
    corrections = shares.copy()
    corrections[picked] -= times
    batches = np.arange(len(units)) % _BATCHES
    spreads = rng.choice([-1, 1], len(units)) * np.sqrt(own.counts) / own.counts.sum()
    mean, sums = np.zeros(arms), np.zeros((_BATCHES, arms))
    for part in parts(len(units), arms):
        means = central(units[part])
        found += corrections[part] @ means
        mean += shares[part] @ means
        np.add.at(sums, batches[part], spreads[part, None] * means)
    sums -= np.bincount(batches, spreads, _BATCHES)[:, None] * mean
    return found + rng.standard_normal((draws, _BATCHES)) @ sums


def _is_present(setup: Setup, shifted: Sequence[str], names: Sequence[str]) -> bool:
    return not setup.problem.diagram.ancestors(names) & set(shifted)


def _merged(units: Floats, counts: Floats) -> Population:
    first, same = distinct(hashed_floats(units))
    return Population(units[first], np.bincount(same, counts).astype(np.float64))


def _classes(
    setup: Setup, name: str, values: Floats, counts: Floats
) -> tuple[list[Any], Callable[[Floats], Floats]]:
    """A variable's classes, and a function from values to their numbers. An unknown value comes after the last."""
    if (codes := setup.problem.codes.get(name)) is not None:
        return list(codes.levels), lambda own: np.nan_to_num(own, nan=len(codes.levels))
    if not (known := ~np.isnan(values)).any():
        return [], lambda own: np.zeros(len(own))
    shares = np.arange(1, _QUANTILES + 1) / _QUANTILES
    tops = np.unique(np.quantile(values[known], shares, weights=counts[known], method="inverted_cdf"))
    bottoms = [values[values > below].min() for below in (-np.inf, *tops[:-1])]
    digits = next(
        (digits for digits in range(3, 17) if len({f"{top:.{digits}g}" for top in tops}) == len(tops)), 17
    )
    names = [
        " to ".join(
            dict.fromkeys(np.format_float_positional(end, digits, fractional=False, trim="-") for end in ends)
        )
        for ends in zip(bottoms, tops, strict=True)
    ]
    return names, lambda own: np.where(np.isnan(own), len(tops), tops[:-1].searchsorted(own))
