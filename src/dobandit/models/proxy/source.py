"""The rows of the logs that a transport policy learns from."""

from typing import NamedTuple

import numpy as np

from dobandit.arrays import Floats, Ints
from dobandit.data.setup import Setup
from dobandit.errors import DataError, ProblemError, listing


class SourceRows(NamedTuple):
    """Distinct rows in which the hidden context was recorded. What is shifted in a row's log is NaN."""

    hidden: Floats
    contexts: Floats
    arms: Ints  # -1 for a level that is no arm
    scores: Floats
    counts: Floats


def source_rows(setup: Setup, policy: str) -> SourceRows:
    problem, encoding = setup.problem, setup.encoding
    if not problem.has_proxy:
        raise ProblemError(f"{policy} needs a problem from Problem.with_proxy.")
    hidden = [encoding.slots[name] for name in problem.diagram.hidden]
    (action,) = problem.manipulable
    arm_of = np.full(len(problem.codes[action]) + 1, -1)
    arm_of[setup.actions.values[:, 0].astype(int)] = setup.actions.arms
    parts = [
        SourceRows(
            np.empty((0, len(hidden))),
            np.empty((0, len(encoding.context_names))),
            np.empty(0, np.int64),
            *np.empty((2, 0)),
        )
    ]
    for log in setup.logs:
        for what, names in (("hidden context", problem.diagram.hidden), ("proxy", problem.context)):
            absent = [
                name
                for name in names
                if not log.table.get_column(str(encoding.slots[name]), default=log.table["set"][:0]).count()
            ]
            if len(log) and (absent if what == "hidden context" else len(absent) == len(names)):
                raise DataError(
                    f"{log.name} does not record the {what} {listing(absent)}, so nothing can be carried over from it."
                )
        for observations, _, counts, contexts in log.chunks(encoding):
            contexts[:, np.isin(encoding.context_names, log.shifted)] = np.nan
            scores = observations[:, -1] * (np.nan if problem.reward in log.shifted else 1)
            arms = arm_of[np.nan_to_num(observations[:, encoding.slots[action]], nan=-1).astype(int)]
            known = ~np.isnan(observations[:, hidden]).any(axis=1)
            parts.append(
                SourceRows._make(
                    part[known] for part in (observations[:, hidden], contexts, arms, scores, counts)
                )
            )
    return SourceRows(*map(np.concatenate, zip(*parts, strict=True)))


def thinned(source: SourceRows, most: int, rng: np.random.Generator) -> SourceRows:
    if len(source.counts) <= most:
        return source
    kept = np.sort(rng.choice(len(source.counts), most, replace=False))
    return SourceRows._make(part[kept] for part in source)
