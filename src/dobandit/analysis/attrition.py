"""Whether results go missing more for one arm than for the others, which can favour it whatever its true mean.

If missing does not depend on the arm, the decisions without a result are randomised like any others, even where it
depends on the time or the context. So each arm's count among them is held against the sum of its chances there.
"""

import numpy as np
from scipy.special import bdtrc

from dobandit.analysis.trial import Chances
from dobandit.arrays import Ints
from dobandit.data.rivals import MOST_RIVALS

_BY_LUCK = 1e-4  # for each look, of which a study has many
_SLIGHT = 0.02  # An excess of a smaller share of an arm's decisions changes little.


def lacking_results(waiting: Ints, chances: Chances, plays: Ints) -> int | None:
    """The arm that plainly lacks more than its share, if any. `waiting` has the arms of the pending decisions, and
    `chances` their chances. `plays` counts each arm's results."""
    counts = np.bincount(waiting[waiting >= 0], minlength=len(plays))
    for arm in np.argsort(-counts, kind="stable")[:MOST_RIVALS].tolist():
        own = chances.of(arm)
        # Among many arms, only the likeliest have their chances kept.
        known = own > (chances.least if len(plays) > MOST_RIVALS else 0)
        count, expected = int((waiting[known] == arm).sum()), float(own[known].sum())
        # Equal chances give the widest tails, so the binomial errs on the safe side.
        if count - expected > _SLIGHT * (plays[arm] + counts[arm]) and (
            bdtrc(count - 1, known.sum(), expected / known.sum()) < _BY_LUCK / min(len(plays), MOST_RIVALS)
        ):
            return arm
    return None
