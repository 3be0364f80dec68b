"""Regions in which a kind of row never occurs, as where a rule decided who was treated.

Smooth fits blur their edges, and the few rows just outside then seem to stand for all inside. One tree cuts sharply.
"""

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.models.crossfit.learner import FOLDS

_MOST_ROWS = 10_000  # They place an edge to within a few hundredths of a percent of the cases.
_LEAVES = 24  # enough for a few boxes, each with several edges
_MISSED = 10.0  # rows that an empty leaf would have held by even coverage, for it to count


class Holes:
    """`values` is [input, row], of which only the `leading` inputs are looked at."""

    def __init__(self, leading: Ints, values: Floats, flags: Floats, weights: Floats, folds: Ints) -> None:
        from sklearn.tree import DecisionTreeClassifier

        self._leading, self._trees = leading, []
        some = np.arange(len(flags)) % (len(flags) // _MOST_ROWS + 1) == 0
        for fold in range(FOLDS):
            own = some & (folds != fold)
            tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=_LEAVES, random_state=0)
            leaves = tree.fit(features := self._features(values[:, own]), flags[own], weights[own]).apply(
                features
            )
            totals, present = (np.bincount(leaves, part[own]) for part in (weights, weights * flags))
            missed = totals * present.sum() / totals.sum() * (present == 0)
            self._trees.append((tree, missed * (missed >= _MISSED)))

    def ranked(self, chances: Floats, values: Floats, folds: Ints) -> Floats:
        """The chances, but below 0 in an empty leaf, and the further the larger that is."""
        missed = np.zeros(len(folds))
        for fold, (tree, sizes) in enumerate(self._trees):
            if (own := folds == fold).any():
                missed[own] = sizes[tree.apply(self._features(values[:, own]))]
        return np.where(missed > 0, -missed, chances)

    def _features(self, values: Floats) -> Floats:
        """A tree takes singles, whose range is less."""
        return np.arcsinh(values[self._leading].T)
