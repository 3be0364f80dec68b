"""How often an answer from awkward logs is right

200 seeded logs for each row (`benchmarks/observational.py`). The figure is the lower of two coverages, of the arms' 95%
intervals and of those of their differences. *Noted* is the share of logs in which a note says that overlap is lacking,
or that the effect is not identifiable. *Silently wrong* is the share of intervals that miss without such a note.
For `evaluate`, the error is the root mean squared one, over that of plain inverse weighting.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np

import dobandit as db
from benchmarks import observational as worlds
from benchmarks.measure import Figure

LOGS = 200


def _bandit(seed: int, **settings: Any) -> worlds.Logged:
    return worlds.past_bandit(seed, **settings).logged


FAMILIES: dict[str, Callable[[int], worlds.Logged]] = {
    "Overlap holds; five confounders, 2,000 rows": partial(
        worlds.confounded, rows=2_000, count=5, curved=True
    ),
    "Two of 20 confounders act through a joint threshold": worlds.joint_threshold,
    "Everyone with w < −1 is treated": partial(worlds.without_overlap, hole="tail"),
    "The same, with 500 rows and a binary reward": partial(
        worlds.without_overlap, hole="tail", binary=True, rows=500
    ),
    "Everyone in a middle band of w is treated": partial(worlds.without_overlap, hole="middle"),
    "Everyone with high w and v is treated": partial(worlds.without_overlap, hole="corner"),
    "A declared hidden confounder; a binary reward": partial(worlds.hidden, binary=True),
    "A front door through a number": worlds.front_door,
    "The same, where the groups' mediators do not overlap": partial(worlds.front_door, step=7.0),
    "Frail, treated people drop out": partial(worlds.dropouts, kind="label"),
    "The same, with frailty as a number": partial(worlds.dropouts, kind="number"),
    "All frail, treated people drop out": partial(worlds.dropouts, kind="all"),
    "People drop out after a recorded side effect": partial(worlds.dropouts, kind="side effect"),
    "Gaps in the reward, and in a confounder by the outcome": worlds.gaps,
    "The same, with labels": partial(worlds.gaps, numeric=False),
    "A trial whose diagram leaves the mediator without edges": worlds.unlinked,
    "A trial whose diagram lacks the edge from x to a mediator": partial(worlds.forgotten, kind="trial"),
    "The same, with labels for causes": partial(worlds.forgotten, kind="trial", numeric=False),
    "The same edge lacking, where x was targeted": partial(worlds.forgotten, kind="targeted"),
    "The same, where x was observed": partial(worlds.forgotten, kind="observed"),
    "The diagram lacks the edge from a confounder to x": partial(worlds.forgotten, kind="confounder"),
    "A survey whose weights add up to a population": partial(worlds.survey, numeric=True),
    "The same survey, with labels": partial(worlds.survey, numeric=False),
    "The same, with its weights rounded": partial(worlds.survey, numeric=False, rounded=True),
    "A survey's means within a group that it seldom sampled": worlds.undersampled,
    "Revenue from four offers; mixed confounders": worlds.revenue,
    "A past bandit with a floor of 0.2, whose features are gone": partial(_bandit, floor=0.2, seen=0),
    "A past bandit without a floor, whose features are gone": partial(_bandit, floor=0.0, seen=0),
    "A past bandit without a floor, whose features are kept": partial(_bandit, floor=0.0, seen=6),
}
SUMMARISED = {
    "An agent's summary, with a declared hidden confounder": worlds.hidden,
    "The same, with a binary reward": partial(worlds.hidden, binary=True),
}
RULES = {
    "all features kept, clicks": {"floor": 0.3, "seen": 6},
    "all features kept, a numeric reward": {"floor": 0.3, "seen": 6, "binary": False},
    "two of six features kept, clicks": {"floor": 0.3, "seen": 2},
    "a floor of 0.05, 1,000 rows": {"floor": 0.05, "seen": 6, "rows": 1_000},
    "one arm, no features kept": {"floor": 0.3, "seen": 0},
}


def figures() -> Iterator[Figure]:
    for work, world in (FAMILIES | SUMMARISED).items():
        found = _each(partial(_judged, world=world, summarised=work in SUMMARISED))
        means, gaps, noted, silent, width = (float(np.mean(own)) for own in zip(*found, strict=True))
        detail = f"means {means:.1%}, differences {gaps:.1%} and {width:.2g} wide; "
        detail += f"noted {noted:.0%}; silently wrong {silent:.1%}"
        yield Figure(work, detail, 100 * min(means, gaps), 88, 93, higher=True, unit="%")
    for work, settings in RULES.items():
        ours, plain, normalised, hits = np.array(_each(partial(_evaluated, **settings))).T
        ours, plain, normalised = (np.sqrt(np.mean(own**2)) for own in (ours, plain, normalised))
        detail = f"{ours:.3f}; inverse weighting {plain:.3f}, or {normalised:.3f} if normalised"
        yield Figure(f"`evaluate`, {work}", detail, ours / plain, 1, 0.6, unit="×")
        yield Figure("Its coverage", "", 100 * hits.mean(), 90, 93, higher=True, unit="%")


def _each(trial: Callable[[int], Any]) -> list[Any]:
    return joblib.Parallel(2)(map(joblib.delayed(trial), range(LOGS)))


def _judged(seed: int, world: Callable[[int], worlds.Logged], summarised: bool) -> tuple[float, ...]:
    own = world(seed)
    if summarised:
        with warnings.catch_warnings(action="ignore"):
            table = db.Agent(own.problem, own.log, seed=seed).summary(baseline={"x": 0})
        table = table.filter(table["arm"] != "observe")
    else:
        table = own.estimate()
    columns = ("low", "high", "difference_low", "difference_high")
    low, high, least, most = (table[name].to_numpy() for name in columns)
    gaps = own.truth - own.truth[0]
    means, gaps = (low <= own.truth) & (own.truth <= high), ((least <= gaps) & (gaps <= most))[1:]
    notes = table["note"] if "note" in table else [None] * len(table)
    noted = np.array(
        [any(words in (note or "") for words in ("Overlap is", "Not identifiable")) for note in notes]
    )
    return means.mean(), gaps.mean(), noted.any(), (~means & ~noted).mean(), (most - least)[1:].mean()


def _evaluated(seed: int, **settings: Any) -> tuple[float, ...]:
    logged, rule, value, picked = worlds.past_bandit(seed, **settings)
    mean, low, high, _ = db.evaluate(logged.problem, logged.log, rule).row(0)
    weights = (logged.columns["x"] == picked) / logged.columns["p"]
    plain = np.mean(weights * logged.columns["y"])
    return mean - value, plain - value, plain / weights.mean() - value, low <= value <= high
