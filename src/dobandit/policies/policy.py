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
    """A policy's settings. What it learns lives in the state that `start` returns."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def start(self, setup: Setup) -> State:
        """A fresh state, which shares nothing that changes with any other."""
