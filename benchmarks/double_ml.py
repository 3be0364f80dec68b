"""The peer for estimates from logs: DoubleML's interactive regression model, with five folds."""

import warnings
from typing import Any

import doubleml
import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LEARNERS = "linear", "boosted", "forest"


def effect(
    covariates: np.ndarray, treated: np.ndarray, outcome: np.ndarray, learner: str
) -> tuple[float, float]:
    """The average effect and its standard error."""
    np.random.seed(0)  # DoubleML draws its folds from the global generator.
    model = doubleml.DoubleMLIRM(
        doubleml.DoubleMLData.from_arrays(covariates, outcome, treated), *_learners(learner, len(outcome))
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit()
    return float(model.coef[0]), float(model.se[0])


def _learners(name: str, rows: int) -> tuple[Any, Any]:
    """scikit-learn's default trees overfit a propensity, so these are held back, which the peer gains by."""
    if name == "linear":
        return (
            make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 3, 11))),
            make_pipeline(StandardScaler(), LogisticRegressionCV(Cs=6, cv=3, scoring="neg_log_loss")),
        )
    if name == "boosted":
        return (
            HistGradientBoostingRegressor(max_depth=4),
            HistGradientBoostingClassifier(max_depth=3, learning_rate=0.05),
        )
    forest = {"max_features": 0.33, "min_samples_leaf": 5, "max_samples": min(1.0, 5_000 / rows)}
    return RandomForestRegressor(**forest), RandomForestClassifier(**forest)
