"""The rows that a plan uses, in bounded memory, each with its fold."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dobandit.analysis.adjustment.plan import Plan
from dobandit.arrays import Bools, Floats, Ints
from dobandit.data.logs.counts import Counts, columns_of
from dobandit.data.plays import positions
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.diagrams.graph import members
from dobandit.models.crossfit.learner import dealt

CHUNK = 50_000


class Units(NamedTuple):
    """The last axis of each array is the row."""

    covariates: Floats
    levers: Floats
    mediators: Floats
    contexts: Floats
    rewards: Floats
    arms: Ints
    """The arm that the row counts as a play of, or the number of arms if none."""
    is_play: Bools
    """Whether it shows what setting its levers' values would do, even if those are no arm."""
    is_present: Bools
    """Whether it belongs to the population that is averaged over."""
    propensities: Floats
    counts: Floats
    weights: Floats
    """Of each of its units."""
    folds: Ints
    numbers: Ints
    """Every plan gives a row the same one, so that their errors can be drawn together."""

    def only(self, rows: Any) -> "Units":
        return Units._make(own[..., rows] for own in self)


def units(setup: Setup, plan: Plan, settings: Ints) -> Iterator[Units]:
    """`settings` is [arm, lever]."""
    problem, graph, counted = setup.problem, setup.problem.diagram.graph, 0
    for number, part, folds, counts in _dealt(setup):
        log = setup.logs[number]
        is_play, is_present = (
            np.isin(np.arange(len(log.sets)), [own.set_index for own in found if own.log == number])
            for found in (plan.plays, plan.population)
        )
        levers, rewards = _columns(part, plan.levers), _column(part, str(graph.position[problem.reward]))
        rewards = setup.encoding.sign * setup.encoding.score(rewards)
        sets, known = part["set"].to_numpy(), ~np.isnan(np.vstack([levers, rewards])).any(axis=0)
        plays = is_play[sets] & known
        arms = positions(settings, np.nan_to_num(levers).T.astype(np.int64))
        kept = (plays | is_present[sets]) & ~np.isnan(_columns(part, plan.required)).any(axis=0)
        yield Units(
            covariates=_columns(part, plan.covariates),
            levers=levers,
            mediators=_columns(part, plan.mediators),
            contexts=_columns(part, graph.bits(problem.context)),
            rewards=rewards,
            arms=np.where(plays & (arms >= 0), arms, len(settings)),
            is_play=plays,
            is_present=is_present[sets],
            propensities=_column(part, "propensity" if log.chosen_on_more or plan.by_design else ""),
            counts=counts,
            weights=np.nan_to_num(_column(part, "weight"), nan=1.0),
            folds=folds,
            numbers=counted + np.arange(len(folds)),
        ).only(kept & (plays | ~is_play[sets]) if plan.adjusts else kept)
        counted += len(folds)


def without_fold(setup: Setup, fold: int) -> list[Counts]:
    """The weighted logs as plain ones, with the other folds' rows alone."""
    parts: list[list[pl.DataFrame]] = [[] for _ in setup.logs]
    for number, part, folds, counts in _dealt(setup):
        worth = counts * _column(part, "count") / _column(part, "units" if "units" in part else "count")
        plain = part.drop("units", "weight", strict=False).with_columns(count=worth)
        parts[number].append(plain.filter(folds != fold))
    return [
        replace(log, table=pl.concat(own), chosen_on_more=False) if own else log
        for log, own in zip(setup.logs, parts, strict=True)
    ]


def _dealt(setup: Setup) -> Iterator[tuple[int, pl.DataFrame, Ints, Floats]]:
    """A log's number, some of its rows, their folds, and their units in those. The seed has no say."""
    rng = generator(0)
    for number, log in enumerate(setup.logs):
        for part in log.table.iter_slices(CHUNK):
            rows, folds, counts = dealt(_column(part, "units" if "units" in part else "count"), rng)
            yield number, part[rows] if len(rows) > part.height else part, folds, counts


def _column(part: pl.DataFrame, name: str) -> Floats:
    return columns_of(part, [name])[0]


def _columns(part: pl.DataFrame, bits: int) -> Floats:
    return columns_of(part, members(bits))
