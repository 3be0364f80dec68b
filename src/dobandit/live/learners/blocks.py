"""Results reach one of our rules in blocks. Choosing changes nothing, so replaying needs only the results."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from dobandit.data.setup import Setup
from dobandit.data.streams import Purpose, Streams
from dobandit.live.learners.learner import Uniforms
from dobandit.live.records import Entry, rows_of
from dobandit.policies.rules.rule import Learning, next_block

AnyRule = TypeVar("AnyRule", bound=Learning)


@dataclass
class Learned(Generic[AnyRule]):
    """All that a snapshot has to hold."""

    rule: AnyRule
    rows: int = 0
    newest: int = 0
    """The rows that the rule has been given, and the highest decision among the last block of them."""
    waiting: list[Entry] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    """The rows that will make up its next block."""


class BlockLearner(Generic[AnyRule]):
    def __init__(self, setup: Setup, floor: float, learned: Learned[AnyRule]) -> None:
        self.setup, self.floor, self.learned = setup, floor, learned
        self._streams, self._uniforms = Streams(setup.seed), Uniforms(setup.seed)
        self._block = next_block(learned.rule.lag, learned.rows)

    def recall(self, decision: Entry) -> None:
        pass

    def learn(self, entry: Entry, replaced: Entry | None = None) -> None:
        learned = self.learned
        learned.waiting.append(entry)
        learned.weights.append(1.0)
        if replaced is not None:
            learned.waiting.append(replaced)
            learned.weights.append(-1.0)
        if len(learned.waiting) >= self._block:
            self._update()

    def _update(self) -> None:
        learned = self.learned
        rows = rows_of(self.setup, learned.waiting, np.array(learned.weights))
        learned.rule.update(self._streams.at(Purpose.LEARN, learned.rows), rows)
        learned.rows += len(rows.order)
        learned.newest = int(rows.order.max())
        learned.waiting = []
        learned.weights = []
        self._block = next_block(learned.rule.lag, learned.rows)
