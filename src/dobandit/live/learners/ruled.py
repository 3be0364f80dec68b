"""Decisions drawn from a rule's chances."""

from bisect import bisect
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dobandit.data.rivals import Rivals, rivals_of
from dobandit.data.rows import MAX_BLOCK
from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, generator
from dobandit.live.learners.blocks import BlockLearner, Learned
from dobandit.live.learners.learner import Choice
from dobandit.live.records import Row
from dobandit.policies.rules.rule import DRAWS, Belief, Rule

# From this many arms on, a batch needs a draw for each decision to reach every likely arm. Fewer can share draws.
_MANY_ARMS = 64
_VALUES = 2_000_000  # Draws of means that are held at one time.
_CACHED = 50_000  # Chances that are kept for contexts that come again.


class _Chances(NamedTuple):
    chances: tuple[float, ...]
    cumulative: list[float]
    rivals: Rivals


@lru_cache(maxsize=8)
def _with_rivals(chances: tuple[float, ...]) -> _Chances:
    """Where one arm is sure to be played, many contexts have the same chances."""
    return _Chances(chances, list(accumulate(chances)), rivals_of(chances))


class RuledLearner(BlockLearner[Rule]):
    def __init__(
        self, setup: Setup, floor: float, learned: Learned[Rule], is_deterministic: bool = False
    ) -> None:
        super().__init__(setup, floor, learned)
        # Finding a stream takes a tenth of a decision, so a rule that draws nothing gets the same one each time.
        self._unused = generator(0) if is_deterministic else None
        # The decisions that one set of draws serves, and the contexts that the rule is asked about in one call.
        self._served = min(DRAWS * max(_MANY_ARMS // len(setup.arms), 1), MAX_BLOCK)
        self._together = max(_VALUES // (DRAWS * len(setup.arms)), 1)
        self._cache: dict[tuple[int, tuple[Row, ...]], list[_Chances]] = {}

    def choose(self, first: int, contexts: Sequence[Row]) -> list[Choice]:
        if len(contexts) == 1:
            (chances,) = self._chances(self._turn(first)[0], (tuple(contexts[0]),))
            return [self._pick(first, chances)]
        choices: list[Choice] = []
        while (done := len(choices)) < len(contexts):
            turn, left = self._turn(first + done)
            served = list(map(tuple, contexts[done : done + left]))
            distinct, found = tuple(dict.fromkeys(served)), dict[Row, _Chances]()
            for start in range(0, len(distinct), self._together):
                part = distinct[start : start + self._together]
                found.update(zip(part, self._chances(turn, part), strict=True))
            choices += (
                self._pick(number, found[context]) for number, context in enumerate(served, first + done)
            )
        return choices

    def frozen(self) -> Callable[[], Belief | None]:
        if not self.setup.problem.has_proxy:
            return lambda: None
        learned = self.learned
        copy = replace(
            learned, rule=deepcopy(learned.rule), waiting=[*learned.waiting], weights=[*learned.weights]
        )

        def belief() -> Belief:
            if copy.waiting:
                RuledLearner(self.setup, self.floor, copy)._update()
            return copy.rule.belief()

        return belief

    def _turn(self, number: int) -> tuple[int, int]:
        """Which set of draws serves this decision, and how many more it serves, counting this one.

        The first lasts as long as the block. When decisions run further ahead of the results, as in a large batch,
        the draws are renewed, so that every arm gets its turn.
        """
        beyond = number - self.learned.newest - max(self._block, self._served) - 1
        return (
            (0, -beyond) if beyond < 0 else (beyond // self._served + 1, self._served - beyond % self._served)
        )

    def _pick(self, number: int, among: _Chances) -> Choice:
        chances, cumulative, rivals = among
        arm = bisect(cumulative, self._uniforms.of(number) * cumulative[-1])
        return self.setup.arms[arm], chances[arm] / cumulative[-1], rivals

    def _chances(self, turn: int, contexts: tuple[Row, ...]) -> list[_Chances]:
        """The draws are keyed by the rows and the turn, so the cache never changes an answer."""
        if (found := self._cache.get((turn, contexts))) is None:
            rng = self._unused or self._streams.at(Purpose.CHANCES, self.learned.rows, turn)
            chances = self.learned.rule.chances(rng, np.array(contexts, dtype=np.float64))
            if self.floor:
                chances = (1 - self.floor) * chances + self.floor / chances.shape[1]
            found = list(map(_with_rivals, map(tuple, chances.tolist())))
            if len(self._cache) * (chances.size + len(contexts) * len(contexts[0])) > _CACHED:
                self._cache.clear()
            self._cache[turn, contexts] = found
        return found

    def _update(self) -> None:
        super()._update()
        self._cache.clear()
