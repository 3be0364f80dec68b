"""A binary hidden context, restored from a binary proxy by equations 4 to 6 of Deng, Kyrki and Baumann 2025."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled
from dobandit.data.rows import Actions, Rows
from dobandit.errors import DataError, ProblemError
from dobandit.models.proxy.source import SourceRows

_INFORMATIVE = 2.0  # standard errors by which P(w | z) must differ between the two values of z


@compiled
class Restored(NamedTuple):
    """It learns from the proxies alone, and nothing from rewards."""

    emissions: Floats  # P(w = 1 | z)
    payoffs: Floats  # [z, arm]
    one: float  # the proxy's value that counts as 1
    logged: float  # P(z = 1) in the log
    informative: bool
    seen: Floats  # how often w was 0 and 1

    def learn(self, rows: Rows) -> None:
        for row in range(len(rows.weights)):
            if not math.isnan(rows.contexts[row, 0]):
                self.seen[int(rows.contexts[row, 0] == self.one)] += rows.weights[row]

    def refresh(self, rng: Generator) -> None:
        pass

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        shares = rng.beta(self.seen[1] + 1, self.seen[0] + 1, draws)
        return np.array(
            [[transported(self, proxy, share)[actions.arms] for share in shares] for proxy in contexts[:, 0]]
        )


def restored(source: SourceRows, arms: int) -> Restored:
    hidden, proxy = (np.unique(part[~np.isnan(part)]) for part in (source.hidden, source.contexts))
    if source.hidden.shape[1] != 1 or source.contexts.shape[1] != 1 or max(len(hidden), len(proxy)) > 2:
        raise ProblemError(
            'binary-transport needs one binary hidden variable and one binary proxy. Use policy="auto".'
        )
    if len(hidden) < 2 or not len(proxy):
        raise DataError(
            "binary-transport needs a log that holds the proxy, and both values of the hidden variable."
        )
    z, w, counts = (source.hidden[:, 0] == hidden[1]).astype(int), source.contexts[:, 0], source.counts
    rows = np.bincount(z, counts * ~np.isnan(w)) + 1e-9
    chances = np.bincount(z, counts * (w == proxy[-1])) / rows
    informative = abs(chances[1] - chances[0]) > _INFORMATIVE * np.sqrt(
        (chances * (1 - chances) / rows).sum()
    )
    if not informative:
        warnings.warn(
            "In the log the proxy says nothing about z, so the log's own P(z) stands in for P*(z).",
            stacklevel=6,
        )
    used = (source.arms >= 0) & ~np.isnan(source.scores)
    cells = z[used] * arms + source.arms[used]
    plays, sums = (
        np.bincount(cells, own, 2 * arms).reshape(2, arms)
        for own in (counts[used], (counts * source.scores)[used])
    )
    payoffs = np.where(plays > 0, sums / np.maximum(plays, 1), sums.sum() / max(plays.sum(), 1))
    return Restored(
        emissions=chances,
        payoffs=payoffs,
        one=float(proxy[-1]),
        logged=float(counts @ z / counts.sum()),
        informative=bool(informative),
        seen=np.zeros(2),
    )


@compiled
def hidden_share(model: Restored, proxy_share: float) -> float:
    """Equation 6: P*(z = 1), which sampling error can put outside [0, 1]."""
    if not model.informative:
        return model.logged
    return (proxy_share - model.emissions[0]) / (model.emissions[1] - model.emissions[0])


@compiled
def transported(model: Restored, proxy: float, proxy_share: float) -> Floats:
    """Equations 5 and 4: each arm's mean."""
    one = min(max(hidden_share(model, proxy_share), 1e-9), 1 - 1e-9)
    zero = 1 - one
    if not math.isnan(proxy):
        zero *= model.emissions[0] if proxy == model.one else 1 - model.emissions[0]
        one *= model.emissions[1] if proxy == model.one else 1 - model.emissions[1]
    share = (one + 1e-30) / (zero + one + 2e-30)
    return (1 - share) * model.payoffs[0] + share * model.payoffs[1]
