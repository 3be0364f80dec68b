"""Two wide worlds that no default was tuned on, in the form of those in `../shared/wide_worlds.py`."""

from typing import Any

import numpy as np

from benchmarks.studies import Columns, sigmoid, wide_worlds


class Lending(wide_worlds().World):
    """A loan's rate, term and limit. Dear loans are declined, and those who accept them default more often."""

    rounds, batch = 10_000, 50

    def __init__(self, seed: int) -> None:
        self.w = np.random.default_rng([5, seed]).uniform(0.5, 1.5, 6)
        self.problem = {
            "diagram": """{rate term limit} -> {accepted risk profit}; accepted -> profit; risk -> profit
                {score income channel owner} -> {accepted risk profit}""",
            "reward": "profit",
            "manipulable": ["rate", "term", "limit"],
            "context": ["score", "income", "channel", "owner"],
            "levels": {
                "rate": list(range(6)),
                "term": [0, 1, 2],
                "limit": [0, 1],
                "channel": [0, 1, 2],
                "owner": [0, 1],
            }
            | dict.fromkeys(["score", "income", "risk", "profit"], float),
        }

    def _steps(self, c: Columns, a: Columns) -> tuple[Any, Any, Any]:
        w, rate = self.w, a["rate"] / 5
        accepts = sigmoid(
            1 - (2 + w[0] * np.tanh(c["score"])) * rate + 0.3 * w[1] * a["term"] - 0.4 * (c["channel"] == 2)
        )
        risk = (
            -w[2] * 0.6 * c["score"]
            + 0.5 * w[3] * rate
            + 0.25 * w[4] * a["term"]
            + 0.6 * a["limit"] * (c["income"] < 0)
        )
        return accepts, risk, 1 + 0.5 * w[5] * a["limit"]

    def mean(self, contexts: Columns, actions: Columns) -> Any:
        accepts, risk, size = self._steps(contexts, actions)
        return accepts * size * (1 + 0.8 * actions["rate"] - np.exp(0.6 * risk + 0.045))

    def sample(self, rng: np.random.Generator, contexts: Columns, actions: Columns) -> Columns:
        accepts, risk, size = self._steps(contexts, actions)
        accepted, risk = rng.random(len(risk)) < accepts, risk + 0.5 * rng.normal(size=len(risk))
        loss = np.exp(0.6 * risk) * rng.exponential(size=len(risk))
        return {
            "accepted": 1 * accepted,
            "risk": risk,
            "profit": accepted * size * (1 + 0.8 * actions["rate"] - loss),
        }


class Tutor(wide_worlds().World):
    """A lesson's difficulty and format. Pupils stay longest near their own level, and pass by time and difficulty."""

    rounds, batch = 6_000, 20

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng([6, seed])
        self.formats, self.likes = 0.2 * rng.normal(size=4), 0.25 * rng.normal(size=(4, 3))
        self.schools = 0.3 * rng.normal(size=40)
        self.problem = {
            "diagram": """{difficulty format} -> minutes -> passed; difficulty -> passed
                {skill device school} -> {minutes passed}""",
            "reward": "passed",
            "manipulable": ["difficulty", "format"],
            "context": ["skill", "device", "school"],
            "levels": {
                "difficulty": list(range(7)),
                "format": [0, 1, 2, 3],
                "device": [0, 1, 2],
                "school": list(range(40)),
            }
            | {"skill": float, "minutes": float},
        }

    def _log_minutes(self, c: Columns, a: Columns) -> Any:
        gap = (a["difficulty"] - 3) / 2 - c["skill"]
        return 2.5 - 0.6 * np.abs(gap) + self.formats[a["format"]] + self.likes[a["format"], c["device"]]

    def _chance(self, c: Columns, a: Columns, log_minutes: Any) -> Any:
        return sigmoid(1.5 * (log_minutes - 2.3) + 0.1 * a["difficulty"] + self.schools[c["school"]])

    def mean(self, contexts: Columns, actions: Columns) -> Any:
        points, weights = np.polynomial.hermite_e.hermegauss(9)
        centre = self._log_minutes(contexts, actions)
        chances = (self._chance(contexts, actions, centre + 0.5 * point) for point in points)
        return sum(weight * own for weight, own in zip(weights / weights.sum(), chances, strict=True))

    def sample(self, rng: np.random.Generator, contexts: Columns, actions: Columns) -> Columns:
        drawn = self._log_minutes(contexts, actions) + 0.5 * rng.normal(size=len(contexts["skill"]))
        return {
            "minutes": np.exp(drawn),
            "passed": 1 * (rng.random(len(drawn)) < self._chance(contexts, actions, drawn)),
        }
