"""Regret of the default policy on diagrams

The papers' tasks: 10,000 rounds, 1,000 runs. Random models (`benchmarks/model_families.py`): eight diagrams of 3 to
10 variables, 5,000 rounds, and for each diagram 50 models like the policy's prior and 50 unlike it, one run each. A
diagram's ratio is of mean regrets; the figure is the geometric mean over diagrams. The shifted log has 10,000 rows
and one random mechanism redrawn. Rare clicks: 20 worlds, 50,000 rounds.
"""

from collections.abc import Iterator

import numpy as np

import dobandit as db
from benchmarks import model_families as families
from benchmarks.measure import ROOT, Figure, regret
from benchmarks.ratios import described, geometric_mean, one_run_each

MODELS = 50


def draw_for_the_readme() -> None:
    policies = ["auto", "z2-thompson", "z2-kl-ucb", "thompson", "kl-ucb"]
    db.simulate("six-variable", policies).plot().savefig(ROOT / "docs" / "regret.png", dpi=90)


def figures() -> Iterator[Figure]:
    draw_for_the_readme()
    for task, (must, goal) in {
        "six-variable": (36, 22),
        "four-variable": (25, 16),
        "front-door": (12, 7),
    }.items():
        (row,) = db.simulate(task, runs=1_000).summary().to_dicts()
        (bare,) = db.simulate(task, db.CausalPosterior(guard=False), runs=200).summary().to_dicts()
        yield Figure(f"`{task}`", f"{regret(row)}; unguarded {regret(bare)}", row["regret"], must, goal)

    for half, draw in {"like": families.like_the_prior, "unlike": families.unlike_the_prior}.items():
        found: dict[str, list[np.ndarray]] = {"thompson": [], "auto": [], "log": [], "shifted": []}
        for name, problem in families.problems().items():
            worlds = [draw(problem, seed) for seed in range(MODELS)]
            shifted = [
                w.with_log(10_000, shifted=families.shifted_variable(w, seed))
                for seed, w in enumerate(worlds)
            ]
            found["thompson"].append(one_run_each(worlds, "thompson", 5_000)[:, 1])
            for kind, own in {
                "auto": worlds,
                "log": [w.with_log(100_000) for w in worlds],
                "shifted": shifted,
            }.items():
                found[kind].append(one_run_each(own, "auto", 5_000)[:, 1])
            detail = f"{described(found['auto'][-1])}; Thompson {described(found['thompson'][-1])}"
            ratio = found["auto"][-1].mean() / found["thompson"][-1].mean()
            yield Figure(f"`{name}`, models {half} the prior", detail, ratio, 1.2, unit="×")

        def compared(
            work: str, ours: str, theirs: str, must: float, goal: float, found: dict = found
        ) -> Figure:
            ratios = [a.mean() / b.mean() for a, b in zip(found[ours], found[theirs], strict=True)]
            detail = (
                f"ratios from {min(ratios):.2f} to {max(ratios):.2f}; worst run {np.max(found[ours]):.0f}"
            )
            return Figure(work, detail, geometric_mean(ratios), must, goal, unit="×")

        yield compared(f"**All models {half} the prior**, over Thompson", "auto", "thompson", 0.55, 0.25)
        yield compared("With 100,000 observational rows, over Thompson", "log", "thompson", 0.3, 0.1)
        pairs = zip(families.problems(), found["log"], found["auto"], strict=True)
        name, logged, plain = max(pairs, key=lambda own: own[1].mean() / own[2].mean())
        detail = f"`{name}`: {described(logged)}; without {described(plain)}"
        yield Figure(
            "The same over no log, on the worst diagram", detail, logged.mean() / plain.mean(), 1, unit="×"
        )
        yield compared("With a shifted log, over no log", "shifted", "auto", 1, 0.5)

    seen, ignored = zip(*map(families.rare_clicks, range(20)), strict=True)
    ours, theirs = one_run_each(seen, "auto", 50_000)[:, 1], one_run_each(ignored, "thompson", 50_000)[:, 1]
    detail = f"{described(ours)}; Thompson that ignores them {described(theirs)}"
    yield Figure(
        "34 arms, rare clicks, 230 idle contexts", detail, ours.mean() / theirs.mean(), 1.3, 0.7, unit="×"
    )
