"""A labelled table as a task: guess the class, after the classes' shares have been turned upside down."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from dobandit.arrays import Floats, Ints
from dobandit.errors import DataError, whole_number
from dobandit.problems.levels import Array
from dobandit.problems.problem import Problem
from dobandit.worlds.proxy import ProxyWorld, Units

_RAREST = 0.05


def labelled(features: Any, labels: Any, *, seed: int = 0, name: str = "labelled") -> ProxyWorld:
    """In the log, shares fall geometrically from 1 to 0.05 in a random order of the classes; now they rise.

    Each population draws, with replacement, from its own half of every class. Regret counts mistakes.
    """
    try:
        features = np.asarray(features, dtype=np.float64)
        classes, codes, counts = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"A labelled table needs numbers as features and one label for each row: {error}"
        ) from None
    if features.ndim < 2 or codes.shape != features.shape[:1] or len(classes) < 2 or counts.min() < 2:
        raise DataError(
            "A labelled table needs a label for each row, and two classes or more with two rows each."
        )
    rng = np.random.default_rng(whole_number(seed, "seed"))
    in_source = np.zeros(len(codes), dtype=bool)
    for code in range(len(classes)):
        in_source[rng.permutation(np.flatnonzero(codes == code))[::2]] = True
    shares = np.geomspace(1, _RAREST, len(classes))[rng.permutation(len(classes))]
    flat = features.reshape(len(codes), -1)
    source, target = (
        partial(_units, flat[half], codes[half], own)
        for half, own in ((in_source, shares), (~in_source, 1 / shares))
    )
    levels = dict.fromkeys(["guess", "class"], classes.tolist()) | {
        "right": (0, 1),
        "features": Array(features.shape[1:]),
    }
    problem = Problem.with_proxy("guess", "right", ["class"], ["features"], levels=levels)
    return ProxyWorld(problem, name, source, target, noise=None)


def digits(seed: int = 0) -> ProxyWorld:
    """scikit-learn's 1,797 handwritten digits of 8 by 8 pixels."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    return labelled(bunch.images, bunch.target, seed=seed, name="digits")


def _units(features: Floats, codes: Ints, shares: Floats, rng: Generator, count: int) -> Units:
    weights = (shares / np.bincount(codes))[codes]
    payoffs = np.eye(len(shares))[codes]
    return Units(
        hidden=codes[:, None].astype(np.float64),
        contexts=features,
        payoffs=payoffs,
        means=payoffs,
        order=rng.choice(len(codes), count, p=weights / weights.sum()),
    )
