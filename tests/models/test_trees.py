import numpy as np

from dobandit.data.rows import Actions, Rows
from dobandit.models.trees import trees

ACTIONS = Actions(np.arange(3.0)[:, None], np.arange(3))


def within_a_slab(rng, count):
    """Only the sum of 16 numbers matters, and not in a straight line. Their units differ, and some are unknown."""
    numbers = rng.normal(size=(count, 16))
    scores = 1.0 * (np.abs(numbers.sum(axis=1) - 4) < 4)
    numbers[rng.random(numbers.shape) < 0.02] = np.nan
    return np.column_stack([numbers * np.geomspace(1e-4, 1e6, 16), rng.integers(3, size=count)]), scores


def test_many_numbers_that_matter_only_together_are_learned():
    rng, model = np.random.default_rng(0), trees([0] * 16 + [3], 3, 1.0)
    contexts, scores = within_a_slab(rng, 401)
    arms, ones = 1 * (np.arange(401) == 0), np.ones(401)  # The second arm has one row, and the third none.
    model.learn(
        Rows(np.arange(401), Actions(ACTIONS.values[arms], arms), contexts, scores[:, None], ones, ones)
    )
    model.refresh(rng)
    contexts, scores = within_a_slab(rng, 500)
    means, errors = model.estimate(ACTIONS, contexts)
    assert np.mean((means[:, 0] > 0.5) == scores) > 0.8  # Trees alone get about 0.72.
    assert np.isfinite(means).all()
    assert (errors[:, 2] > errors[:, 0]).all()
