"""Draws of one regression's linear predictor, for many settings of its other inputs in many contexts."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Singles, parts
from dobandit.models.regressions.regression import Regression
from dobandit.models.regressions.terms import Features

_NOISES = 4_099  # Cells this far apart share their random numbers. It is prime, so no table lines up with it.
_MOST_FOLDED = 4_000_000  # values
_CACHED = 1_000_000  # features that are worked on at one time, so that they stay in the processor's cache


class Predictor:
    """Draws come in mirrored pairs. `fixed` has the other inputs' values, if no context or draw changes them."""

    def __init__(
        self,
        regression: Regression,
        rng: Generator | None,
        draws: int,
        settings: int,
        fixed: Sequence[Floats] | None,
        width: Floats | float = 1.0,
    ) -> None:
        self.regression, self.settings, terms = regression, settings, regression.terms
        drawn = regression.mean.astype(np.float32)[:, None].repeat(draws, axis=1)
        if rng is not None:
            half = regression.root.T @ rng.standard_normal((len(drawn), (draws + 1) // 2), dtype=np.float32)
            if regression.link != "logit":  # The dispersion is uncertain too.
                half *= np.sqrt(regression.freedom / rng.chisquare(regression.freedom, half.shape[1]))
            widths = np.broadcast_to(np.float32(width), draws)
            drawn[:, ::2] += half * widths[::2]
            drawn[:, 1::2] -= half[:, : draws // 2] * widths[1::2]
        self._offset = None if rng is None else int(rng.integers(_NOISES))
        # Most features of the context are paired with nothing but the constant, which is the first of the others.
        others, given = terms.spots
        drawn, self._waves = drawn[: len(others)], drawn[len(others) :]
        self._alone = np.zeros((terms.side_widths[True], draws), dtype=np.float32)
        self._alone[given[others == 0]] = drawn[others == 0]
        self._paired, places = np.unique(given[others > 0], return_inverse=True)
        self._weights = np.zeros((terms.side_widths[False], len(self._paired), draws), dtype=np.float32)
        self._weights[others[others > 0], places] = drawn[others > 0]
        self._others = None if fixed is None else terms.side(False, fixed, (settings, 1, 1))[..., 0, 0].T
        # If no term pairs a context with another input, the weights serve every context as they are.
        self._is_plain = self._others is None and self._paired.tolist() == [0]
        self._is_folded = self._others is not None and settings * self._weights[0].size <= _MOST_FOLDED
        if self._is_folded:
            self._weights = np.tensordot(self._others, self._weights, 1)  # type: ignore[arg-type]

    def at(self, values: Sequence[Floats], given: Mapping[int, Features], contexts: int) -> Singles:
        """[setting, context, draw], to which each input's values broadcast. `given` has the context's features."""
        terms = self.regression.terms
        features = terms.given_side(given, contexts)
        found = self._weights if self._is_plain else features[self._paired].T @ self._weights
        if self._others is None:
            found = self._with_others(values, found)
        elif not self._is_folded:
            found = np.tensordot(self._others, found, 1)
        alone = features.T @ self._alone
        found = found + alone if self._is_plain else np.add(found, alone, out=found)
        if terms.waves is not None:
            found += terms.waves.drawn(values, self._waves)
        for number, (table, cells) in enumerate(zip(self.regression.tables, terms.cells, strict=True)):
            slots, slopes = terms.slots(cells, values)
            effects = table.means[slots].astype(np.float32)
            if self._offset is not None:
                picks, noises = (slots + self._offset) * (number + 1) % _NOISES, _noises(found.shape[2])
                noises = (
                    noises[picks[..., 0]] if picks.shape[2] == 1 else noises[picks, np.arange(picks.shape[2])]
                )
                effects = effects + noises * np.sqrt(table.variances[slots]).astype(np.float32)
            found += effects if cells.slope is None else effects * slopes
        return found

    def _with_others(self, values: Sequence[Floats], weights: Singles) -> Singles:
        """The weighted sum of the other inputs' features, for a few settings at a time."""
        terms = self.regression.terms
        shapes = (own.shape for own, kind in zip(values, terms.inputs, strict=False) if not kind.given)
        count, *shape = np.broadcast_shapes((self.settings, 1, 1), *shapes)
        sums = []
        for part in parts(count, len(weights) * math.prod(shape), _CACHED):
            some = [own[part] if len(own) > 1 else own for own in values]
            others = terms.side(False, some, (part.stop - part.start, *shape))
            sums.append(np.einsum("fs...,f...->s...", others, weights))
        return np.concatenate(sums) if len(sums) > 1 else sums[0]


@lru_cache(maxsize=8)
def _noises(draws: int) -> Singles:
    """[noise, draw], in mirrored pairs. Picking from these is far quicker than drawing for every cell."""
    half = np.random.default_rng(0).standard_normal((_NOISES, (draws + 1) // 2), dtype=np.float32)
    return np.stack([half, -half], axis=2).reshape(_NOISES, -1)[:, :draws].copy()
