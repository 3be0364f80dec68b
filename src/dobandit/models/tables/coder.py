"""Observations as levels of a network's variables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Bools, Floats, Ints
from dobandit.models.tables.bins import Binned, Knots
from dobandit.models.tables.counting import UNKNOWN, Coded, merged
from dobandit.models.tables.layout import NONE, Layout


class Observed(NamedTuple):
    """Rows of one population."""

    population: int
    observations: Floats
    was_set: Bools  # [row, variable]
    weights: Floats

    def only(self, rows: Bools | Ints) -> "Observed":
        return Observed(self.population, self.observations[rows], self.was_set[rows], self.weights[rows])


@dataclass
class Coder:
    layout: Layout
    binned: tuple[Binned, ...]
    knots: Knots | None

    @property
    def moving(self) -> list[int]:
        """The columns of an observation whose bins or knots are not settled."""
        score = [-1] if self.knots is not None and not self.knots.settled else []
        return [own.column for own in self.binned if not own.settled] + score

    def place(self, observations: Floats, for_good: bool) -> None:
        """Move the bins and knots that are not settled to these rows' quantiles."""
        for own in self.binned:
            if not own.settled:
                own.place(observations[:, own.column])
                own.settled = for_good
        if self.knots is not None and not self.knots.settled:
            self.knots.place(observations[:, -1])
            self.knots.settled = for_good

    def context_levels(self, contexts: Floats) -> Ints:
        values = np.full((len(contexts), len(self.layout.sizes)), np.nan)
        values[:, self.layout.context] = contexts
        return self._levels(values)[:, self.layout.context]

    def coded(self, rows: Observed) -> Coded:
        values, reward = rows.observations[:, self.layout.columns], self.layout.reward
        values[:, self.layout.columns == NONE] = np.nan
        if self.knots is None:
            return merged(rows.population, self._levels(values), rows.was_set, rows.weights)
        values[:, reward] = np.nan
        levels, weights = self._levels(values), rows.weights.copy()
        if not len(scored := np.flatnonzero(~np.isnan(rows.observations[:, -1]))):
            return merged(rows.population, levels, rows.was_set, weights)
        uppers = levels[scored]
        levels[scored, reward], uppers[:, reward], share = self.knots.split(rows.observations[scored, -1])
        weights[scored] *= 1 - share
        was_set = np.concatenate([rows.was_set, rows.was_set[scored]])
        weights = np.append(weights, rows.weights[scored] * share)
        return merged(
            rows.population,
            np.concatenate([levels, uppers])[weights != 0],
            was_set[weights != 0],
            weights[weights != 0],
        )

    def _levels(self, values: Floats) -> Ints:
        """A context that is not known has the last level."""
        missing, context = np.isnan(values), self.layout.context
        for own in self.binned:
            values[:, own.variable] = own.edges.searchsorted(values[:, own.variable])
        values[missing] = UNKNOWN
        levels = values.astype(np.int64)
        if len(context):
            levels[:, context] %= self.layout.sizes[context]
        return levels
