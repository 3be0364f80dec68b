"""The two synthetic tasks of Deng, Kyrki and Baumann 2025. Regret is against the best arm given the proxy."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from dobandit.errors import ProblemError
from dobandit.problems.numbers import number
from dobandit.problems.problem import Problem
from dobandit.worlds.proxy import ProxyWorld, Units

_PROXY_CHANCES = np.array([0.1, 0.8])  # P(w = 1 | z)
_SLOPES = np.arange(1.0, 6.0)


def binary_proxy(source: float = 0.9, target: float = 0.5) -> ProxyWorld:
    """z is a coin with these chances, and the reward is x xor z."""
    if not all(0 < number(chance, "A chance") < 1 for chance in (source, target)):
        raise ProblemError("source and target must be chances between 0 and 1.")
    problem = Problem.with_proxy("x", "y", ["z"], ["w"], levels=dict.fromkeys("xyzw", (0, 1)))
    return ProxyWorld(
        problem,
        f"binary-proxy {source} to {target}",
        partial(_coins, source),
        partial(_coins, target),
        noise=None,
    )


def linear_proxy(source: float = 8.0, target: float = 2.0) -> ProxyWorld:
    """z is normal with these means, the proxy is five noisy lines in z, and the best arm changes at z = 5."""
    proxy = [f"w{index}" for index in range(len(_SLOPES))]
    levels = {"x": (0, 1), "y": (0, 1)} | dict.fromkeys(["z", *proxy], float)
    problem = Problem.with_proxy("x", "y", ["z"], proxy, levels=levels)
    before, now = (partial(_lines, number(mean, "A mean")) for mean in (source, target))
    return ProxyWorld(problem, "linear-proxy", before, now, noise=None)


def _coins(chance: float, rng: Generator, count: int) -> Units:
    z = (rng.random(count) < chance).astype(int)
    w = (rng.random(count) < _PROXY_CHANCES[z]).astype(int)
    joint = np.array([1 - _PROXY_CHANCES, _PROXY_CHANCES]) * [1 - chance, chance]
    ones = (joint[:, 1] / joint.sum(axis=1))[w]
    return Units(
        hidden=z[:, None].astype(float),
        contexts=w[:, None].astype(float),
        payoffs=np.c_[z, 1 - z].astype(float),
        means=np.c_[ones, 1 - ones],
        order=np.arange(count),
    )


def _lines(mean: float, rng: Generator, count: int) -> Units:
    z = rng.normal(mean, 1, count)
    w = _SLOPES * (z[:, None] + 1) + rng.normal(size=(count, len(_SLOPES)))
    precision = 1 + _SLOPES @ _SLOPES
    high = ndtr(((mean + (w - _SLOPES) @ _SLOPES) / precision - 5) * precision**0.5)
    return Units(z[:, None], w, np.c_[z >= 5, z < 5].astype(float), np.c_[high, 1 - high], np.arange(count))
