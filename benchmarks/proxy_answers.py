"""How often a summary is right with a proxy

100 seeded studies of 300 rounds for each row, after a log of 1,000 rows in which an offer gained a customer's need
(`proxy` in `benchmarks/studies.py`). The population has shifted since. The figures are as in the section
`true_answers`; a changed reward may rightly be called contradicted, so that counts only where it is as in the log.
"""

from collections.abc import Iterator

import joblib

from benchmarks import studies
from benchmarks.measure import Figure
from benchmarks.true_answers import judged


def figures() -> Iterator[Figure]:
    for payoff in studies.PAYOFFS:
        found = joblib.Parallel(2)(joblib.delayed(studies.proxy)(seed, payoff) for seed in range(100))
        for figure in judged(f"The reward is now {payoff}", found):
            if payoff == "as in the log" or figure.work != "Called contradicted":
                yield figure
