"""What the rows say against the assumptions, in words."""

from collections.abc import Iterable, Sequence

from dobandit.data.logs.counts import Counts
from dobandit.errors import quote
from dobandit.models.regressions.assumed import Mend
from dobandit.problems.problem import Problem


def once_each(mends: Iterable[Mend]) -> list[Mend]:
    """The strongest about each variable, and about each pair, since one fault shows in several tests."""
    found: list[Mend] = []
    for mend in sorted(mends, key=lambda mend: -mend.strength):
        mirrored = ("edge", mend.other, mend.variable) if mend.kind == "edge" else None
        if not any(mend.variable == known.variable or known[:3] == mirrored for known in found):
            found.append(mend)
    return found


def sentences(problem: Problem, logs: Sequence[Counts], mends: Iterable[Mend]) -> list[str]:
    names, found = list(map(quote, problem.diagram.nodes)), []
    for kind, variable, other, _ in mends:
        if kind == "edge":
            text = f"depends on {names[other]} against the diagram: an edge or a hidden cause is missing."
        elif kind == "hidden cause":
            text = f"behaves differently when {names[other]} is set than when seen: they may share a hidden cause."
        else:
            where = logs[other].name.replace("The table", f"log {other + 1}")
            text = f"behaves differently in {where} than in the other rows: list it in that log's shifted"
            text += (
                "."
                if len({own for log in logs for own in log.sets}) == 1
                else ", or look for a hidden cause."
            )
        found.append(f"{names[variable]} {text}")
    return found
