"""The regressions as a model that keeps learning."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Actions, Rows
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.models.evidence import Evidence, joined, merged, no_evidence, of_logs, of_rows
from dobandit.models.regressions.assumed import Assumed, Mend
from dobandit.models.regressions.forward import Forward
from dobandit.models.regressions.misfit import mended
from dobandit.models.regressions.network import Care, Network, fitted
from dobandit.models.regressions.paths import Paths

MOST_KEPT = 60_000
"""Different rows that are kept for refitting. Later ones are linearised once, which by then loses next to nothing."""

# A decision needs the best arm soon more than it needs the last digit of an interval.
_CARE = Care(terms=200, rows_for_term=50, least_scale=0.3, tolerance=0.7)
_POINTS = 6
_REFIT_GROWTH = 0.3


@dataclass
class Regressions:
    network: Network
    care: Care
    mending: bool
    kept: Evidence | None
    """The rows of the last fit, or `None` once there have been too many."""
    since: list[Evidence] = field(default_factory=list)
    """The blocks of rows since then."""
    counted: int = 0
    """How many of those the network has been given."""
    mends: list[Mend] = field(default_factory=list)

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
            self.refit(self.network.assumed, merged(joined([self.kept, *self.since])))
        else:
            self.network.add(joined(self.since[self.counted :]))
            self.since = self.since if self.kept is not None else []
            self.counted = len(self.since)

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        key = seed, _, asked = int(rng.integers(2**62)), draws, actions.values.tobytes()
        if key not in self._forwards:
            if asked not in self._paths:
                self._paths = {asked: self.network.paths(actions.values, _POINTS)}
            self._forwards = {key: Forward(self.network, self._paths[asked], generator(seed), draws)}
        means = self._forwards[key].means(rng, contexts)
        return means if self.network.assumed.sign > 0 else -means

    def refit(self, assumptions: Assumed, rows: Evidence) -> None:
        earlier = self.network if self.network.columns else None
        if self.mending:
            self.network, mends = mended(assumptions, rows, self.care, earlier)
            self.mends += mends
        else:
            self.network = fitted(assumptions, rows, self.care, earlier)
        self.kept = rows if len(rows.weights) <= MOST_KEPT else None
        self.since, self.counted, self._paths = [], 0, {}

    def _is_due(self, kept: Evidence) -> bool:
        """A study's own rows count apart, since they may be unlike those of a long log."""
        own = kept.weights[kept.sources == len(self.network.assumed.shifted)].sum()
        new = sum(np.abs(rows.weights).sum() for rows in self.since)
        return bool(new >= _REFIT_GROWTH * (own + min(len(kept.weights), kept.weights.sum() - own) / 20))


def regressions(setup: Setup, assumptions: Assumed, mending: bool, care: Care = _CARE) -> Regressions:
    """Fitted to the logs."""
    nothing = no_evidence(len(assumptions.parents))
    model = Regressions(Network(assumptions, (), {}, {}), care, mending, nothing)
    # Long logs are thinned evenly for the fit, and the short ones are kept whole.
    room = MOST_KEPT / max(len(setup.logs), 1)
    shares = np.array([min(room / max(log.table.height, 1), 1.0) for log in setup.logs])

    def parts(side: int) -> Iterable[Evidence]:
        rng = generator(0)
        return (rows.split(rng, shares[rows.sources])[side] for rows in of_logs(setup.logs, setup.encoding))

    model.refit(assumptions, joined([nothing, *parts(0)]))
    if (shares < 1).any():
        model.kept = None
        for rows in parts(1):
            model.network.add(rows)
    return model
