"""An experiment grid as a TOML file: worlds × policies × settings × kinds of arms × seeds."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import polars as pl

from dobandit.diagrams.formats.reading import text_of
from dobandit.errors import ProblemError, TooLarge, whole_number
from dobandit.experiments.parts import digest
from dobandit.experiments.simulation import MAX_ROUNDS, MAX_RUNS, aim_of, simulate
from dobandit.policies.catalogue import configured, resolve
from dobandit.policies.policy import Policy
from dobandit.problems.file import check_keys, parse_toml
from dobandit.problems.numbers import share
from dobandit.worlds.catalogue import NAMES
from dobandit.worlds.causal import CausalWorld
from dobandit.worlds.world import World

MAX_CELLS = 100_000


class Named(NamedTuple):
    label: str
    value: Any
    key: str
    """Changes whenever the value's results could."""


class Cell(NamedTuple):
    world: Named
    policy: Named
    arms: str
    seed: int
    rounds: int | None
    runs: int | None
    floor: float
    goal: str
    tolerance: float

    @property
    def key(self) -> tuple[Any, ...]:
        return self.world.label, self.world.key, self.policy.label, self.policy.key, *self[2:]

    def play(self) -> pl.DataFrame:
        kind = None if self.arms == "default" else self.arms
        settings: dict[str, Any] = {
            "rounds": self.rounds,
            "runs": self.runs,
            "seed": self.seed,
            "floor": self.floor,
            "goal": self.goal,
            "tolerance": self.tolerance,
            "workers": 1,
        }
        results = simulate(self.world.value, self.policy.value, arms=kind, progress=False, **settings)
        labels = {
            "world": self.world.label,
            "policy": self.policy.label,
            "seed": self.seed,
            "rounds": results.summary()["rounds"][0],
        }
        table = results.runs().with_columns(**{name: pl.lit(value) for name, value in labels.items()})
        numbers = pl.col("rounds", "seed").cast(pl.Int64)
        return table.select("world", "policy", "arms", numbers, pl.exclude("arms", *labels))


def read_grid(path: Path, load_policy: Callable[[str], Policy | str]) -> list[Cell]:
    with text_of(path) as text:
        grid = parse_toml(text)
        check_keys(
            grid, ("worlds", "policies", "arms", "seeds", "rounds", "runs", "floor", "goal", "tolerance")
        )
        floor = share(grid.get("floor", 0), "floor")
        goal, tolerance = aim_of(grid.get("goal", "reward"), grid.get("tolerance", 0))
        worlds = [_world(stated, path.parent) for stated in _listed(grid, "worlds", None)]
        policies = [
            named for stated in _listed(grid, "policies", "auto") for named in _policies(stated, load_policy)
        ]
        seeds = [whole_number(seed, "A seed", most=2**62) for seed in _listed(grid, "seeds", 0)]
        rounds, runs = [
            None if name not in grid else whole_number(grid[name], name, 1, most)
            for name, most in (("rounds", MAX_ROUNDS), ("runs", MAX_RUNS))
        ]
        axes: tuple[list[Any], ...] = (
            worlds,
            policies,
            [str(kind) for kind in _listed(grid, "arms", "default")],
            seeds,
        )
        _check_size(math.prod(map(len, axes)))
        cells = (
            Cell(world, policy, arms, seed, rounds, runs, floor, goal, tolerance)
            for world, policy, arms, seed in product(*axes)
        )
        return list({cell.key: cell for cell in cells}.values())


def _listed(grid: Mapping[str, Any], name: str, default: Any) -> list[Any]:
    stated = grid.get(name, default)
    if stated is None or stated == []:
        raise ProblemError(f"A grid needs at least one entry in {name}.")
    return stated if isinstance(stated, list) else [stated]


def _named(stated: Any) -> tuple[str, dict[str, Any]]:
    settings = dict(stated) if isinstance(stated, Mapping) else {"name": stated}
    if not isinstance(name := settings.pop("name", None), str):
        raise ProblemError(
            f"Each world and policy is a name, or a table with a name and settings, unlike {stated!r}."
        )
    return name, settings


def _label(name: str, settings: Mapping[str, Any]) -> str:
    return name + (f"({', '.join(f'{key}={value}' for key, value in settings.items())})" if settings else "")


def _world(stated: Any, folder: Path) -> Named:
    name, settings = _named(stated)
    if name in NAMES or not Path(name).suffix:
        return Named(_label(name, settings), World.named(name, **settings), "")
    world = World.read(folder / name, **settings)
    truth = world.model if isinstance(world, CausalWorld) else (folder / name).read_bytes()
    return Named(
        _label(name, settings), world, joblib.hash((truth, repr((world.problem.keywords, world.past))))
    )


def _policies(stated: Any, load_policy: Callable[[str], Policy | str]) -> Iterator[Named]:
    """A setting that is a list takes each of its values in turn."""
    name, settings = _named(stated)
    choices = [value if isinstance(value, list) else [value] for value in settings.values()]
    _check_size(math.prod(map(len, choices)))
    for values in product(*choices):
        chosen = dict(zip(settings, values, strict=True))
        if ":" not in name:
            yield Named(_label(name, chosen), configured(name, chosen), "")
            continue
        kind = type(policy := resolve(load_policy(name)))
        check_keys(chosen, inspect.signature(kind).parameters)
        yield Named(
            _label(name, chosen), kind(**chosen) if chosen else policy, digest(Path(inspect.getfile(kind)))
        )


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TooLarge(
            f"The grid has {cells:,} cells, and the limit is {MAX_CELLS:,}. Use runs in place of seeds."
        )
