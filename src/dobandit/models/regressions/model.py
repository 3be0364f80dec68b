"""The regressions as a model that keeps learning."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Actions, Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.models.evidence import Evidence, joined, merged, no_evidence, of_logs, of_rows
from dobandit.models.regressions.assumed import assumed
from dobandit.models.regressions.forward import Forward
from dobandit.models.regressions.misfit import mended
from dobandit.models.regressions.network import Care, Network, fitted
from dobandit.models.regressions.paths import Paths
from dobandit.models.regressions.smooth import FEW_ROWS

MOST_KEPT = 60_000
"""Different rows that are kept for refitting. Later ones are linearised once, which by then loses next to nothing."""

# A decision needs the best arm soon more than it needs the last digit of an interval.
DECIDING = Care(terms=200, rows_for_term=25, least_scale=0.1, tolerance=0.7, scales=1)
_POINTS = (
    6  # for a number between the arm and the reward. Their error is random, and below the draws' own spread.
)
_REFIT_GROWTH = 0.3  # All refits together then cost about four times the last.
_EARLY_GROWTH = 0.1  # A few rows can change a Gaussian process's scales, and are costly to get.
_LOGGED_ROWS = 20  # So many of a log's rows put a refit off as long as one of the study's own.


@dataclass
class Regressions:
    network: Network
    mending: bool
    kept: Evidence | None
    """The rows of the last fit, or `None` once there have been too many."""
    since: list[Evidence] = field(default_factory=list)
    """The blocks of rows since then."""
    counted: int = 0
    """How many of those the network has been given."""

    def __post_init__(self) -> None:
        """The decisions of one block all ask for the same draws, so the latest are kept."""
        self._forwards: dict[tuple[int, int, bytes], Forward] = {}
        self._paths: dict[bytes, Paths] = {}

    def learn(self, rows: Rows) -> None:
        own = self.network.assumed
        self.since.append(of_rows(rows, own.levers, len(own.shifted)))

    def refresh(self, rng: Generator) -> None:
        if self.counted == len(self.since):
            return
        self._forwards = {}
        if self.kept is not None and self._is_due(self.kept):
            self._refit(merged(joined([self.kept, *self.since])), self.network)
        else:
            self.network.add(joined(self.since[self.counted :]))
            self.since = self.since if self.kept is not None else []
            self.counted = len(self.since)

    def forget(self) -> None:
        self._forwards = {}
        self._refit(no_evidence(len(self.network.assumed.levels)), None)

    def discount(self, share: float) -> None:
        """Keep a random share of the rows so far, or none if they have been too many to hold."""
        if self.kept is None:
            self.forget()
        else:
            rows = merged(joined([self.kept, *self.since]))
            self._refit(rows.split(generator(0), share)[0], self.network)

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        key = seed, _, asked = int(rng.integers(2**62)), draws, actions.values.tobytes()
        if key not in self._forwards:
            if asked not in self._paths:
                self._paths = {asked: self.network.paths(actions.values, _POINTS)}
            self._forwards = {key: Forward(self.network, self._paths[asked], generator(seed), draws)}
        means = self._forwards[key].means(rng, contexts)
        return means if self.network.assumed.sign > 0 else -means

    def _refit(self, rows: Evidence, earlier: Network | None) -> None:
        asked = self.network.assumed, rows, DECIDING, earlier
        self.network = mended(*asked)[0] if self.mending else fitted(*asked)
        self.kept = rows if len(rows.weights) <= MOST_KEPT else None
        self.since, self.counted, self._paths = [], 0, {}

    def _is_due(self, kept: Evidence) -> bool:
        """A study's own rows count apart, since they may be unlike those of a long log."""
        own = kept.weights[kept.sources == len(self.network.assumed.shifted)].sum()
        new = sum(np.abs(rows.weights).sum() for rows in self.since)
        is_learning_scales = any(self.network.assumed.extents) and len(kept.weights) < FEW_ROWS
        return bool(
            new
            >= (_EARLY_GROWTH if is_learning_scales else _REFIT_GROWTH)
            * (own + min(len(kept.weights), kept.weights.sum() - own) / _LOGGED_ROWS)
        )


def regressions(setup: Setup, mending: bool) -> Regressions:
    """Fitted to the logs."""
    own = assumed(setup, setup.problem.context)
    rows = sampled(setup)
    network = mended(own, rows, DECIDING, None)[0] if mending else fitted(own, rows, DECIDING, None)
    return Regressions(network, mending, None if add_the_rest(network, setup) else rows)


def sampled(setup: Setup, most: int | None = None) -> Evidence:
    """The logs' rows for a first fit. Long logs are thinned evenly, and short ones kept whole."""
    return joined(
        [no_evidence(len(setup.encoding.slots)), *(first for first, _ in _split(setup, most or MOST_KEPT))]
    )


def add_the_rest(network: Network, setup: Setup) -> bool:
    """Returns whether the logs had any rows beyond the `sampled` ones."""
    if has_more := any(log.table.height * len(setup.logs) > MOST_KEPT for log in setup.logs):
        for _, rest in _split(setup, MOST_KEPT):
            network.add(rest)
    return has_more


def _split(setup: Setup, most: int) -> Iterator[tuple[Evidence, Evidence]]:
    shares = np.array([min(most / len(setup.logs) / max(log.table.height, 1), 1.0) for log in setup.logs])
    rng = generator(0)
    return (rows.split(rng, shares[rows.sources]) for rows in of_logs(setup.logs, setup.encoding))
