"""A regression before its first fit."""

from copy import deepcopy

import numpy as np

from dobandit.models.regressions.regression import Link, Regression, Table
from dobandit.models.regressions.terms import Terms

_LEAST_WAVES = 0.1  # Beside the other terms, waves only add the detail that those miss.


def regression(terms: Terms, link: Link, least_scale: float, earlier: Regression | None) -> Regression:
    """One without rows. Newton's method will start from an earlier fit, as far as that had the same terms."""
    count, groups = int(terms.sizes.sum()), len(terms.sizes)
    # Cells are independent in the posterior, so a floor under their scale would widen every average over them.
    least = np.array(
        [1.0 if group.unidentified else least_scale for group in terms.groups]
        + [_LEAST_WAVES] * (terms.waves is not None)
        + [float(cells.unidentified) for cells in terms.cells]
    )
    fresh = Regression(
        terms=terms,
        link=link,
        least=least,
        multiples=np.ones(groups),
        precision=np.zeros((count, count)),
        shift=np.zeros(count),
        mean=np.zeros(count),
        root=np.zeros((count, count), dtype=np.float32),
        tables=[
            Table(np.zeros(own.size), np.zeros(own.size), np.zeros(own.size), np.zeros(own.size))
            for own in terms.cells
        ],
    )
    if terms.waves is None:
        fresh.refresh()
    else:  # The same, without factoring a large matrix of zeros.
        fresh.root = np.diag(terms.scales.repeat(terms.sizes)).astype(np.float32)
        fresh.refresh_tables()
    if earlier is None or not earlier.precision.any():
        return fresh
    fresh.dispersion, fresh.root = earlier.dispersion, np.zeros((len(earlier.mean), count), dtype=np.float32)
    known = {
        (group.parts, earlier.terms.sizes[index]): (index, earlier.terms.places(index))
        for index, group in enumerate(earlier.terms.groups)
    }
    for index, group in enumerate(terms.groups):
        if (key := (group.parts, terms.sizes[index])) in known:
            (other, before), now = known[key], terms.places(index)
            fresh.multiples[index] = earlier.multiples[other]
            fresh.mean[now], fresh.root[:, now] = earlier.mean[before], earlier.root[:, before]
    tables = dict(zip(earlier.terms.cells, earlier.tables, strict=True))
    fresh.tables = [
        deepcopy(tables.get(cells, table)) for cells, table in zip(terms.cells, fresh.tables, strict=True)
    ]
    return fresh
