"""A measurement beside its targets, and ways to take one."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"


class Unavailable(Exception):
    """A section needs data or a program that is not here."""


class Figure(NamedTuple):
    """`value` is what the targets judge. It must be at most `must`, or at least that if `higher` is better."""

    work: str
    detail: str
    value: float
    must: float | None = None
    goal: float | None = None
    higher: bool = False
    unit: str = ""

    def meets(self, target: float | None) -> bool:
        return target is None or (self.value >= target if self.higher else self.value <= target)

    def cells(self) -> list[str]:
        def judged(target: float | None) -> str:
            if target is None:
                return ""
            verdict = "met" if self.meets(target) else "**missed**"
            return f"{'≥' if self.higher else '≤'} {target:g}{self.unit}: {verdict}"

        value = f"{self.value:,.0f}" if self.value >= 1000 else f"{self.value:.3g}"
        return [self.work, self.detail, value + self.unit, judged(self.must), judged(self.goal)]


def data(name: str) -> Path:
    if not (DATA / name).exists():
        raise Unavailable(f"../shared/data/{name} is absent")
    return DATA / name


def side_by_side(*jobs: Callable[[], Any], repeats: int = 5) -> list[float]:
    """Each job's shortest time in seconds. They take turns, after one turn that warms them up."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, taken in zip(jobs, times, strict=True):
            start = perf_counter()
            job()
            taken.append(perf_counter() - start)
    return [min(taken[1:]) for taken in times]


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def faster(
    work: str, ours: float, peer: str, theirs: float, must: float | None, goal: float | None = None
) -> Figure:
    return Figure(
        work, f"{duration(ours)}; {peer} {duration(theirs)}", theirs / ours, must, goal, True, "× faster"
    )


def within(
    work: str, ours: float, other: str, theirs: float, must: float | None, goal: float | None = None
) -> Figure:
    return Figure(
        work, f"{duration(ours)}; {other} {duration(theirs)}", ours / theirs, must, goal, False, "×"
    )


def regret(row: dict[str, Any]) -> str:
    """A row of `Results.summary`."""
    return f"{row['regret']:.1f} ± {row['se']:.1f} (worst run {row['worst']:.0f})"
