"""A rule that keeps a run's rows and chances, as an agent's ledger would."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dobandit.analysis.trial import Trial, chances_of
from dobandit.arrays import Floats, parts
from dobandit.data.rivals import MOST_RIVALS, Rivals, rivals_of
from dobandit.data.rows import Rows, part_of
from dobandit.data.setup import Setup
from dobandit.errors import TooLarge
from dobandit.experiments.loop import blank_rows, interpreted
from dobandit.models.hashing import distinct, hashed_floats
from dobandit.policies.rules.own import Own
from dobandit.policies.rules.rule import DRAWS, Belief, Lag, Rule

_MOST_VALUES = 100_000_000  # that one run keeps


class Recorder:
    """It mixes the floor in itself, so that the chances it keeps are those that decisions are drawn with."""

    def __init__(
        self,
        inner: Rule | Own,
        setup: Setup,
        rounds: int,
        floor: float,
        after_block: Callable[["Recorder"], None] | None,
    ) -> None:
        self._inner, self._setup = interpreted(inner), setup
        self._floor, self._after_block = floor, after_block
        self.played = 0
        self._rows, self._rivals = blank_rows(setup, _within_memory(setup, rounds)), list[Rivals | None]()
        self._chances = np.empty((0, len(setup.arms)))

    @property
    def lag(self) -> Lag:
        return self._inner.lag

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        arms = len(self._setup.arms)
        if len(contexts) == 1:
            chances = self._inner.chances(rng, contexts)
        else:  # As in an agent, equal contexts share their draws, and few draws are held at one time.
            firsts, same = distinct(hashed_floats(contexts))
            found = [
                self._inner.chances(rng, contexts[firsts[part]]) for part in parts(len(firsts), DRAWS * arms)
            ]
            chances = np.concatenate(found)[same]
        self._chances = (1 - self._floor) * chances + self._floor / arms
        return self._chances

    def update(self, rng: Generator, rows: Rows) -> None:
        size = len(rows.order)
        if self.is_own:
            self._rivals += [None] * size
        else:
            own = np.arange(size) % len(self._chances)  # Rounds without a context share one row.
            rows.propensities[:] = self._chances[own, rows.actions.arms]
            self._rivals += list(map(rivals_of, self._chances.tolist())) * (size // len(self._chances))
        kept = part_of(self._rows, slice(self.played, self.played + size))
        for room, values in zip(_arrays(kept), _arrays(rows), strict=True):
            room[:] = values
        self.played += size
        self._inner.update(rng, rows)
        if self._after_block:
            self._after_block(self)

    def belief(self) -> Belief:
        assert not isinstance(self._inner, Own)
        return self._inner.belief()

    @property
    def is_own(self) -> bool:
        """A user's own policy has neither known chances nor a belief."""
        return isinstance(self._inner, Own)

    @property
    def rows(self) -> Rows:
        return part_of(self._rows, slice(self.played))

    def trial(self) -> Trial:
        arms = len(self._setup.arms)
        offers = np.zeros(self.played, dtype=np.int64)
        return Trial(self._setup, self.rows, chances_of(self._rivals, offers, [np.arange(arms)], arms))


def _arrays(rows: Rows) -> tuple[np.ndarray, ...]:
    return rows.order, *rows.actions, rows.contexts, rows.observations, rows.propensities


def _within_memory(setup: Setup, rounds: int) -> int:
    each = sum(array.size for array in _arrays(blank_rows(setup, 1))) + 2 * min(len(setup.arms), MOST_RIVALS)
    if rounds * each > _MOST_VALUES:
        raise TooLarge(
            f'With goal="best" a run keeps its rows, so in this world it may have at most {_MOST_VALUES // each:,} '
            "rounds. Use fewer, with a tolerance if a verdict needs more."
        )
    return rounds
