"""What a study's keeper needs of whatever decides and learns."""

from collections.abc import Callable, Sequence
from typing import Protocol

from dobandit.data.rivals import Rivals
from dobandit.data.streams import Purpose, generator
from dobandit.live.records import Entry, Row
from dobandit.policies.rules.rule import Belief
from dobandit.problems.problem import Arm

Choice = tuple[Arm, float | None, Rivals | None]
"""An action, which must not be changed, its propensity, and the other arms' chances."""

_CHUNK = 1_024  # uniform numbers that are drawn at one time


class Learner(Protocol):
    """It is a function of the seed and the recorded events, so any process that replays them holds the same one."""

    def choose(self, first: int, contexts: Sequence[Row]) -> list[Choice]:
        """The decisions that are numbered from `first`."""

    def recall(self, decision: Entry) -> None:
        """Take note of a recorded decision that was made elsewhere or earlier."""

    def learn(self, entry: Entry, replaced: Entry | None = None) -> None:
        """Learn a result, perhaps in place of an earlier one."""

    def frozen(self) -> Callable[[], Belief | None]:
        """A function that gives the present belief about a proxy. It works on a copy, so it needs no lock."""


class Uniforms:
    """A uniform random number for each decision, which depends on nothing but the seed and the decision's number."""

    def __init__(self, seed: int) -> None:
        self._seed, self._chunk, self._drawn = seed, -1, list[float]()

    def of(self, number: int) -> float:
        if number // _CHUNK != self._chunk:
            self._chunk = number // _CHUNK
            self._drawn = generator(self._seed, Purpose.PICK, self._chunk).random(_CHUNK).tolist()
        return self._drawn[number % _CHUNK]
