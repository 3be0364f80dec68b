"""Decisions by a user's own `choose`. It may keep state, so replaying calls it again, on one stream of numbers."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dobandit.data.rows import NOT_OFFERED
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.live.learners.learner import Choice, Uniforms
from dobandit.live.records import Entry, Row
from dobandit.policies.policy import Policy, State
from dobandit.policies.rules.own import Called
from dobandit.policies.rules.rule import Belief

# A user's state cannot unlearn, so once a result is replaced a fresh state replays the study, and then takes over.
_STRIDE = 16  # events that it replays with each decision
_AT_ONCE = 2_000  # The first events are replayed together, so a small study catches up at once.

_Event = Row | int
"""A decision's context, or the number of a decision that got its first result."""


class _Player:
    def __init__(self, state: State, setup: Setup) -> None:
        self.state = Called(state, len(setup.arms))
        self.rng = generator(setup.seed)
        self.setup = setup
        self.events = 0

    def choose(self, context: Row) -> int:
        arm = self.state.choose(self.rng, np.array(context, dtype=np.float64))
        self.events += 1
        return arm

    def update(self, entry: Entry) -> None:
        if (arm := self.setup.position(entry.action)) != NOT_OFFERED:
            context, observation = (
                np.array(row, dtype=np.float64) for row in (entry.context, entry.observation)
            )
            self.state.update(arm, context, observation)
        self.events += 1

    def replay(self, events: Sequence[_Event], results: Mapping[int, Entry], until: int) -> None:
        for event in events[self.events : until]:
            if isinstance(event, int):
                self.update(results[event])
            else:
                self.choose(event)


class OwnLearner:
    def __init__(self, policy: Policy, state: State, setup: Setup, floor: float) -> None:
        self._policy, self._setup, self._floor = policy, setup, floor
        self._player, self._uniforms = _Player(state, setup), Uniforms(setup.seed)
        self._successor: _Player | None = None
        self._outdated = False
        self._events: list[_Event] = []
        self._results: dict[int, Entry] = {}

    def choose(self, first: int, contexts: Sequence[Row]) -> list[Choice]:
        choices: list[Choice] = []
        for number, context in enumerate(contexts, first):
            arm, uniform = self._choose(context), self._uniforms.of(number)
            if uniform < self._floor:
                arm = int(uniform / self._floor * len(self._setup.arms))
            choices.append((self._setup.arms[arm], None, None))
        return choices

    def recall(self, decision: Entry) -> None:
        self._choose(decision.context)  # This moves the state on, but what was recorded stands.

    def learn(self, entry: Entry, replaced: Entry | None = None) -> None:
        self._results[entry.id] = entry
        if replaced is not None:
            self._outdated = True
            return
        self._player.update(entry)
        self._events.append(entry.id)

    def frozen(self) -> Callable[[], Belief | None]:
        return lambda: None

    def _choose(self, context: Row) -> int:
        if self._outdated and self._successor is None:
            self._successor, self._outdated = _Player(self._policy.start(self._setup), self._setup), False
        if (successor := self._successor) is not None:
            successor.replay(self._events, self._results, max(successor.events + _STRIDE, _AT_ONCE))
            if successor.events == len(self._events):
                self._player, self._successor = successor, None
        arm = self._player.choose(context)
        self._events.append(context)
        return arm
