"""The experiments of Deng, Kyrki and Baumann 2025."""

from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dobandit.data.plays import Warmth
from dobandit.data.setup import Setup
from dobandit.data.streams import generator
from dobandit.errors import InputError
from dobandit.experiments.contest import Contest
from dobandit.experiments.parts import Parts, digest
from dobandit.experiments.simulation import simulate
from dobandit.models.proxy.binary import hidden_share
from dobandit.policies.binary_transport import BinaryTransport, Greedy
from dobandit.policies.linucb import LinUCB
from dobandit.policies.policy import Policy
from dobandit.policies.thompson import Thompson
from dobandit.policies.ucb import UCB
from dobandit.policies.vae_transport import VAERule, VAETransport
from dobandit.worlds.catalogue import SHIFTS
from dobandit.worlds.pools import Pool
from dobandit.worlds.proxy import ProxyWorld
from dobandit.worlds.synthetic import binary_proxy, linear_proxy

BINARY_SHIFTS = [(0.9, 0.5), (0.5, 0.9), (0.9, 0.1), (0.1, 0.9)]
POOLS = {"ihdp": "ihdp_pool.csv.gz", "mnist": "mnist_pool.npz"}
EVERY = [1000, 200, 100, 50, 25, 15, 10, 8, 6, 5]  # Rounds between gradient steps.
ROUNDS = 1_000
_MOST_STEPS = ROUNDS // EVERY[-1]  # Gradient steps. The summary is of the runs with so many.

_WARMTHS: tuple[Warmth, ...] = ("cold", "naive")
_BINARY: dict[str, Any] = {"binary-transport": BinaryTransport(), "auto": "auto"} | {
    f"{kind.name}, {warm}": kind(warm=warm) for kind in (UCB, Thompson) for warm in _WARMTHS
}
_LINEAR: dict[str, Any] = {f"linucb, {warm}": LinUCB(0.5, standardize=False, warm=warm) for warm in _WARMTHS}
_PUBLISHED_AS = {
    "causal": "vae-transport",
    "vae_cold": "vae, cold",
    "vae_prior": "vae, source's encoder",
    "random": "random",
}


class Reproduction(NamedTuple):
    summary: pl.DataFrame
    curves: pl.DataFrame  # of the synthetic tasks
    traces: pl.DataFrame  # of P*(z) on the binary task
    by_steps: pl.DataFrame
    inferred: pl.DataFrame

    def report(self, path: str | PathLike[str]) -> Path:
        from dobandit.reports import pages, plots

        def table(prefix: str) -> pl.DataFrame:
            found = self.summary.filter(pl.col("world").str.starts_with(prefix))
            return found if found["published"].count() else found.drop("published")

        sections: list[dict[str, Any]] = [
            {"name": "Synthetic tasks", "figure": plots.panels(self.curves, "world")},
            {"name": "The estimate of P*(z = 1)", "figure": plots.panels(self.traces, "world", y="chance")},
            {"name": "Regret on the synthetic tasks", "table": pl.concat([table("binary"), table("linear")])},
        ]
        for pool in POOLS if self.by_steps.height else ():
            steps, inferred = (
                part.filter(pl.col("world").str.starts_with(pool)) for part in (self.by_steps, self.inferred)
            )
            sections += [
                {
                    "name": f"{pool}: regret against gradient steps",
                    "figure": plots.panels(steps, "world", "gradient_steps"),
                },
                {
                    "name": f"{pool}: the encoder's P*(z) after 200 steps",
                    "figure": plots.populations(inferred, "world"),
                },
                {"name": f"{pool}: regret with 200 steps", "table": table(pool)},
            ]
        introduction = (
            "Means with 95% bands; circles are the authors' published figures. The image networks are narrower and "
            "fitted for fewer epochs than the paper's. Crosses mark a pool that was run with 200 gradient steps only."
        )
        return pages.write(path, pages.sections_page("Deng, Kyrki and Baumann 2025", introduction, sections))


def reproduce(
    data: Path | None, folder: Path, runs: int = 5, steps: str = "ihdp", seed: int = 0
) -> Reproduction:
    """`steps` says where the number of gradient steps varies: `"ihdp"`, `"all"`, or nowhere with `"200"`."""
    pools = (
        {}
        if data is None
        else {name: (Pool.read(data / file), digest(data / file)) for name, file in POOLS.items()}
    )
    published = _published(data)
    parts = Parts(folder)

    def curve(
        world: ProxyWorld, name: str, policy: Policy | str, count: int, source: str = ""
    ) -> pl.DataFrame:
        key = world.name, world.problem.has_proxy, policy, count, seed, source
        found = parts.get(key, lambda: simulate(world, policy, runs=count, seed=seed, workers=1).curves())
        return found.select("world", pl.lit(name).alias("policy"), "round", "regret", "se")

    binary = [binary_proxy(*shift) for shift in BINARY_SHIFTS]
    tasks = [*((world, _BINARY) for world in binary), (linear_proxy(), _LINEAR)]
    curves = pl.concat(
        curve(world, name, policy, 20 * runs) for world, own in tasks for name, policy in own.items()
    )
    traces = pl.concat(
        _trace(world, shift, 20 * runs, seed) for world, shift in zip(binary, BINARY_SHIFTS, strict=True)
    )

    finals, inferred = [curves.with_columns(gradient_steps=pl.lit(None, pl.Int64))], []
    for name, (pool, source) in pools.items():
        for world in (pool.world(shift, seed=seed, name=name) for shift in SHIFTS):
            for label, own, policy, every in _pool_agents(
                world, name, EVERY if steps in (name, "all") else EVERY[-1:]
            ):
                count = pl.lit(None if every is None else ROUNDS // every, pl.Int64)
                finals.append(curve(own, label, policy, runs, source).with_columns(gradient_steps=count))
            inferred.append(
                parts.get(("inferred", world.name, seed, source), partial(_inferred, world, seed))
            )
    final = pl.concat(finals).filter(round=ROUNDS).drop("round")
    final = final.join(published, on=["world", "policy", "gradient_steps"], how="left", maintain_order="left")
    summary = final.filter(pl.col("gradient_steps").fill_null(_MOST_STEPS) == _MOST_STEPS).drop(
        "gradient_steps"
    )
    return Reproduction(
        summary, curves, traces, final.drop_nulls("gradient_steps"), pl.concat(inferred or [pl.DataFrame()])
    )


def _pool_agents(
    world: ProxyWorld, pool: str, everys: list[int]
) -> Iterator[tuple[str, ProxyWorld, Any, int | None]]:
    beta = 1.0 if pool == "ihdp" else 0.1  # As in the authors' program, though not their text.
    for every in everys:
        yield "vae-transport", world, VAETransport(every=every), every
        yield "vae, cold", world, VAETransport("nothing", every, beta), every
        yield "vae, source's encoder", world, VAETransport("all", every, beta), every
        yield "random", world, "random", every
    yield "vae-transport on means", world, VAETransport(act_on="means"), None
    for warm in _WARMTHS:
        yield f"linucb, {warm}", world, LinUCB(0.5, standardize=False, warm=warm), None
    yield "thompson without the proxy", world.without_proxy(), "thompson", None
    yield "auto", world, "auto", None


def _published(data: Path | None) -> pl.DataFrame:
    schema = {"world": str, "gradient_steps": int, "policy": str, "published": float}
    if data is None or not (data / "published_regret.csv").exists():
        return pl.DataFrame(schema=schema)
    try:
        wide = pl.read_csv(data / "published_regret.csv", glob=False).rename(_PUBLISHED_AS)
        wide = wide.with_columns(world=pl.concat_str("task", "shift", separator=" "))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {data / 'published_regret.csv'}: {error}") from None
    index = ["world", "gradient_steps"]
    return wide.unpivot(
        list(_PUBLISHED_AS.values()), index=index, variable_name="policy", value_name="published"
    )


def _trace(world: ProxyWorld, shift: tuple[float, float], runs: int, seed: int) -> pl.DataFrame:
    """Equation 6 round by round. It depends only on the proxies, whatever is played."""
    contest = Contest(world, BinaryTransport(), Setup.of(world.problem), seed, 0, np.array([ROUNDS]))
    slot, rounds = contest.setup.encoding.slots["w"], np.arange(5, ROUNDS + 1, 5)
    chances = np.empty((runs, len(rounds)))
    for run, own in enumerate(chances):
        record, _, rule, *_ = contest.play(run, ROUNDS)
        assert isinstance(rule, Greedy)
        shares = record.first_observations[:, slot].cumsum()[rounds - 1] / rounds
        own[:] = np.clip([hidden_share(rule.model, share) for share in shares], 0, 1)
    lines = {
        "estimate": (chances.mean(axis=0), chances.std(axis=0) / runs**0.5),
        "target": (shift[1], 0.0),
        "source": (shift[0], 0.0),
    }
    return pl.concat(
        pl.DataFrame({"world": world.name, "policy": name, "round": rounds, "chance": chance, "se": error})
        for name, (chance, error) in lines.items()
    )


def _inferred(world: ProxyWorld, seed: int) -> pl.DataFrame:
    rule = Contest(world, VAETransport(), Setup.of(world.problem), seed, 0, np.array([ROUNDS])).play(0).rule
    assert isinstance(rule, VAERule)
    rng, edges = generator(seed), np.linspace(-4, 4, 33)
    units = world.target(rng, ROUNDS)
    noise = rng.standard_normal((len(units.contexts), 1, rule.model.shape.latent))
    drawn: dict[str, Any] = {
        "true": units.hidden[:, 0],
        "inferred": [
            rule.model.decoded(*pair).hidden[0, 0] for pair in zip(units.contexts, noise, strict=True)
        ],
    }
    shares = {
        name: np.histogram(np.clip(values, -4, 4), edges)[0] / len(values) for name, values in drawn.items()
    }
    return pl.DataFrame({"world": world.name, "value": (edges[1:] + edges[:-1]) / 2, **shares})
