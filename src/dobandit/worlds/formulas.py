"""A causal model as functions of arrays, and of independent noise."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from dobandit.errors import ProblemError, listing, quote


class Formula(NamedTuple):
    parents: tuple[str, ...]
    function: Callable[..., Any]
    """Of the parents' values. A noise has no parents, and gets uniform random numbers."""
    is_noise: bool = False
    expected: Callable[..., Any] | None = None
    """The function's mean over its last parent, a noise of its own, if that is known."""


Formulas = Mapping[str, Formula]
"""By name, causes first."""

_DISTRIBUTIONS: dict[str, tuple[tuple[float, ...], Callable[..., Any]]] = {
    "normal": ((0, 1), lambda shares, mean, deviation: mean + deviation * ndtri(shares)),
    "lognormal": ((0, 1), lambda shares, mean, deviation: np.exp(mean + deviation * ndtri(shares))),
    "uniform": ((0, 1), lambda shares, low, high: low + (high - low) * shares),
    "exponential": ((1,), lambda shares, mean: -mean * np.log1p(-shares)),
}
_NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d\d?)?"


def continuous_noise(name: str, stated: str) -> Formula:
    """From text such as "normal(0, 2)"."""
    match = re.fullmatch(rf"(\w+)(?:\(({_NUMBER}(?:,{_NUMBER})?)\))?", "".join(stated.split()).lower())
    if match is not None and match[1] in _DISTRIBUTIONS:
        usual, quantile = _DISTRIBUTIONS[match[1]]
        settings = tuple(map(float, match[2].split(","))) if match[2] else usual
        if len(settings) == len(usual):
            return Formula((), lambda shares: quantile(shares, *settings), is_noise=True)
    forms = (f"{kind}({', '.join(map(str, usual))})" for kind, (usual, _) in _DISTRIBUTIONS.items())
    raise ProblemError(
        f"The noise {quote(name)} is {quote(stated)}, but needs chances or one of {listing(forms)}."
    )


def discrete_noise(values: Iterable[Any], chances: Any) -> Formula:
    levels, below = np.array(list(values)), np.cumsum(chances)[:-1]
    return Formula((), lambda shares: levels[below.searchsorted(shares, side="right")], is_noise=True)


def evaluate(name: str, function: Callable[..., Any], *inputs: Any) -> Any:
    try:
        with np.errstate(all="ignore"):  # Both sides of an if are worked out, and one may be undefined.
            values = np.asarray(function(*inputs))
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise ProblemError(
            f"The equation of {quote(name)} fails: {error}. With numeric noise a function gets NumPy arrays."
        ) from error
    if values.dtype.kind not in "biufU" or (values.dtype.kind == "f" and not np.isfinite(values).all()):
        raise ProblemError(f"The equation of {quote(name)} sometimes gives neither a finite number nor text.")
    return values.astype(np.int64) if values.dtype == bool else values
