"""Decisions that are found by search. No setting of a range has a chance of its own, so none has a propensity."""

from collections.abc import Callable, Sequence

import numpy as np

from dobandit.data.space import action_of
from dobandit.data.streams import Purpose
from dobandit.live.learners.blocks import BlockLearner
from dobandit.live.learners.learner import Choice
from dobandit.live.records import Row
from dobandit.policies.rules.rule import Belief, Searcher


class SearchLearner(BlockLearner[Searcher]):
    def choose(self, first: int, contexts: Sequence[Row]) -> list[Choice]:
        if not contexts:
            return []
        space, rng = self.setup.space, self._streams.at(Purpose.CHANCES, self.learned.rows, first)
        values = self.learned.rule.actions(rng, first, np.array(contexts, dtype=np.float64))
        at_random = [self._uniforms.of(number) < self.floor for number in range(first, first + len(contexts))]
        values[at_random] = space.values(space.random(rng, (sum(at_random),)))
        return [(action_of(self.setup.problem, own), None, None) for own in values]

    def frozen(self) -> Callable[[], Belief | None]:
        return lambda: None
