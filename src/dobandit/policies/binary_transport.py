"""Algorithm 1 of Deng, Kyrki and Baumann 2025: restore P*(z) from a binary proxy by their equation 6, and be greedy."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.kernels import compiled, kernel
from dobandit.errors import DataError, ProblemError
from dobandit.models.proxy.source import source_rows
from dobandit.policies.policy import Policy, Setup, State
from dobandit.policies.tally import best_of


@dataclass(frozen=True)
class BinaryTransport(Policy):
    """An estimate outside [0, 1] is clipped. If the proxy says nothing, the log's own P(z) stands in."""

    name = "binary-transport"

    def start(self, setup: Setup) -> State:
        source = source_rows(setup.encoding, setup.settings, setup.logs, self.name)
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
        informative = abs(chances[1] - chances[0]) > 2 * np.sqrt((chances * (1 - chances) / rows).sum())
        if not informative:
            warnings.warn(
                "In the log the proxy says nothing about z, so the log's own P(z) stands in for P*(z).",
                stacklevel=4,
            )
        used, arms = (source.arms >= 0) & ~np.isnan(source.scores), len(setup.arms)
        cells = z[used] * arms + source.arms[used]
        plays, sums = (
            np.bincount(cells, own, 2 * arms).reshape(2, arms)
            for own in (counts[used], (counts * source.scores)[used])
        )
        payoffs = np.where(plays > 0, sums / np.maximum(plays, 1), sums.sum() / max(plays.sum(), 1))
        logged = float(counts @ z / counts.sum())
        return BinaryState(
            chances,
            payoffs,
            setup.costs,
            float(proxy[-1]),
            logged,
            bool(informative),
            np.zeros(2),
            np.zeros(arms),
        )


@compiled
class BinaryState(NamedTuple):
    chances: Floats  # P(w = 1 | z)
    payoffs: Floats  # [z, arm]
    costs: Floats
    one: float  # the proxy's value that counts as 1
    logged: float  # P(z = 1) in the log
    informative: bool
    seen: Floats  # how often w was 0 and 1
    means: Floats  # scratch

    def choose(self, rng: Generator, context: Floats) -> int:
        if not np.isnan(context[0]):
            self.seen[int(context[0] == self.one)] += 1
        _transport(self, context[0], self.seen[1] / max(self.seen[0] + self.seen[1], 1.0), self.means)
        return best_of(rng, self.means, self.costs)

    def update(self, arm: int, context: Floats, observation: Floats) -> None:
        """The algorithm learns nothing from rewards."""

    def sample_means(self, rng: Generator, context: Floats) -> Floats:
        means = np.empty(len(self.costs))
        _transport(self, context[0], rng.beta(self.seen[1] + 1, self.seen[0] + 1), means)
        return means


@kernel
def restored(state: BinaryState, proxy_share: float) -> float:
    """Equation 6: P*(z = 1), which sampling error can put outside [0, 1]."""
    if not state.informative:
        return state.logged
    return (proxy_share - state.chances[0]) / (state.chances[1] - state.chances[0])


@kernel
def _transport(state: BinaryState, proxy: float, proxy_share: float, out: Floats) -> None:
    """Equations 5 and 4."""
    one = min(max(restored(state, proxy_share), 1e-9), 1 - 1e-9)
    zero = 1 - one
    if not np.isnan(proxy):
        zero *= state.chances[0] if proxy == state.one else 1 - state.chances[0]
        one *= state.chances[1] if proxy == state.one else 1 - state.chances[1]
    share = (one + 1e-30) / (zero + one + 2e-30)
    for arm in range(len(out)):
        out[arm] = (1 - share) * state.payoffs[0, arm] + share * state.payoffs[1, arm]
