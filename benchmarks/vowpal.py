"""Vowpal Wabbit behind the two batch methods of an agent."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import vowpalwabbit

import dobandit as db

SETTINGS = [
    f"{exploration} --learning_rate {rate}"
    for exploration in ("--epsilon 0.1", "--bag 5", "--squarecb --gamma_scale 1000")
    for rate in (0.02, 0.1)
]


class Decision(NamedTuple):
    action: dict[str, Any]
    arm: int
    propensity: float
    shared: str


class Vowpal:
    """Each arm's features are its levers' levels, crossed with each other and with the context's."""

    def __init__(self, problem: db.Problem, setting: str, seed: int) -> None:
        self.problem, self.rng = problem, np.random.default_rng(seed)
        self.arms = [arm for arm in problem.arms("all") if len(arm) == len(problem.manipulable)]
        self.lines = [f"|a {self._features(arm)}" for arm in self.arms]
        self.workspace = vowpalwabbit.Workspace(f"--cb_explore_adf -q ca -q aa --quiet {setting}")

    def choose(self, context: Mapping[str, Any]) -> Decision:
        shared = f"shared |c {self._features(context)}"
        chances = np.array(self.workspace.predict([shared, *self.lines]))
        arm = min(int(chances.cumsum().searchsorted(self.rng.random())), len(chances) - 1)
        return Decision(self.arms[arm], arm, chances[arm], shared)

    def update(self, decision: Decision, result: Mapping[str, Any]) -> None:
        lines = self.lines.copy()
        lines[decision.arm] = f"0:{-result[self.problem.reward]}:{decision.propensity} {lines[decision.arm]}"
        self.workspace.learn([decision.shared, *lines])

    def choose_many(self, contexts: Mapping[str, np.ndarray]) -> list[Decision]:
        rows = zip(*(column.tolist() for column in contexts.values()), strict=True)
        return [self.choose(dict(zip(contexts, row, strict=True))) for row in rows]

    def update_many(self, results: Iterable[tuple[Decision, Mapping[str, Any]]]) -> None:
        for decision, result in results:
            self.update(decision, result)

    def _features(self, values: Mapping[str, Any]) -> str:
        return " ".join(
            f"{name}={str(value).replace(' ', '_')}" if name in self.problem.codes else f"{name}:{value}"
            for name, value in values.items()
        )
