import numpy as np
import pytest

from benchmarks import studies


@pytest.mark.parametrize("payoff", ["negated", "bent"])
def test_a_proxy_summary_follows_a_reward_that_has_changed(payoff):
    cases = [studies.proxy(seed, payoff, rounds=200).cases[0] for seed in range(4)]
    low, high, truth = np.hstack([[table["low"], table["high"], truth] for table, truth, _ in cases])
    assert ((low <= truth) & (truth <= high)).sum() >= 7
    assert np.median(high - low) < 1
