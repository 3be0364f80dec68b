"""Wide problems with an edge left out

The worlds of the section `wide_regret`, seeds 0 to 3. The comparison is with the default policy on a diagram in which
the levers and the context lead straight to the reward. The other variables are recorded there, but have no edges.
"""

from collections.abc import Iterator

from benchmarks.measure import Figure
from benchmarks.ratios import described
from benchmarks.wide_regret import each, regret


def figures() -> Iterator[Figure]:
    for name, causes in {"Campaign": ["discount", "spend"], "Clinic": ["strain", "level"]}.items():
        alone = each(regret, ((name, seed, "auto", 0, "diagram") for seed in range(4)))
        for cause in causes:
            ours = each(regret, ((name, seed, "auto", 0, cause) for seed in range(4)))
            detail = f"{described(ours)}; the reward alone {described(alone)}"
            yield Figure(
                f"`{name}` without {cause} → reward", detail, ours.mean() / alone.mean(), 1.5, 1.1, unit="×"
            )
