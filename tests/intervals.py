"""Tables of estimates, held against the truth."""

import numpy as np


def covers(table, means):
    return ((table["low"].to_numpy() <= means) & (means <= table["high"].to_numpy())).all()


def width(table):
    return table["difference_high"][-1] - table["difference_low"][-1]


def errors(logs):
    """Of the last arm's difference, in the standard errors that its interval implies."""
    tables = [(own.estimate(), own.truth[-1] - own.truth[0]) for own in logs]
    return np.array([(table["difference"][-1] - effect) / width(table) * 3.92 for table, effect in tables])
