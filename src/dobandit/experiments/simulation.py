"""Many seeded runs of policies against worlds, in parallel."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from time import perf_counter
from typing import Any

import joblib
import numpy as np

from dobandit.data.progress import progress_bar
from dobandit.data.setup import Setup, goal_of
from dobandit.errors import ProblemError, TooLarge, whole_number
from dobandit.experiments.contest import Contest, Kept
from dobandit.experiments.judge import Judge
from dobandit.experiments.results import Outcome, Results
from dobandit.experiments.stopping import Stop, stop_on_ctrl_c
from dobandit.policies.catalogue import resolve
from dobandit.policies.policy import Policy
from dobandit.problems.numbers import non_negative, share
from dobandit.worlds.truth import Truth, is_world, name_of
from dobandit.worlds.world import World

MAX_ROUNDS = 1_000_000_000
MAX_RUNS = 1_000_000
MAX_TRACED = 50_000_000

_POINTS = 200  # of a curve
_BLOCK_RUNS, _BLOCK_SECONDS = 16, 0.25  # The most that a worker is handed at once.
_BLOCKS_EACH = 16  # With so many blocks for each worker, they all end at about the same time.
_WORTH_PROCESSES = 4.0  # Seconds of plain Python, below which starting processes gains little.


def simulate(
    worlds: Truth | str | Iterable[Truth | str],
    policies: Policy | str | Iterable[Policy | str] = "auto",
    *,
    arms: str | Iterable[str | None] | None = None,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    floor: float = 0.0,
    goal: str = "reward",
    tolerance: float = 0,
    workers: int | None = None,
    traces: bool = False,
    progress: bool = True,
) -> Results:
    """Play every policy, on every kind of arms, in every world, and measure its regret.

    Regret is the sum over rounds of the best allowed arm's true mean less that of the arm played, after costs. The
    first simulation of a policy may take a few seconds to compile. See `docs/simulation.md` for a guide.

    Parameters
    ----------
    worlds
        A `World` or the name of a built-in one, or a list of them.
    policies
        A `Policy` or the name of a built-in one, or a list of them.
    arms
        A kind of arms, as for `Problem.intervention_sets`, or a list of kinds.
    rounds, runs
        The number of decisions in each run, and of independent runs. They default to the first world's, which
        are 10,000 and 100 unless it has a proxy (1,000 and 20), a range (100 and 10) or other numbers (2,000 and 10).
    seed
        The same seed gives the same results, for any number of workers.
    floor
        As for `Agent`.
    goal
        With `"best"`, the policies that can follow that goal do. The results then also say how many rounds it
        takes until `Agent.recommend` is settled, and how far the last recommendation falls short.
    tolerance
        As for `Agent.recommend`. It needs `goal="best"`.
    workers
        The number of threads or processes. By default every core is used, unless the job is too small to gain.
    traces
        Whether to keep every round of every run, for `Results.traces`. The limit is 50 million rounds in all.
    progress
        Whether to show a progress bar on a terminal or in a notebook.

    Returns
    -------
    The `Results`.

    Examples
    --------
    >>> import dobandit as db
    >>> results = db.simulate("front-door", ["thompson", "random"], goal="best", rounds=10, runs=2)
    >>> results.summary().select("policy", "rounds", "runs").rows()
    [('thompson', 10, 2), ('random', 10, 2)]
    """
    places = [_world(world) for world in _several(worlds, "world")]
    rounds = whole_number(places[0].rounds if rounds is None else rounds, "rounds", 1, MAX_ROUNDS)
    runs = whole_number(places[0].runs if runs is None else runs, "runs", 1, MAX_RUNS)
    seed, floor = whole_number(seed, "seed"), share(floor, "floor")
    goal, tolerance = aim_of(goal, tolerance)
    workers = None if workers is None else whole_number(workers, "workers", 1, 1_024)
    stated = _several(policies, "policy")
    players = [resolve(policy) for policy in stated]
    kinds = list(dict.fromkeys(_several(arms, "kind of arms")))
    total = len(places) * len(players) * len(kinds) * runs
    if traces and total * rounds > MAX_TRACED:
        raise TooLarge(f"Traces may hold at most {MAX_TRACED:,} rounds in all. Use fewer runs, or no traces.")
    ends = np.unique(np.linspace(0, rounds, 1 + (rounds if traces else _POINTS)).round().astype(np.int64))
    ends = ends[ends > 0]
    world_names = _distinct([name_of(world) for world in places])
    policy_names = _distinct(
        [
            own.lower() if isinstance(own, str) else player.name
            for own, player in zip(stated, players, strict=True)
        ]
    )

    outcomes = []
    with progress_bar(progress) as bar, stop_on_ctrl_c() as stop:
        task = bar.add_task("Simulating", total=total)
        for place, (world, world_name) in enumerate(zip(places, world_names, strict=True)):
            for kind in kinds:
                setup = Setup.of(world.problem, kind)
                judge = Judge(world, setup, rounds, tolerance) if goal == "best" else None
                for policy, policy_name in zip(players, policy_names, strict=True):
                    contest = Contest(world, policy, setup, seed, place, ends, floor, judge)
                    outcome = Outcome(world_name, policy_name, kind or "default", contest, traces)
                    with closing(_records(contest, runs, workers, stop)) as records:
                        for record, ending in records:
                            stop.check()
                            outcome.add(record, ending)
                            bar.advance(task)
                    outcomes.append(outcome)
    problems = {name: world.problem for name, world in zip(world_names, places, strict=True)}
    return Results(outcomes, problems, seed)


def aim_of(goal: Any, tolerance: Any) -> tuple[str, float]:
    goal = goal_of(goal)
    non_negative(tolerance, "tolerance")
    if tolerance and goal != "best":
        raise ProblemError(
            'A tolerance belongs to a verdict, which a simulation looks for only with goal="best".'
        )
    return goal, float(tolerance)


def _records(contest: Contest, runs: int, workers: int | None, stop: Stop) -> Generator[Kept]:
    """The runs in order. The first few play here, which compiles the loop and shows what a run costs."""
    done, seconds, compiled = 0, 0.0, False
    while done < min(runs, 2) and not compiled:
        start = perf_counter()
        kept, compiled = contest.kept(done, stop.check)
        done, seconds = done + 1, perf_counter() - start
        yield kept
    if workers is None:
        workers = joblib.cpu_count() if compiled or seconds * (runs - done) > _WORTH_PROCESSES else 1
    size = max(1, min(_BLOCK_RUNS, int(_BLOCK_SECONDS / seconds), (runs - done) // (_BLOCKS_EACH * workers)))
    blocks = [range(first, min(first + size, runs)) for first in range(done, runs, size)]
    if workers == 1 or len(blocks) < 2:
        for block in blocks:
            yield from contest.play_block(block, stop.check)
    elif compiled:
        yield from _on_threads(contest, blocks, workers)
    else:
        with closing(
            joblib.Parallel(workers, return_as="generator")(map(joblib.delayed(contest.play_block), blocks))
        ) as played:
            for records in played:
                yield from records


def _on_threads(contest: Contest, blocks: list[range], workers: int) -> Iterator[Kept]:
    """joblib polls for results every 10 ms, which is longer than many a whole contest."""
    ended = Stop()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for records in pool.map(lambda block: contest.play_block(block, ended.check), blocks):
                yield from records
        finally:
            ended.set()
            pool.shutdown(cancel_futures=True)


def _several(stated: Any, what: str) -> list[Any]:
    items = list(stated) if isinstance(stated, Iterable) and not isinstance(stated, str) else [stated]
    if not items:
        raise ProblemError(f"Give at least one {what}.")
    return items


def _world(stated: Any) -> Truth:
    world = World.named(stated) if isinstance(stated, str) else stated
    if not is_world(world):
        raise ProblemError(f"A world must be a built-in name, or a db.World with a problem, not {stated!r}.")
    return world


def _distinct(names: Sequence[str]) -> list[str]:
    totals, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} #{seen[name]}" if totals[name] > 1 else name)
    return numbered
