"""Results so far from all others that they may be typing errors. Only the user can tell those from jackpots."""

import numpy as np

from dobandit.data.rows import Rows
from dobandit.data.setup import Setup

_FEWEST = 15  # different rewards, before their range says what is usual
_MOST = 3  # at one end. More are a part of the reward's distribution.
_FAR = 5.0  # times the range of all the others. An extra zero usually passes it, and a long tail seldom.


def wild_result(setup: Setup, results: Rows) -> str | None:
    """A clause that names them, if there are any."""
    name = setup.problem.reward
    rewards = results.observations[:, setup.encoding.slots[name]]
    values = np.unique(rewards[~np.isnan(rewards)])
    if name in setup.problem.codes or len(values) < _FEWEST:
        return None
    for count in range(1, _MOST + 1):
        for wild, others in (values[-count:], values[:-count]), (values[:count], values[count:]):
            if max(wild[0] - others[-1], others[0] - wild[-1]) <= _FAR * (others[-1] - others[0]):
                continue
            rows = np.flatnonzero(np.isin(rewards, wild))
            if len(rows) == count:
                named = " and ".join(
                    f"decision {results.order[row]} has {name} = {rewards[row]:g}" for row in rows
                )
                return f"{named}, and all others {others[0]:.3g} to {others[-1]:.3g}, so correct any that is a slip"
    return None
