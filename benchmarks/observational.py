"""Simulated logs in plain NumPy, each with its diagram and the true mean of each arm."""

import warnings
from collections.abc import Callable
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
    context: dict[str, Any] | None = None
    """Within which those are."""

    @property
    def log(self) -> db.Log:
        return db.Log(self.columns, **self.keywords)

    def estimate(self, **asked: Any) -> Any:
        """A row for each level of x."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Empty cells are counted.
            table = db.estimate(
                self.problem, self.log, baseline={"x": 0}, **{"context": self.context} | asked
            )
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


def _world(seed: int, rows: int, diagram: str, draw: Callable[..., Columns], **keywords: Any) -> Logged:
    """`draw(rng, size, x)` gives all columns, with x set unless it is `None`. Its `truth`, if any, stands in for y."""
    columns = draw(np.random.default_rng(seed), rows, None)
    count = int(columns["x"].max()) + 1
    settings = (draw(np.random.default_rng([seed, 1]), _POPULATION, level) for level in range(max(count, 2)))
    truth = np.array([own.get("truth", own["y"]).mean() for own in settings])
    columns.pop("truth", None)
    kinds = {name: np.unique(own[own == own]) for name, own in columns.items() if name not in ("p", "weight")}
    levels = {
        name: float if len(own) > 12 else range(max(int(own.max()) + 1, 2)) for name, own in kinds.items()
    }
    return Logged(db.Problem(diagram, "y", manipulable=["x"], levels=levels), columns, truth, keywords)


def _chosen(rng: Any, chances: np.ndarray, x: int | None) -> np.ndarray:
    drawn = 1 * (rng.random(len(chances)) < chances)
    return drawn if x is None else np.full(len(chances), x)


def without_overlap(seed: int, hole: str, binary: bool = False, rows: int = 3_000) -> Logged:
    """Everyone in the hole is treated. There the untreated outcome takes a turn that no row shows."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        w, v = rng.normal(size=(2, size))
        inside = {"tail": w < -1, "middle": np.abs(w - 0.3) < 0.2, "corner": (w > 0.3) & (v > 0.3)}[hole]
        x = _chosen(rng, np.where(inside, 1, sigmoid(-0.5 * w)), x)
        y = (
            w
            + 0.5 * v
            + x
            + (1 - x) * inside * np.random.default_rng(seed).normal(0, 1.2)
            + rng.normal(size=size)
        )
        return {"w": w, "v": v, "x": x, "y": 1 * (y > 0.5) if binary else y}

    return _world(seed, rows, "{w v} -> {x y}; x -> y", draw)


def joint_threshold(seed: int) -> Logged:
    """A rule of two conditions moves both the treatment and the reward, which no smooth term follows."""
    names = [f"z{index}" for index in range(20)]

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        z = rng.normal(size=(20, size))
        meets = (z[3] > 0.5) & (z[7] < 0)
        x = _chosen(rng, 0.25 + 0.5 * meets, x)
        y = 3 * meets + x + 0.4 * z[10:].sum(axis=0) + rng.normal(size=size)
        return dict(zip(names, z, strict=True)) | {"x": x, "y": y}

    return _world(seed, 2_000, f"{{{' '.join(names)}}} -> {{x y}}; x -> y", draw)


def hidden(seed: int, binary: bool = False) -> Logged:
    """The diagram declares a hidden confounder, whose strength and sign vary."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        w, u = rng.normal(size=(2, size))
        x = _chosen(rng, sigmoid(w + 2 * u), x)
        y = w + 0.5 * x + np.random.default_rng(seed).normal(0, 2) * u + rng.normal(size=size)
        return {"w": w, "x": x, "y": 1 * (y > 0) if binary else y}

    return _world(seed, 5_000, "w -> {x y}; x -> y; x <-> y", draw)


def front_door(seed: int, step: float = 1.0) -> Logged:
    """With a large `step`, the treated and the untreated have no values of the mediator in common."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        w, u = rng.normal(size=(2, size))
        x = _chosen(rng, sigmoid(0.5 * w + 1.5 * u), x)
        m = step * x + 0.3 * w + rng.normal(size=size)
        return {"w": w, "x": x, "m": m, "y": 0.5 * m + np.tanh(m) + w + 2 * u + rng.normal(size=size)}

    return _world(seed, 4_000, "w -> {x m y}; x -> m -> y; x <-> y", draw)


def dropouts(seed: int, kind: str) -> Logged:
    """A trial that frail, treated people leave, or that people leave after a side effect."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        frail = rng.normal(size=size) if kind == "number" else 1.0 * (rng.random(size) < 0.5)
        x = _chosen(rng, np.full(size, 0.5), x)
        sick = 1 * (rng.random(size) < sigmoid(-2 + 1.5 * x + 2 * frail))
        y = 1.0 * (rng.random(size) < 0.2 + 0.1 * x + 0.5 * sigmoid(2 - 4 * frail))
        leave = {"side effect": 0.8 * sick, "all": x * frail}.get(kind, 0.8 * x * sigmoid(4 * frail - 2))
        columns = {"x": x, "y": np.where(rng.random(size) < leave, np.nan, y), "truth": y}
        return columns | ({"sick": sick} if kind == "side effect" else {"frail": frail})

    diagram = "x -> {sick y}; sick <-> y" if kind == "side effect" else "{x frail} -> y"
    return _world(seed, 4_000, diagram, draw, do=["x"])


def survey(seed: int, numeric: bool, rounded: bool = False) -> Logged:
    """A few people who gain more from x are sampled three times as often. Weights add up to a population."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        few = rng.random(size) < (0.5 if x is None else 0.25)
        w = rng.normal(size=size) if numeric else rng.integers(2, size=size)
        x = _chosen(rng, sigmoid(w - 0.5), x)
        y = w + x * (0.5 + few) + rng.normal(size=size)
        weights = np.where(few, 1, 3) * rng.lognormal(7, 0.4, size)
        return {
            "w": w,
            "x": x,
            "y": y if numeric else 1 * (y > 1),
            "weight": weights.round(0 if rounded else 9),
        }

    return _world(seed, 2_000, "w -> {x y}; x -> y", draw, weight="weight")


def undersampled(seed: int) -> Logged:
    """A trial's means within a group that is a fifth of the population, but a twentieth of the sample."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        group = 1 * (rng.random(size) < (0.05 if x is None else 1))
        x = _chosen(rng, np.full(size, 0.5), x)
        y = 1 * (rng.random(size) < 0.2 + 0.1 * group * (1 + x))
        return {"group": group, "x": x, "y": y, "weight": np.where(group, 0.2 / 0.05, 0.8 / 0.95)}

    own = _world(seed, 3_000, "{group x} -> y", draw, do=["x"], weight="weight")
    return own._replace(problem=own.problem.replace(context=["group"]), context={"group": 1})


def forgotten(seed: int, kind: str, numeric: bool = True) -> Logged:
    """The diagram has no edge between x and m, though m is an effect of x, or for the kind "confounder" its cause."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        w = rng.normal(size=size) if numeric else rng.integers(2, size=size)
        m = 0.5 * w + rng.normal(size=size)
        logit = {"trial": 0 * w, "confounder": w + (m if numeric else m > 0)}.get(kind, w)
        x = _chosen(rng, sigmoid(logit), x)
        m = m + 0.6 * x * (kind != "confounder")
        m = m if numeric else 1 * (m > 0)
        return {"w": w, "x": x, "m": m, "y": 2 * m + w + 0.3 * x + rng.normal(size=size)}

    keywords = {"trial": {"do": ["x"]}, "targeted": {"do": ["x"], "chosen_on": ["w"]}}.get(kind, {})
    return _world(seed, 1_500, "w -> {x m y}; {x m} -> y", draw, **keywords)


def unlinked(seed: int) -> Logged:
    """A trial whose diagram leaves the mediator without edges. Its effect on y is plain, and that of x on it faint."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        x = _chosen(rng, np.full(size, 0.5), x)
        m = 0.25 * x + rng.normal(size=size)
        return {"x": x, "m": m, "y": 2 * m + 0.3 * rng.normal(size=size)}

    return _world(seed, 600, "x -> y; m", draw, do=["x"])


def gaps(seed: int, numeric: bool = True) -> Logged:
    """A confounder is recorded less often after a good outcome of treatment, and the reward less for one group."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        w, v = rng.normal(size=(2, size)) if numeric else rng.integers(2, size=(2, size))
        x = _chosen(rng, sigmoid(w + 0.5 * v - 0.5), x)
        y = 1.5 * w + v + x * (0.5 + v) + rng.normal(size=size)
        y = y if numeric else 1.0 * (y > 1.5)
        no_y = rng.random(size) < 0.6 * sigmoid(2 * v - 1)
        no_w = rng.random(size) < np.where(no_y, 0.3, 0.1 + 0.6 * x * (y > 0.5))
        return {"w": np.where(no_w, np.nan, w), "v": v, "x": x, "y": np.where(no_y, np.nan, y), "truth": y}

    return _world(seed, 5_000, "{w v} -> {x y}; x -> y", draw)


def revenue(seed: int) -> Logged:
    """Four offers, of which the richer customers got the dearer ones. One in ten buys."""

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        income, age, store = rng.lognormal(size=size), rng.uniform(18, 80, size), rng.integers(12, size=size)
        pull = 0.6 * np.log(income) + 0.4 * np.sin(store)
        chosen = (np.arange(4)[:, None] * pull * 0.7 + rng.gumbel(size=(4, size))).argmax(axis=0)
        x = chosen if x is None else np.full(size, x)
        mean = sigmoid(-2.2 + pull - 0.2 * x + (age < 30) * 0.3 * x), (20 + 8 * x) * income**0.3
        y = (rng.random(size) < mean[0]) * mean[1] * rng.lognormal(-0.18, 0.6, size)
        return {"income": income, "age": age, "store": store, "x": x, "y": y, "truth": mean[0] * mean[1]}

    return _world(seed, 8_000, "{income age store} -> {x y}; x -> y", draw)


class Bandit(NamedTuple):
    """A past bandit's log of five arms, and a rule with its true value."""

    logged: Logged
    rule: Callable[[dict[str, Any]], dict[str, int]]
    value: float
    picked: np.ndarray


def past_bandit(seed: int, floor: float, seen: int, binary: bool = True, rows: int = 4_000) -> Bandit:
    """It mostly played the arm that it thought best for six features, of which the log keeps the first `seen`."""
    slopes, names = np.random.default_rng([seed, 2]).normal(size=(3, 5, 6)), [f"c{i}" for i in range(seen)]

    def means(c: np.ndarray) -> np.ndarray:
        line = 0.4 * slopes[0] @ c + 0.5 * c.sum(axis=0) + 0.5 * np.abs(c[0])
        return sigmoid(line - 1) if binary else 5 + line

    def draw(rng: Any, size: int, x: int | None) -> Columns:
        c = rng.normal(size=(6, size))
        chances = floor / 5 + (1 - floor) * (
            ((slopes[0] + slopes[1]) @ c).argmax(axis=0) == np.arange(5)[:, None]
        )
        x = (
            (chances.cumsum(axis=0) < rng.random(size)).sum(axis=0).clip(max=4)
            if x is None
            else np.full(size, x)
        )
        mean = means(c)[x, np.arange(size)]
        y = 1 * (rng.random(size) < mean) if binary else mean + rng.normal(size=size)
        return dict(zip(names, c, strict=False)) | {
            "x": x,
            "y": y,
            "truth": mean,
            "p": chances[x, np.arange(size)],
        }

    def picks(c: np.ndarray) -> np.ndarray:
        return (slopes[2][:, :seen] @ c[:seen]).argmax(axis=0)

    logged = _world(seed, rows, f"{{x {' '.join(names)}}} -> y", draw, do=["x"], propensity="p")
    c = np.random.default_rng([seed, 3]).normal(size=(6, _POPULATION))
    return Bandit(
        logged._replace(problem=logged.problem.replace(context=names)),
        lambda context: {"x": int(picks(np.array([context[name] for name in names])))},
        float(means(c)[picks(c), np.arange(_POPULATION)].mean()),
        picks(np.array([logged.columns[name] for name in names]).reshape(seen, rows)),
    )
