import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

import dobandit as db
from dobandit.models.climbing import climbed
from dobandit.models.regressions.kernel import Misfit, Points, Scales
from dobandit.models.regressions.waves import Axis, waves

RNG = np.random.default_rng(0)
VALUES, LOGS = RNG.uniform(-1.7, 1.7, (3, 25)), 0.3 * RNG.normal(size=14)


def covariance(values, scales):
    found = np.zeros((values.shape[1],) * 2)
    for one, other in np.ndindex(found.shape):
        gaps = values[:, one] - values[:, other]
        found[one, other] = (
            scales.slopes**2 @ (values[:, one] * values[:, other])
            + scales.heights**2 @ np.exp(-np.square(gaps / scales.lengths) / 2)
            + scales.surface**2 * np.exp(-np.square(gaps / scales.widths).sum() / 2)
        )
    return found


def test_the_misfit_is_the_marginal_likelihood_and_has_its_slopes():
    targets, variances = RNG.normal(size=25), RNG.uniform(0.5, 2, 25)
    misfit = Misfit(
        Points(VALUES, np.arange(3), np.arange(3), targets, variances, False, np.ones((25, 25))), 3
    )

    def exact(logs):
        scales = Scales.of(logs)
        whole = covariance(VALUES, scales) + 1 + np.diag(variances * scales.noise**2)
        return -multivariate_normal(cov=whole).logpdf(targets) - 12.5 * np.log(2 * np.pi)

    value, slopes = misfit(LOGS)
    assert value == pytest.approx(exact(LOGS))
    assert slopes == pytest.approx(approx_fprime(LOGS, exact, 1e-6), abs=1e-3)


def test_the_waves_have_the_kernels_covariance():
    features = waves([Axis(index, 0, False, span=3.4) for index in range(3)], LOGS).features(list(VALUES))
    exact = covariance(VALUES, Scales.of(LOGS))
    assert np.abs(features.T @ features - exact).max() < 0.15 * Scales.of(LOGS).surface ** 2


def test_a_search_finds_each_functions_peak_among_numbers_and_labels():
    levels = {"a": db.Range(0, 10), "b": db.Range(0.01, 100, log=True), "c": list("pqrstu")}
    space, rng = db.Setup.of(db.Problem("{a b c} -> y", "y", levels=levels)).space, np.random.default_rng(1)
    peaks = np.column_stack([rng.uniform(0, 10, 20), 10 ** rng.uniform(-2, 2, 20), rng.integers(6, size=20)])

    def scores(values):
        a, b, c = np.moveaxis(values, -1, 0)
        return (c == peaks[:, 2]) - np.square(a - peaks[:, 0]) / 10 - np.square(np.log10(b / peaks[:, 1]))

    assert climbed(space, scores, np.empty((0, 20, 3)), rng, effort=2).merits.min() > 0.99
