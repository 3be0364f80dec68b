"""Rows of labels and numbers as features: a number is centred and scaled, and a label has one for each level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints

NUMBER, BINARY, LABEL = range(3)

_FEW_COLUMNS, _FEW_VALUES = 100, 8


class Features(NamedTuple):
    entries: Ints  # for each feature, its entry in a row
    kinds: Ints
    centres: Floats  # for a label, the level
    scales: Floats


def features_of(values: Floats, sizes: Sequence[int]) -> Features:
    """In a table, whole numbers with few values count as labels too. Constant columns are left out."""
    found = []
    for entry, (column, size) in enumerate(zip(values.T, sizes, strict=True)):
        distinct = np.unique(column[~np.isnan(column)])
        coded = len(sizes) < _FEW_COLUMNS and 2 < len(distinct) <= _FEW_VALUES and not (distinct % 1).any()
        if len(distinct) == 2:
            found.append((entry, BINARY, distinct[0], distinct[1] - distinct[0]))
        elif len(distinct) > 2 and (size or coded):
            found += [(entry, LABEL, level, 1.0) for level in distinct]
        elif len(distinct) > 2:
            found.append((entry, NUMBER, np.nanmean(column), np.nanstd(column)))
    entries, kinds, centres, scales = np.array(found).reshape(-1, 4).T.copy()
    return Features(entries.astype(np.int64), kinds.astype(np.int64), centres, scales)


def encoded(features: Features, values: Floats) -> Floats:
    """[row, feature], with NaN where a value is missing."""
    shifted = (values[:, features.entries] - features.centres) / features.scales
    shifted = np.where(features.kinds == BINARY, shifted.clip(0, 1), shifted)
    return np.where((features.kinds == LABEL) & ~np.isnan(shifted), shifted == 0, shifted)
