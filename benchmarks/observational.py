"""Simulated logs in plain NumPy, each with its diagram and the true mean of each arm."""

from typing import Any, NamedTuple

import numpy as np

import dobandit as db
from benchmarks.studies import Columns, sigmoid

_POPULATION = 400_000  # units over which a true mean is averaged, beyond those of the log


class Logged(NamedTuple):
    problem: db.Problem
    columns: Columns
    truth: np.ndarray
    """The means when x is set to each of its levels."""
    keywords: dict[str, Any] = {}  # noqa: RUF012

    @property
    def log(self) -> db.Log:
        return db.Log(self.columns, **self.keywords)

    def estimate(self, **asked: Any) -> Any:
        """A row for each level of x."""
        table = db.estimate(self.problem, self.log, baseline={"x": 0}, **asked)
        return table.filter(table["arm"] != "observe")


def confounded(seed: int, rows: int, count: int, curved: bool, mediated: bool = False) -> Logged:
    """Correlated confounders, a fifth of them coins, whose effects fall off. The mechanisms are drawn anew."""
    rng, names = np.random.default_rng([seed, rows, count]), [f"z{index}" for index in range(count)]
    size = rows + _POPULATION // 2
    z = rng.standard_normal((count, size), dtype=np.float32)
    z = 0.9 * z + 0.44 * rng.standard_normal(size, dtype=np.float32)
    coins = count // 5
    z[count - coins :] = z[count - coins :] > 0

    def index() -> np.ndarray:
        slopes = (0.6 + rng.normal(size=count)) / np.arange(1, count + 1) ** 0.7
        line = slopes @ z
        if curved:
            bends = [z[0] ** 2, np.sin(2 * z[1]), np.abs(z[2]), z[0] * z[1], z[3] > 0.5]
            line = line / line.std() + rng.uniform(0.2, 0.7, 5) @ np.array(bends)
        return (line - line.mean()) / line.std()

    push, base, gain = index(), index(), index()
    x = rng.random(rows) < 0.03 + 0.94 * sigmoid(1.2 * push[:rows])
    noise = rng.normal(size=(2, size))

    def outcomes(treated: Any, own: slice) -> tuple[np.ndarray, np.ndarray]:
        step = treated * (1 + 0.3 * gain[own])
        if not mediated:
            return step, 1.5 * base[own] + step + noise[1, own]
        m = 0.5 * base[own] + 0.7 * step + noise[0, own]
        return m, base[own] + (m + np.tanh(m) * 0.5 * curved) * 0.7 + noise[1, own]

    m, y = outcomes(x, slice(rows))
    columns = dict(zip(names, z[:, :rows].astype(np.float64), strict=True)) | {"x": 1 * x, "y": y}
    numbers = [*names[: count - coins], "y", *["m"] * mediated]
    problem = db.Problem(
        f"{{{' '.join(names)}}} -> {{x {'m' * mediated} y}}; x -> {'m -> ' * mediated}y",
        "y",
        manipulable=["x"],
        levels=dict.fromkeys(numbers, float),
    )
    truth = np.array([outcomes(level, slice(None))[1].mean() for level in (0, 1)])
    return Logged(problem, columns | ({"m": m} if mediated else {}), truth)
