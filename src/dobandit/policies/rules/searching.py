"""Choice without a list of arms: each decision gets the best settings under a draw of its own."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Rows
from dobandit.data.setup import Setup
from dobandit.data.space import Space
from dobandit.data.streams import Purpose, generator
from dobandit.models.climbing import climbed
from dobandit.models.regressions.forward import Forward
from dobandit.models.regressions.model import Regressions
from dobandit.models.regressions.smooth import FEW_ROWS
from dobandit.policies.rules.narrowed import narrowing
from dobandit.policies.rules.rule import FEW_DRAWS, Lag
from dobandit.policies.rules.tracker import Tracker

_LAG = Lag(growth=0.03, prior_rows=-200)  # Costly runs are few, and each should count at once.
_POINTS = 4  # for a number between the levers and the reward
_REMEMBERED = 32  # of the latest settings, from which a search starts
_HANDS, _MOST_IN_HAND = (
    16,
    64,
)  # A batch with contexts is dealt to so many draws, of so many decisions at most.
_WHOLE = 0.25  # The share of the draws that are not narrowed, which gives an unlucky region its chance.
_OLD_WORTH = 0.1  # When the world has moved, this share of the earlier rows is kept.
_SURVEY = 4  # With the goal "best", one decision in so many is spread evenly.
_SEEKING = (
    1.0,
    2.0,
)  # The widths for the goal "best". Runs on the flanks of a peak say most about where it is.


@dataclass
class Searching:
    model: Regressions
    space: Space
    seed: int
    widths: Floats
    """Each draw's deviation from the mean is multiplied by one of these."""
    surveys: bool
    """Whether some decisions go on spreading evenly, since a model that has seen one peak expects no other."""
    lacking: float
    """The rows that must still come before the model is asked. Until then decisions spread evenly."""
    latest: Floats
    tracker: Tracker | None
    """`None` where the model is to be trusted whatever happens."""
    lag: Lag = _LAG

    def update(self, rng: Generator, rows: Rows) -> None:
        if self._has_moved(rng, rows):
            self.model.discount(_OLD_WORTH)
            self.tracker = Tracker()
        self.model.learn(rows)
        self.model.refresh(rng)
        self.lacking -= float(rows.weights.sum())
        positions = self.space.positions(rows.actions.values)
        self.latest = np.concatenate([self.latest, positions[self.space.holds(positions)]])[-_REMEMBERED:]

    def actions(self, rng: Generator, first: int, contexts: Floats) -> Floats:
        numbers, scatter = np.arange(first, first + len(contexts)), generator(self.seed, Purpose.START)
        if self.lacking > 0:
            return self.space.values(self.space.spread(scatter, numbers))
        found, is_survey = (
            np.empty((len(contexts), len(self.space.axes))),
            self.surveys & (numbers % _SURVEY == 0),
        )
        found[is_survey] = self.space.values(self.space.spread(scatter, -(numbers[is_survey] // _SURVEY)))
        if not is_survey.all():
            found[~is_survey] = self._drawn(rng, contexts[~is_survey])
        return found

    def _drawn(self, rng: Generator, contexts: Floats) -> Floats:
        is_alike = np.array_equal(contexts[1:], contexts[:-1], equal_nan=True)
        size = _MOST_IN_HAND if is_alike else min(-(-len(contexts) // _HANDS), _MOST_IN_HAND)
        hands = (contexts[start : start + size] for start in range(0, len(contexts), size))
        return np.concatenate(
            [self._best(rng, *((own[:1], len(own)) if is_alike else (own, 1))) for own in hands]
        )

    def _has_moved(self, rng: Generator, rows: Rows) -> bool:
        """Whether the rewards have plainly left their forecasts. In a short study that may be the model's fault."""
        if self.tracker is None or self.lacking > -FEW_ROWS or (rows.weights < 0).any():
            return False
        network = self.model.network
        forward = Forward(network, network.free_paths(_POINTS), rng, FEW_DRAWS)
        drawn = network.assumed.sign * forward.at(rows.contexts, rows.actions.values[None, :, None])[0]
        forecasts, doubts = np.tile(drawn.mean(axis=1), (2, 1)), np.full(2, drawn.sum(axis=0).var())
        delays = np.maximum.accumulate(rows.order) - rows.order
        return self.tracker.note(rows.observations[:, -1], delays, forecasts, doubts, 0) is not None

    def _best(self, rng: Generator, contexts: Floats, draws: int) -> Floats:
        network = self.model.network
        response = Forward(network, network.free_paths(_POINTS), rng, draws, rng.choice(self.widths, draws))
        starts = np.broadcast_to(
            self.latest[:, None, None], (len(self.latest), len(contexts), draws, len(self.space.axes))
        )
        peaks = climbed(
            self.space, lambda own: network.assumed.sign * response.at(contexts, own), starts, rng
        )
        return self.space.values(peaks.positions.reshape(-1, len(self.space.axes)))


@dataclass
class Scattering:
    """Settings at random."""

    space: Space
    lag: Lag = _LAG

    def update(self, rng: Generator, rows: Rows) -> None:
        pass

    def actions(self, rng: Generator, first: int, contexts: Floats) -> Floats:
        return self.space.values(self.space.random(rng, (len(contexts),)))


def searching(setup: Setup, model: Regressions) -> Searching:
    space = setup.space
    narrow = narrowing(space.labels)
    widths = _SEEKING if setup.goal == "best" else [1.0, *[narrow] * round(1 / _WHOLE - 1)]
    wanted = 2 + 2 * int(space.sets.any(axis=0).sum())
    lacking = wanted - sum(map(len, setup.logs))
    return Searching(
        model=model,
        space=space,
        seed=setup.seed,
        widths=np.array(widths),
        surveys=setup.goal == "best",
        lacking=float(lacking),
        latest=np.empty((0, len(space.axes))),
        tracker=Tracker() if model.mending else None,
    )
