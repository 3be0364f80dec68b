"""The mean rewards that draws of a network imply at any settings, with no list of arms."""

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.streams import generator
from dobandit.models.regressions.forward import Forward
from dobandit.models.regressions.network import Network


class Response:
    """So many draws or, without a generator, the posterior's centre. Each is a fixed function of the settings."""

    def __init__(self, network: Network, rng: Generator | None, draws: int, points: int, width: Floats | float = 1.0) -> None:
        """`width` multiplies each draw's deviation from the centre."""
        paths = network.paths(np.full((1, len(network.assumed.levers)), np.nan), points)
        self.effort = max(
            len(step.settings) * sum(own.terms.breadth for own in network.mechanisms[step.column].regressions)
            for step in paths.steps
            if step.column in network.mechanisms
        )
        """The most values that one step holds for a setting and a draw."""
        self.draws, self._seed = draws, 0 if rng is None else int(rng.integers(2**62))
        self._forward = Forward(network, paths._replace(effort=self.effort), rng, draws, width, is_free=True)

    def at(self, contexts: Floats, settings: Floats) -> Floats:
        """[setting, context, draw], from [setting, context, draw, lever]. One setting may serve all contexts or draws."""
        count, _, draws, levers = settings.shape
        each = np.broadcast_to(settings, (count, len(contexts), draws, levers)).reshape(-1, draws, levers)
        found = self._forward.means(generator(self._seed), np.tile(contexts, (count, 1)), each)
        return found.reshape(count, len(contexts), self.draws)
