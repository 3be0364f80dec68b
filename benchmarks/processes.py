"""Smooth processes with three or four levers and recorded mediators, in plain NumPy. Each seed has its constants."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks.studies import shared_module, sigmoid


def reactor(k: np.ndarray) -> tuple[str, list[Any], dict[str, Any]]:
    """Heat speeds up both the reaction and the decay of its product."""
    steps = [
        ("rate", "heat catalyst", lambda t, c: np.exp((t - 100) / (25 * k[0])) * c / (c + 2 * k[1]), 0.03),
        ("converted", "rate hours", lambda r, h: 1 - np.exp(-np.abs(r) * h / 2), 0.02),
        ("decayed", "heat hours", lambda t, h: sigmoid((t - 115 * k[2] ** 0.2) / 10) * h / 10, 0.02),
        ("y", "converted decayed catalyst", lambda a, b, c: 100 * a * (1 - b) - 2.5 * k[3] * c, 2),
    ]
    diagram = "{heat catalyst} -> rate; {rate hours} -> converted; {heat hours} -> decayed; "
    diagram += "{converted decayed catalyst} -> y"
    return diagram, steps, {"heat": (60, 140), "hours": (0.5, 8), "catalyst": (0, 10)}


def culture(k: np.ndarray) -> tuple[str, list[Any], dict[str, Any]]:
    """Cells need the right warmth and acidity, and too much sugar for their air makes acid."""
    steps = [
        (
            "growth",
            "warmth ph",
            lambda t, p: np.exp(-(((t - 33 * k[0] ** 0.3) / 6) ** 2) - ((p - 6.5 * k[1] ** 0.3) / 1.2) ** 2),
            0.04,
        ),
        ("acid", "sugar air", lambda s, a: np.logaddexp(0, (s - 30 * k[2] * a) / 5), 0.2),
        ("mass", "growth sugar acid", lambda g, s, a: 10 * g * s / (s + 10) / (1 + np.square(a) / 8), 0.3),
        ("y", "mass air", lambda m, a: m - 2 * k[3] * a * a, 0.3),
    ]
    diagram = "{warmth ph} -> growth -> mass -> y; {sugar air} -> acid -> mass; sugar -> mass; air -> y"
    return diagram, steps, {"warmth": (20, 45), "ph": (4, 9), "sugar": (0, 50), "air": (0, 1.5)}


def coating(k: np.ndarray) -> tuple[str, list[Any], dict[str, Any]]:
    """A film reflects least at one thickness, and its roughness scatters the light."""
    steps = [
        ("thickness", "speed solids", lambda v, s: 60 * k[0] * s / np.sqrt(v), 3),
        ("rough", "bake speed", lambda b, v: ((b - 150 * k[1] ** 0.5) / 60) ** 2 + 0.5 / v, 0.08),
        ("y", "thickness rough", lambda d, r: 4 * np.exp(-(((d - 110 * k[2]) / 35) ** 2)) - k[3] * r, 0.2),
    ]
    return (
        "{speed solids} -> thickness -> y; {bake speed} -> rough -> y",
        steps,
        {"speed": (0.5, 6), "solids": (1, 8), "bake": (60, 250)},
    )


def tablet(k: np.ndarray) -> tuple[str, list[Any], dict[str, Any]]:
    """It must be hard enough to ship, and still dissolve."""
    steps = [
        ("hard", "force binder wax", lambda f, b, w: np.sqrt(f) * (1 + k[0] * b / 4) * np.exp(-w / 3), 0.3),
        ("melts", "hard starch wax", lambda h, s, w: 3 * h / (1 + k[1] * s / 3) + 3 * w, 0.6),
        (
            "y",
            "hard melts starch wax",
            lambda h, m, s, w: (
                10 * sigmoid(h - 6 * k[2]) * sigmoid((14 - m) / 3) * (1 - np.exp(-3 * w)) - 0.3 * k[3] * s
            ),
            0.3,
        ),
    ]
    diagram = "{force binder wax} -> hard -> {melts y}; {starch wax} -> {melts y}; melts -> y"
    return diagram, steps, {"force": (2, 30), "binder": (0, 8), "wax": (0, 2), "starch": (0, 10)}


PROCESSES: dict[str, Callable[..., Any]] = {own.__name__: own for own in (reactor, culture, coating, tablet)}


@cache
def process(name: str, seed: int) -> Any:
    """One of these, or a published task."""
    worlds = shared_module("continuous_worlds")
    if name not in PROCESSES:
        return worlds.TASKS[name]
    diagram, steps, ranges = PROCESSES[name](np.random.default_rng([5, seed]).uniform(0.8, 1.25, 4))
    unsolved = worlds.Process(diagram, steps, np.nan, ranges)

    def loss(values: np.ndarray) -> float:
        return -mean(unsolved, dict(zip(ranges, values, strict=True)), 500)

    best = differential_evolution(loss, list(ranges.values()), rng=0, tol=1e-3).x
    return worlds.Process(diagram, steps, mean(unsolved, dict(zip(ranges, best, strict=True))), ranges)


def mean(task: Any, action: dict[str, float], rows: int = 400_000) -> float:
    return float(task.run(action, np.random.default_rng(0), rows)["y"].mean())
