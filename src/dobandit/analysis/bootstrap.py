"""Bayesian-bootstrap replicates of every term of a formula.

The reward becomes a coin whose chance is its value scaled to [0, 1], which keeps every mean, so a numeric
reward needs no levels. Replicate 0 is the data as they are.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy import sparse

from dobandit.arrays import Floats, Ints
from dobandit.data.logs.counts import Counts, recorded_values
from dobandit.data.origins import Origin
from dobandit.diagrams.graph import members
from dobandit.errors import TooLarge
from dobandit.identification.evaluation import BATCH
from dobandit.identification.expressions import Term
from dobandit.identification.factors import MAX_CELLS, Factor
from dobandit.identification.samples import Numbers, Sample, divided, samples_of
from dobandit.problems.problem import Problem

REPLICATES = 1_000

_OWN, _SHARED = 500, 1_000  # The commonest rows get their own random weights; the others share some.
_SLICE = 1_000_000  # rows that are summed at one time, which bounds the memory


class Resampled(NamedTuple):
    """In a replicate, a row weighs its weight plus its spread times its group's noise."""

    sample: Sample
    spread: Floats
    group: Ints
    noise: Floats  # [group, replicate], standardised


class Bootstrap:
    def __init__(
        self, problem: Problem, logs: Sequence[Counts], origins: Sequence[Origin], rng: Generator
    ) -> None:
        self.problem, self.logs, self.origins, self.rng = problem, logs, origins, rng
        diagram = problem.diagram
        chosen_on = [name for log in logs for name in log.chosen_on]
        needed = diagram.ancestors([problem.reward, *problem.context, *chosen_on])
        self.needed = [
            name for name in diagram.nodes if name in needed and name in (problem.reward, *problem.codes)
        ]
        self.low, self.high = self._reward_range()
        self.sizes = {name: len(codes) for name, codes in problem.codes.items()} | {problem.reward: 2}
        self._resampled: dict[int, Resampled] = {}
        self._extra: dict[Term, tuple[Ints, Floats]] = {}

    def counts(self, term: Term) -> Floats:
        """[cell of `given`, cell of `of`, replicate]"""
        names = self.problem.diagram.nodes
        sizes = {names[axis]: self.sizes[names[axis]] for axis in (*members(term.given), *members(term.of))}
        cells = math.prod(sizes.values())
        if cells * REPLICATES > MAX_CELLS:
            raise TooLarge(f"A term has {cells:,} states, and the limit is {MAX_CELLS // REPLICATES:,}.")
        counts = np.zeros((cells + 1, REPLICATES))
        for number in samples_of(term, [origin.log for origin in self.origins]):
            sample, spread, group, noise = self._resample(number)
            spots = sample.cells(sizes) + 1
            counts += np.bincount(spots, sample.weights, cells + 1)[:, None]
            counts += sparse.csr_array((spread, (spots, group)), shape=(cells + 1, len(noise))) @ noise
        return np.maximum(counts[1:], 0).reshape(
            -1, math.prod(self.sizes[names[a]] for a in members(term.of)), REPLICATES
        )

    def extra(self, term: Term, levels: int) -> tuple[Ints, Floats]:
        """For each replicate, the level and weight of one imagined row."""
        if term not in self._extra:
            weight = self.rng.standard_exponential(REPLICATES)
            weight[0] = 0
            self._extra[term] = self.rng.integers(levels, size=REPLICATES), weight
        return self._extra[term]

    def _reward_range(self) -> tuple[float, float]:
        stated = self.problem.reward_values
        slot = self.problem.diagram.graph.position[self.problem.reward]
        values = recorded_values(self.logs, slot) if stated is None else np.array(list(stated.values()))
        if stated is not None or not len(values):
            return (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        # The imagined row stands for the tail that has not been seen yet, so it lies beyond what has.
        return float(2 * values.min() - np.median(values)), float(2 * values.max() - np.median(values))

    def _resample(self, number: int) -> Resampled:
        if number in self._resampled:
            return self._resampled[number]
        problem, origin = self.problem, self.origins[number]
        table = self.logs[origin.log].table.filter(set=origin.set_index)
        slots = {
            name: str(problem.diagram.graph.position[name]) for name in (*self.needed, *origin.source.do)
        }
        counts = table["count"].to_numpy()
        group: Ints = np.arange(len(counts))
        shapes = counts.astype(np.float64)
        if len(counts) > _OWN + _SHARED:
            group = _OWN + self.rng.integers(_SHARED, size=len(counts))
            commonest = np.argpartition(-counts, _OWN)[:_OWN]
            group[commonest] = np.arange(_OWN)
            shapes = np.r_[counts[commonest], np.ones(_SHARED)]
        noise = (
            self.rng.standard_gamma(shapes[:, None], (len(shapes), REPLICATES)) - shapes[:, None]
        ) / np.sqrt(shapes)[:, None]
        noise[:, 0] = 0

        keys = [
            self._coded(name, table[slot])
            for name, slot in slots.items()
            if slot in table and name != problem.reward
        ]
        reward = (
            table[slot]
            if (slot := slots[problem.reward]) in table
            else pl.repeat(None, len(counts), eager=True)
        )
        if problem.reward_values is not None:
            reward = pl.Series(list(problem.reward_values.values())).gather(reward.cast(pl.UInt32))
        share = (reward.cast(pl.Float64) - self.low) / (self.high - self.low or 1.0)
        rows = pl.DataFrame([*keys, pl.Series("group", group), table["count"], share.alias("share")])
        sides = {0: 1 - pl.col("share"), 1: pl.col("share"), -1: pl.col("share").is_null()}
        sums = {
            f"{kind} {level}": (side * amount).sum()
            for level, side in sides.items()
            for kind, amount in (("weight", pl.col("count")), ("spread", pl.col("count").sqrt()))
        }
        cells = rows.drop("count", "share").columns
        parts = (part.group_by(cells, maintain_order=True).agg(**sums) for part in rows.iter_slices(_SLICE))
        merged = pl.concat(parts).group_by(cells, maintain_order=True).sum()
        weights, spread = (
            np.concatenate([merged[f"{kind} {level}"].to_numpy() for level in sides])
            for kind in ("weight", "spread")
        )
        level, row = np.divmod(np.flatnonzero(weights), merged.height)
        columns = {name: merged[slot].to_numpy()[row] for name, slot in slots.items() if slot in merged}
        sample = Sample(columns | {problem.reward: np.array(list(sides))[level]}, weights[weights > 0])
        self._resampled[number] = Resampled(
            sample, spread[weights > 0], merged["group"].to_numpy()[row], noise
        )
        return self._resampled[number]

    def _coded(self, name: str, column: pl.Series) -> pl.Series:
        return column.cast(pl.Int16 if self.sizes.get(name, 1) < 2**15 else pl.Int32).fill_null(-1)


class Replicates(Numbers):
    """Terms with one imagined row, which makes an empty cell uncertain rather than zero.

    The row is spread over the cells that the formula sums over, and has the same level in all, so their
    uncertainty cannot average out. With `lower`, it has no level, and every term is a lower bound.
    """

    def __init__(self, bootstrap: Bootstrap, asked: int, lower: bool = False) -> None:
        self.bootstrap, self.asked, self.lower = bootstrap, asked, lower

    def term(self, term: Term) -> Factor:
        names, sizes = self.bootstrap.problem.diagram.nodes, self.bootstrap.sizes
        counts = self.bootstrap.counts(term)
        level, weight = self.bootstrap.extra(term, counts.shape[1])
        weight = weight / math.prod(sizes[names[axis]] for axis in members(term.given & ~self.asked))
        total = counts.sum(axis=1, keepdims=True) + weight
        if not self.lower:
            counts[:, level, np.arange(REPLICATES)] += weight
        axes = (*members(term.given), *members(term.of))
        return Factor(
            (*axes, BATCH), divided(counts, total).reshape(*(sizes[names[axis]] for axis in axes), -1)
        )
