"""A user's scikit-learn estimator of the hidden context."""

from typing import Any, NamedTuple

import numpy as np

from dobandit.arrays import Floats
from dobandit.errors import ProblemError
from dobandit.models.proxy.features import Features, encoded, features_of
from dobandit.models.proxy.particles import Particles

_LEAST_CHANCE = 0.01  # Added to each predicted chance, so that its logarithm is finite.


class Estimator(NamedTuple):
    fitted: Any
    features: Features
    classifies: bool

    def predictions(self, contexts: Floats) -> Floats:
        predict = self.fitted.predict_proba if self.classifies else self.fitted.predict
        return _outputs(predict(np.nan_to_num(encoded(self.features, contexts))), self.classifies)


def through_estimator(
    estimator: Any, contexts: Floats, sizes: list[int], particles: Particles, rows: Any
) -> tuple[Floats, Estimator]:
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
    inputs = np.nan_to_num(encoded(features, contexts))
    try:
        held_out = cross_val_predict(estimator, inputs, targets, cv=KFold(5), method=method)
        fitted = clone(estimator).fit(inputs, targets)
    except ValueError as error:
        raise ProblemError(f"The estimator could not be fitted to the hidden context: {error}") from error
    return _outputs(held_out, particles.discrete), Estimator(fitted, features, particles.discrete)


def _outputs(predicted: Floats, classifies: bool) -> Floats:
    values = np.log(predicted + _LEAST_CHANCE) if classifies else predicted.reshape(len(predicted), -1)
    return np.ascontiguousarray(values, dtype=np.float64)
