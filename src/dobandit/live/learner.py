"""A policy's state, behind checks on what goes in and comes out."""

from collections.abc import Sequence
from struct import Struct

import numpy as np
from numpy.random import Generator

from dobandit.compiler.handle import Handle
from dobandit.policies.catalogue import bad_choice, started
from dobandit.policies.policy import Policy, Setup, State


class Learner:
    def __init__(self, policy: Policy, setup: Setup, rng: Generator, state: State | None = None) -> None:
        self.policy, self.rng, self.state = policy, rng, started(policy, setup) if state is None else state
        self.plays = [0] * len(setup.arms)
        widths = len(setup.encoding.context_sizes), setup.encoding.width
        self._handle = Handle(self.state, rng, *widths)
        self._context, self._observation = self._handle.context.data, self._handle.observation.data
        self._put_context, self._put_observation = (Struct(f"{width}d").pack_into for width in widths)

    def choose(self, context: Sequence[float]) -> int:
        if context:
            self._put_context(self._context, 0, *context)
        arm = self._handle.choose()
        if (type(arm) is not int and not isinstance(arm, np.integer)) or not 0 <= arm < len(self.plays):
            raise bad_choice(self.policy, arm, len(self.plays))
        return int(arm)

    def learn(self, arm: int, context: Sequence[float], observation: Sequence[float]) -> None:
        if context:
            self._put_context(self._context, 0, *context)
        self._put_observation(self._observation, 0, *observation)
        self._handle.update(arm)
        self.plays[arm] += 1
