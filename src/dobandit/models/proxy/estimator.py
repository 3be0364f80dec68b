"""A user's scikit-learn estimator of the hidden context."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dobandit.arrays import Floats
from dobandit.errors import ProblemError
from dobandit.models.proxy.features import encoded, features_of
from dobandit.models.proxy.particles import Particles


def through_estimator(
    estimator: Any, contexts: Floats, sizes: list[int], particles: Particles, rows: Any
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """An estimator's held-out predictions, which then serve as the proxy, and how to predict for new contexts."""
    from sklearn.base import clone
    from sklearn.model_selection import KFold, cross_val_predict

    method = "predict_proba" if particles.discrete else "predict"
    if not hasattr(estimator, method) or not hasattr(estimator, "get_params"):
        kind = "labelled" if particles.discrete else "numeric"
        raise ProblemError(
            f"For a {kind} hidden context, the estimator must follow scikit-learn and have {method}."
        )
    features = features_of(contexts, sizes)
    targets = particles.nearest[rows] if particles.discrete else particles.rows[rows].squeeze()

    def inputs(values: Floats) -> Floats:
        return np.nan_to_num(encoded(features, values))

    def outputs(predicted: Floats) -> Floats:
        return np.log(predicted + 0.01) if particles.discrete else predicted.reshape(len(predicted), -1)

    try:
        held_out = cross_val_predict(estimator, inputs(contexts), targets, cv=KFold(5), method=method)
        fitted = clone(estimator).fit(inputs(contexts), targets)
    except ValueError as error:
        raise ProblemError(f"The estimator could not be fitted to the hidden context: {error}") from error
    return outputs(held_out), lambda values: outputs(getattr(fitted, method)(inputs(values)))
