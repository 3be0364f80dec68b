"""What a model is."""

from typing import Protocol, runtime_checkable

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.rows import Actions, Rows


class Model(Protocol):
    """A belief about the actions' mean scores. A score is the reward, negated if it is minimised, before costs."""

    def learn(self, rows: Rows) -> None:
        """Count these rows. The arrays may be written over afterwards, so keep copies."""

    def refresh(self, rng: Generator) -> None:
        """Bring the draws up to date with the rows. Repeating it moves a sampler on."""

    def draw(self, rng: Generator, actions: Actions, contexts: Floats, draws: int) -> Floats:
        """[context, draw, action]: a new array of plausible means, for actions on offer. It changes nothing."""


class PlainModel(Model, Protocol):
    """A model that is simple enough to give its means' standard errors in closed form."""

    def estimate(self, actions: Actions, contexts: Floats) -> tuple[Floats, Floats]:
        """The means and their standard errors, each [context, action]."""


@runtime_checkable
class Forgetful(Protocol):
    def forget(self) -> None:
        """Drop every row that was learned. A refresh follows."""
