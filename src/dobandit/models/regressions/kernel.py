"""The covariance of a Gaussian process over a regression's inputs, with the scales that the rows favour.

It is a sum of a line in each input, a curve along each number, and one surface over all the inputs together. Curves and
the surface have the squared exponential kernel (Rasmussen and Williams 2006, chapters 4 and 5).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from dobandit.arrays import Floats, Ints
from dobandit.models.regressions.roots import inverse_root


class Prior(NamedTuple):
    """Of the logarithms of one kind of scale. Inputs and the variable have a standard deviation of about 1."""

    typical: float
    growth: float
    """The power of the number of inputs by which the typical scale is multiplied."""
    shared: float
    own: float
    """The standard deviations of what all inputs have in common, and of how each differs."""


_PRIORS = (
    Prior(typical=0.5, growth=-0.5, shared=0.7, own=1.0),  # slopes
    Prior(typical=0.4, growth=-0.5, shared=1.0, own=1.0),  # heights of curves
    Prior(
        typical=0.4, growth=0.0, shared=0.7, own=0.5
    ),  # lengths of curves, for detail that the surface misses
    Prior(typical=1.5, growth=0.5, shared=0.7, own=1.0),  # lengths of the surface
)
_SURFACE, _NOISE = Prior(0.7, 0.0, 1.2, 0.0), Prior(0.3, 0.0, 1.5, 0.0)
_REACH = 5.0  # standard deviations of the prior, beyond which no scale is looked for
_LEAST_NOISE = 1e-4  # With less, the rows' covariance could not be inverted.
_STEPS = 40  # of one search. A policy starts each from its last, so they add up.
_STARTS = 3  # for the likeliest scales, since "wiggles" and "noise" are separate peaks


class Scales(NamedTuple):
    slopes: Floats  # each is [input]
    heights: Floats
    lengths: Floats
    widths: Floats
    """The surface's lengths."""
    surface: float
    noise: float

    @classmethod
    def of(cls, logs: Floats) -> "Scales":
        scales = np.exp(logs)
        slopes, heights, lengths, widths = scales[:-2].reshape(4, -1)
        return cls(slopes, heights, lengths, widths, float(scales[-2]), float(scales[-1]) + _LEAST_NOISE)


class Points(NamedTuple):
    """The rows that the scales are fitted to."""

    coordinates: Floats  # [coordinate, row]
    owners: Ints
    """Each coordinate's input. A number's first coordinate is its value."""
    numbers: Ints
    """The inputs that are numbers."""
    targets: Floats
    variances: Floats
    """Each row's multiple of the noise's variance, or that variance itself if it is `known`."""
    known: bool
    others: Floats
    """[row, row]: the covariance that the regression's other terms give."""


def likeliest(points: Points, earlier: Floats | None, draw: int) -> Floats:
    """The logarithms of the scales at the highest of some peaks of their posterior, one of them near `earlier`.

    Unless `draw` is 0, it seeds a move of the prior's centre by a draw from the prior. What the rows leave open then
    differs from fit to fit, so a policy does not settle on a curve that is too smooth and never find out.
    """
    inputs = int(points.owners.max()) + 1
    centre, root = _prior(inputs)
    if len(points.targets) < 2:
        return centre
    misfit, rng = Misfit(points, inputs), np.random.default_rng([len(points.targets), draw])

    shift = rng.standard_normal(len(centre)) * bool(draw)

    def cost(whitened: Floats) -> tuple[float, Floats]:
        value, slopes = misfit(centre + root @ whitened)
        return value + float(np.square(whitened - shift).sum()) / 2, root.T @ slopes + whitened - shift

    # Wiggles pass for noise unless the search starts from short lengths and little noise.
    firsts = [] if earlier is None or len(earlier) != len(centre) else [earlier]
    for turn in range(1 if draw else _STARTS):
        shorter = rng.uniform(0.5, 2.0) * (turn + bool(firsts) > 0)
        firsts.append(centre - shorter * np.r_[np.repeat([0, -0.5, 1, 0.5], inputs), 0, 1])
    bounds = [(-_REACH, _REACH)] * len(centre)
    peaks = [
        minimize(
            cost,
            np.linalg.solve(root, own - centre),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxfun": _STEPS, "ftol": 1e-4},
        )
        for own in firsts
    ]
    return centre + root @ min(peaks, key=lambda peak: peak.fun).x


def rougher(logs: Floats, factor: float) -> Floats:
    """The same scales, but with all lengths divided by this."""
    return logs - np.log(factor) * np.r_[np.repeat([0, 0, 1, 1], len(logs) // 4), 0, 0]


def _prior(inputs: int) -> tuple[Floats, Floats]:
    """The centre, and a square root of the covariance."""
    kinds = [*(own for own in _PRIORS for _ in range(inputs)), _SURFACE, _NOISE]
    typical, growth, shared, own = np.array(kinds).T
    groups = np.r_[np.arange(4).repeat(inputs), 4, 5]
    values, axes = np.linalg.eigh(np.outer(shared, shared) * (groups[:, None] == groups) + np.diag(own**2))
    return np.log(typical * inputs**growth), (axes * np.sqrt(values)) @ axes.T


class Misfit:
    """The negative log marginal likelihood, and its slopes in the logarithms of the scales."""

    def __init__(self, points: Points, inputs: int) -> None:
        self.points, rows = points, len(points.targets)
        self.products, self.squares = np.zeros((2, inputs, rows * rows))
        for values, owner in zip(points.coordinates, points.owners, strict=True):
            self.products[owner] += np.outer(values, values).ravel()
            self.squares[owner] += np.square(values[:, None] - values).ravel()
        along = points.coordinates[points.owners.searchsorted(points.numbers)]
        self.along = np.square(along[:, :, None] - along[:, None]).reshape(len(along), rows * rows)

    def __call__(self, logs: Floats) -> tuple[float, Floats]:
        points, own = self.points, Scales.of(logs)
        numbers, targets = points.numbers, points.targets
        heights, rates = own.heights[numbers] ** 2, own.lengths[numbers] ** -2.0
        curves = np.exp(np.maximum(self.along * (-rates / 2)[:, None], -50))
        surface = own.surface**2 * np.exp(np.maximum(-(own.widths**-2.0) / 2 @ self.squares, -50))
        signal = (own.slopes**2 @ self.products + heights @ curves + surface).reshape(points.others.shape)
        noise = points.variances * (1.0 if points.known else own.noise**2)
        root = inverse_root((signal + points.others) / np.sqrt(np.outer(noise, noise)))
        root /= np.sqrt(noise)
        whitened = root @ targets
        weights = root.T @ whitened
        gradients = root.T @ root - np.outer(weights, weights)
        flat, slopes = gradients.ravel(), np.zeros((4, len(own.slopes)))
        slopes[0] = own.slopes**2 * (self.products @ flat)
        slopes[1, numbers] = heights * (curves @ flat)
        slopes[2, numbers] = heights * rates * ((curves * self.along) @ flat) / 2
        slopes[3] = own.widths**-2.0 * (self.squares @ (surface * flat)) / 2
        of_noise = 0.0 if points.known else gradients.diagonal() @ noise * (1 - _LEAST_NOISE / own.noise)
        value = whitened @ whitened / 2 - np.log(np.abs(root.diagonal()) + 1e-300).sum()
        return float(value), np.r_[slopes.ravel(), surface @ flat, of_noise]
