"""Parts of the space of settings, within which runs at different times can be compared.

A study's settings change as it learns, so a model that knows nothing of time takes some of a moving baseline for the
levers' doing. What varies within a region is free of that.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from dobandit.arrays import Floats, Ints
from dobandit.data.space import Space

_MOST = 12  # as many as the cells that a change is looked for among
_APART = 0.1  # of a range. Settings that are closer need no region of their own.


class Regions(NamedTuple):
    space: Space
    centres: Floats

    @classmethod
    def of(cls, space: Space, values: Floats) -> "Regions":
        """Each centre is the setting furthest from those before it."""
        points = _points(space, values)
        centres = points[-1:]
        while len(centres) < _MOST and (gaps := cdist(points, centres).min(axis=1)).max() > _APART:
            centres = np.vstack([centres, points[gaps.argmax()]])
        return cls(space, centres)

    def holding(self, values: Floats) -> Ints:
        return cdist(_points(self.space, values), self.centres).argmin(axis=1)


def _points(space: Space, values: Floats) -> Floats:
    """A lever that is left alone is far from any of its settings."""
    return np.nan_to_num(space.positions(values), nan=-1.0)
