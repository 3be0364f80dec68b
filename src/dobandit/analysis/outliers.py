"""A result so far from all others that it may be a typing error. Only the user can tell that from a jackpot."""

import numpy as np

from dobandit.data.rows import Rows
from dobandit.data.setup import Setup

_FEWEST = 15  # different rewards, before their range says what is usual
_FAR = 5.0  # times the range of all the others


def wild_result(setup: Setup, results: Rows) -> str | None:
    """A clause that names it, if there is one."""
    name = setup.problem.reward
    rewards = results.observations[:, setup.encoding.slots[name]]
    values = np.unique(rewards[~np.isnan(rewards)])
    if name in setup.problem.codes or len(values) < _FEWEST:
        return None
    for value, others in (values[-1], values[:-1]), (values[0], values[1:]):
        ids = results.order[rewards == value]
        if len(ids) == 1 and np.abs(others - value).min() > _FAR * np.ptp(others):
            return (
                f"decision {ids[0]} has {name} = {value:g}, and all others {others[0]:.3g} to {others[-1]:.3g}, "
                "so correct it if it is a slip"
            )
    return None
