"""Algorithm 1 of Deng, Kyrki and Baumann 2025: restore P*(z) from a binary proxy, and be greedy."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.models.proxy.binary import Restored, hidden_share, restored, transported
from dobandit.models.proxy.source import source_rows
from dobandit.policies.ruled import RuledPolicy
from dobandit.policies.rules.choice import win_shares
from dobandit.policies.rules.rule import Belief, Lag, Rule


@dataclass(frozen=True)
class BinaryTransport(RuledPolicy):
    """Algorithm 1 of Deng, Kyrki and Baumann 2025, for one binary hidden variable and one binary proxy.

    Its name is `"binary-transport"`, and it needs a log. It works out the hidden variable's present distribution
    from the proxy's, and plays the arm that then looks best. An estimate outside [0, 1] is clipped. If the proxy
    says nothing, it warns, and the log's own distribution stands in.
    """

    name = "binary-transport"

    def rule(self, setup: Setup) -> Rule:
        return Greedy(restored(source_rows(setup, self.name), len(setup.arms)), setup.costs, Lag())


@compiled
class Greedy(NamedTuple):
    model: Restored
    costs: Floats
    lag: Lag

    def update(self, rng: Generator, rows: Rows) -> None:
        self.model.learn(rows)

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        """A unit's own proxy counts too, beside those of the units that have results."""
        model, means = self.model, np.empty((len(contexts), 1, len(self.costs)))
        for row in range(len(contexts)):
            proxy, ones, units = contexts[row, 0], model.seen[1], model.seen[0] + model.seen[1]
            if not math.isnan(proxy):
                ones, units = ones + (1 if proxy == model.one else 0), units + 1
            for arm, mean in enumerate(transported(model, proxy, ones / max(units, 1.0))):
                means[row, 0, arm] = mean
        return win_shares(means, self.costs)

    def belief(self) -> Belief:
        seen = self.model.seen
        if seen.any() and not 0 <= (share := hidden_share(self.model, seen[1] / seen.sum())) <= 1:
            return Belief(self.model, (f"Equation 6 gives P*(z) = {share:.2f}, which is clipped to [0, 1].",))
        return Belief(self.model)
