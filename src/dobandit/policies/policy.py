"""What a policy is: settings, from which something that learns is started."""

from abc import ABC, abstractmethod
from typing import Protocol

from numpy.random import Generator

from dobandit.arrays import Floats
from dobandit.data.setup import Setup


class State(Protocol):
    """The simple way to write a policy. Arms are positions in `Setup.arms`; `problems/encoding.py` lays out rows."""

    def choose(self, rng: Generator, context: Floats) -> int: ...

    def update(self, arm: int, context: Floats, observation: Floats) -> None: ...


class Policy(ABC):
    """The base class of policies. To write your own, subclass it and define `start`.

    A policy holds only settings. What it learns lives in the state that it starts, so one policy can serve many
    runs. See `docs/extending.md` for a guide.

    Attributes
    ----------
    name
        What reports call it. By default it is the name of the class.

    Methods
    -------
    start

    Examples
    --------
    >>> import dobandit as db
    >>> class LastArm:
    ...     def __init__(self, arms):
    ...         self.arms = arms
    ...
    ...     def choose(self, rng, context):
    ...         return len(self.arms) - 1
    ...
    ...     def update(self, arm, context, observation):
    ...         pass
    >>> class Stubborn(db.Policy):
    ...     def start(self, setup):
    ...         return LastArm(setup.arms)
    >>> db.Agent(db.Problem("price -> sale", "sale"), policy=Stubborn()).choose().action
    {'price': 1}
    """

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def start(self, setup: Setup) -> State:
        """Begin a run, with a state that shares nothing changeable with any other.

        Parameters
        ----------
        setup
            The `Setup`, with the problem and its arms.

        Returns
        -------
        An object with two methods. `choose(rng, context)` returns a position in `setup.arms`, and takes all its
        randomness from `rng`. `update(arm, context, observation)` learns a result of the arm at that position.
        `context` has a number for each of `problem.context`. `observation` has one for each of
        `problem.diagram.nodes`, and then the score: the reward, negated if it is minimised. A variable's number is
        its level's position, or its value if it is numeric, or NaN if it was not recorded.
        """
