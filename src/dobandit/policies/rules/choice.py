"""From values to chances, and from chances to an arm."""

import math

import numpy as np

from dobandit.arrays import Floats
from dobandit.compiler.drivers import tiered


@tiered
def win_shares(means: Floats, costs: Floats) -> Floats:
    """[context, arm]: the share of the draws in which an arm is best after costs. Tied arms split a draw."""
    contexts, draws, arms = means.shape
    if arms != len(costs):
        raise ValueError("A model must draw a mean for each action, as [context, draw, action].")
    shares = np.zeros((contexts, arms))
    for context in range(contexts):
        for draw in range(draws):
            best, highest, tied = 0, -math.inf, 0
            for arm in range(arms):
                value = means[context, draw, arm] - costs[arm]
                if value > highest:
                    best, highest, tied = arm, value, 1
                elif value == highest:
                    tied += 1
            if tied == 0:
                raise ValueError("A model drew NaN for every action.")
            shares[context, best] += 1 / (draws * tied)
            for arm in range(best + 1, arms if tied > 1 else 0):
                if means[context, draw, arm] - costs[arm] == highest:
                    shares[context, arm] += 1 / (draws * tied)
    return shares
