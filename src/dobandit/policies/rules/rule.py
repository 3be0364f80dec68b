"""What a rule is."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.compiler.marks import compiled
from dobandit.data.rows import MAX_BLOCK, Rows
from dobandit.data.setup import Setup
from dobandit.models.model import Model

if TYPE_CHECKING:
    from dobandit.models.proxy.transfer import Transfer

DRAWS = 128
"""The draws behind a propensity. With two tied arms, the worst case, their share is off by 0.035 on average."""

FEW_DRAWS = 16
"""Enough to tell the draws' mean and spread, where no propensity is read."""

GROWTH = 0.1
"""Chances that are costly are renewed when the rows have grown by this share, which costs next to no regret."""


def draws_for(setup: Setup) -> int:
    return DRAWS if setup.propensities else FEW_DRAWS


class Lag(NamedTuple):
    """A rule is given its rows in blocks, and its chances hold from one block to the next."""

    growth: float = 0.0
    prior_rows: int = 0
    """What the prior is worth. Growth is of this and the rows together."""


@compiled
def next_block(lag: Lag, learned: int) -> int:
    return min(max(int(lag.growth * (learned + lag.prior_rows) + 0.5), 1), MAX_BLOCK)


class Belief(NamedTuple):
    """The model that decides, with its draws not narrowed. The reports of a proxy problem rest on it."""

    model: Model
    doubts: tuple[str, ...] = ()
    """What the results say against the rule's own assumptions, in sentences."""
    transfer: Transfer | None = None
    forgotten: int = 0
    """The decision up to which results no longer count, since the world has changed."""


class Learning(Protocol):
    @property
    def lag(self) -> Lag: ...

    def update(self, rng: Generator, rows: Rows) -> None:
        """Give a block of rows to the model, and refresh it."""


class Searcher(Learning, Protocol):
    """What takes a rule's place where the arms cannot be listed."""

    def actions(self, rng: Generator, first: int, contexts: Floats) -> Floats:
        """[context, lever]: the values for the decisions that are numbered from `first`. It changes nothing."""


class Rule(Learning, Protocol):
    """Turns a model's draws into each arm's chance. A decision is drawn with those, so they are its propensity."""

    def chances(self, rng: Generator, contexts: Floats) -> Floats:
        """[context, arm], summing to 1 over the arms on offer. It changes nothing."""

    def belief(self) -> Belief: ...
