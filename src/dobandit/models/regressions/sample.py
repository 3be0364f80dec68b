"""The rows that one regression learns."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dobandit.arrays import Floats, Ints


class Sample(NamedTuple):
    """A row with unknown inputs has several *completions*, each with its share of the row."""

    values: Floats  # [input, completion]
    owners: Ints  # each completion's row, in rising order
    shares: Floats
    targets: Floats  # [row]
    weights: Floats
    rows: Ints
    """Where each row stands in the evidence."""

    def only(self, rows: Ints) -> "Sample":
        """These rows, which may repeat."""
        counts = np.bincount(self.owners, minlength=len(self.targets))
        firsts, counts = (counts.cumsum() - counts)[rows], counts[rows]
        own = np.arange(counts.sum()) + (firsts - counts.cumsum() + counts).repeat(counts)
        owners = np.arange(len(rows)).repeat(counts)
        return Sample(
            self.values[:, own],
            owners,
            self.shares[own],
            self.targets[rows],
            self.weights[rows],
            self.rows[rows],
        )

    def averaged(self, values: Any) -> Any:
        """From [..., completion] to [..., row]."""
        if len(self.owners) == len(self.targets):
            return values
        starts = np.r_[0, np.bincount(self.owners).cumsum()]
        return (sparse.csr_array((self.shares, np.arange(len(self.owners)), starts)) @ values.T).T
