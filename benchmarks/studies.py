"""Small simulated studies in plain NumPy, each with the true means that its summary should cover."""

import importlib.util
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

import dobandit as db
from benchmarks.measure import DATA, Unavailable

Columns = dict[str, np.ndarray]


class Case(NamedTuple):
    """One summary of a study."""

    table: Any
    truth: np.ndarray
    own_width: float | None = None
    """Of a valid interval for the leading arm from its own rows."""


class Study(NamedTuple):
    cases: list[Case]
    contradicted: bool


@cache
def shared_module(name: str) -> Any:
    if not (path := DATA.parent / f"{name}.py").exists():
        raise Unavailable(f"../shared/{name}.py is absent")
    spec = importlib.util.spec_from_file_location(name, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def wide_worlds() -> Any:
    return shared_module("wide_worlds")


def sigmoid(logit: Any) -> Any:
    return 1 / (1 + np.exp(-logit))


def run(
    agent: db.Agent,
    rounds: int,
    respond: Callable[[Columns, Columns], Columns],
    contexts: Callable[[int], Columns] = lambda count: {},
    batch: int = 10,
) -> None:
    """`respond` gets columns of contexts and actions, in which -1 stands for a lever that is left alone."""
    for _ in range(rounds // batch):
        made = agent.choose_many((drawn := contexts(batch)) or batch)
        actions = {
            name: np.array([own.action.get(name, -1) for own in made]) for name in agent.problem.manipulable
        }
        results = {name: column.tolist() for name, column in respond(drawn, actions).items()}
        agent.update_many(
            (own, {name: results[name][row] for name in results}) for row, own in enumerate(made)
        )


def case(agent: db.Agent, truth: Any, variance: Callable[[int], float] | None = None, **asked: Any) -> Case:
    """`variance` gives that of an arm's mean from its own rows."""
    table = agent.summary(baseline=agent.arms[0], **asked)
    width = None if variance is None else 2 * 1.96 * variance(table["chance_best"].arg_max()) ** 0.5
    return Case(table, np.asarray(truth, dtype=float), width)


def study(agent: db.Agent, *cases: Case) -> Study:
    return Study(list(cases), "contradicted" in cases[0].table.columns)


def baskets(seed: int, rates: list[float], sizes: list[float], rounds: int, policy: str = "auto") -> Study:
    rng, chances, means = np.random.default_rng(seed), np.array(rates), np.array(sizes)
    problem = db.Problem("offer -> revenue", "revenue", levels={"offer": range(len(rates)), "revenue": float})
    agent = db.Agent(problem, policy=policy, seed=seed)

    def respond(_: Columns, actions: Columns) -> Columns:
        offer = actions["offer"]
        bought = rng.random(len(offer)) < chances[offer]
        return {"revenue": bought * means[offer] * rng.lognormal(-0.32, 0.8, len(offer))}

    run(agent, rounds, respond)
    plays = np.bincount(agent.export()["offer"], minlength=len(rates))
    variances = chances * means**2 * (np.exp(0.64) - chances) / np.maximum(plays, 1e-9)
    return study(agent, case(agent, chances * means, variances.__getitem__))


def six_contexts(seed: int) -> Study:
    rng, names = np.random.default_rng(seed), [f"c{index}" for index in range(6)]
    effects, grid = 0.08 * rng.normal(size=(2, 6)), np.array(list(product([0, 1], repeat=6)))
    means = (np.array([[0.4], [0.42]]) + effects @ (grid - 0.5).T).clip(0.02, 0.98)  # [arm, cell]
    agent = db.Agent(db.Problem(f"{{x {' '.join(names)}}} -> y", "y", context=names), seed=seed)

    def cell(contexts: Any) -> np.ndarray:
        return sum(np.asarray(contexts[name]) << 5 - index for index, name in enumerate(names))

    run(
        agent,
        3_000,
        lambda contexts, actions: {"y": 1 * (rng.random(10) < means[actions["x"], cell(contexts)])},
        lambda count: {name: rng.integers(2, size=count) for name in names},
    )
    rows = agent.export()

    def variance(arm: int) -> float:
        plays = np.bincount(cell(rows.filter(x=arm)), minlength=64)
        return float((means[arm] * (1 - means[arm]) / np.maximum(plays, 1)).sum() / 64**2)

    return study(agent, case(agent, means.mean(axis=1), variance))


def regions(seed: int) -> Study:
    """Keen customers both get the advert and buy. Each region prefers another discount, by 0.1."""
    rng = np.random.default_rng(seed)
    problem = db.Problem(
        "advert -> visit -> sale; {discount region} -> sale; advert <-> sale",
        "sale",
        manipulable=["advert", "discount"],
        context=["region"],
    )
    agent = db.Agent(problem, seed=seed)

    def respond(contexts: Columns, actions: Columns) -> Columns:
        keen = rng.random(10) < 0.5
        advert = np.where(actions["advert"] < 0, rng.random(10) < 0.3 + 0.4 * keen, actions["advert"])
        visit = rng.random(10) < 0.3 + 0.4 * advert
        chance = 0.1 + 0.3 * visit + 0.2 * keen + 0.1 * (actions["discount"] == contexts["region"])
        return {"advert": advert, "visit": 1 * visit, "sale": 1 * (rng.random(10) < chance)}

    run(agent, 1_500, respond, lambda count: {"region": rng.integers(2, size=count)})
    rows, cases = agent.export(), []
    for region in (0, 1):
        truth = [
            0.29 + 0.12 * arm.get("advert", 0.5) + 0.1 * (arm["discount"] == region) for arm in agent.arms
        ]

        def variance(arm: int, region: int = region, truth: list[float] = truth) -> float:
            own = rows.filter(region=region, set=";".join(agent.arms[arm]), **agent.arms[arm])
            return truth[arm] * (1 - truth[arm]) / max(own.height, 1e-9)

        cases.append(case(agent, truth, variance, context={"region": region}))
    return study(agent, *cases)


def customers(seed: int, rounds: int = 10_000) -> Study:
    world, rng = wide_worlds().Campaign(seed), np.random.default_rng(seed)
    agent = db.Agent(db.Problem(**world.problem), seed=seed)
    wide_worlds().play(world, agent, rounds, 100, rng)
    arms = {name: np.array([arm[name] for arm in agent.arms]) for name in world.problem["manipulable"]}
    drawn = ({name: own.item() for name, own in world.contexts(rng, 1).items()} for _ in range(5))
    return study(agent, *(case(agent, world.mean(context, arms), context=context) for context in drawn))


def confounded_log(seed: int, count: int, curved: bool) -> Study:
    """The confounders are the context in every other study."""
    rng, names = np.random.default_rng(seed), [f"z{index}" for index in range(count)]
    z = rng.normal(size=(count, 5_000))
    push, effect = (z.sum(axis=0) / count**0.5,) * 2
    if curved:  # Each part has a mean of 0.
        push = 0.7 * push + 0.4 * (z[0] ** 2 - 1) + 0.5 * np.sin(2 * z[-1])
        effect = (
            effect + 0.5 * (z[0] ** 2 - 1) + np.sin(2 * z[-1]) + (np.abs(z[count // 2]) - (2 / np.pi) ** 0.5)
        )
        effect += 0.5 * z[0] * z[-1] * (count > 1)
    x = rng.random(5_000) < sigmoid(1.5 * push)
    y = (1 if curved else 2) * effect - 0.15 * x + rng.normal(size=5_000)
    problem = db.Problem(
        f"{{{' '.join(names)}}} -> {{x y}}; x -> y",
        "y",
        levels=dict.fromkeys([*names, "y"], float),
        context=names if seed % 2 else [],
    )
    agent = db.Agent(problem, db.Log(dict(zip(names, z, strict=True)) | {"x": x, "y": y}), seed=seed)
    treated = sigmoid(1.5 * push).mean()
    return study(agent, case(agent, [-0.15 * arm.get("x", treated) for arm in agent.arms]))


def in_world(seed: int, world: db.World, rounds: int, policy: str = "auto", arms: str | None = None) -> Study:
    rng = np.random.default_rng(seed)
    agent = db.Agent(world.problem, world.logs(rng), policy=policy, arms=arms, seed=seed)
    for _ in range(rounds):
        decision = agent.choose(context := world.sample_context(rng))
        agent.update(decision, world.sample(rng, decision.action, context))
    truth = np.array([world.mean(arm) for arm in agent.arms])
    plays = agent.summary()["plays"]
    return study(agent, case(agent, truth, lambda arm: truth[arm] * (1 - truth[arm]) / max(plays[arm], 1e-9)))


def papers(seed: int, policy: str = "auto") -> Study:
    names = "front-door", "instrument", "four-variable", "six-variable"
    return in_world(seed, db.World.named(names[seed % 4]), 1_000, policy)


def random_models(seed: int) -> Study:
    from benchmarks import model_families as families

    problems = list(cache(families.problems)().values())
    draw = families.like_the_prior if seed // 8 % 2 else families.unlike_the_prior
    return in_world(seed, draw(problems[seed % 8], seed), 1_000)


def many_levels(seed: int) -> Study:
    rng = np.random.default_rng(seed)
    means, agent = (
        rng.beta(2, 5, 100),
        db.Agent(db.Problem("x -> y", "y", levels={"x": range(100)}), seed=seed),
    )
    run(agent, 3_000, lambda _, actions: {"y": 1 * (rng.random(10) < means[actions["x"]])})
    return study(agent, case(agent, means))


def many_parents(seed: int) -> Study:
    """A lever and nine other coins move the reward."""
    rng, names = np.random.default_rng(seed), [f"p{index}" for index in range(9)]
    effects, grid = 0.7 * rng.normal(size=10), np.array(list(product([-0.5, 0.5], repeat=9)))
    agent = db.Agent(db.Problem(f"{{x {' '.join(names)}}} -> y", "y", manipulable=["x"]), seed=seed)

    def respond(_: Columns, actions: Columns) -> Columns:
        coins = rng.integers(2, size=(9, 10))
        chances = sigmoid(effects[9] * actions["x"] + effects[:9] @ (coins - 0.5))
        return dict(zip(names, coins, strict=True)) | {"y": 1 * (rng.random(10) < chances)}

    run(agent, 2_000, respond)
    return study(agent, case(agent, [sigmoid(effects[9] * x + grid @ effects[:9]).mean() for x in (0, 1)]))


def many_coins(seed: int) -> Study:
    """A log of 30 coins in one district, all of which move the reward a little."""
    rng, names = np.random.default_rng(seed), [f"c{index}" for index in range(30)]
    diagram = f"{{x {' '.join(names)}}} -> y; {' <-> '.join(names)}"
    coins, x = rng.integers(2, size=(30, 3_000)), rng.integers(2, size=3_000)
    y = 1 * (rng.random(3_000) < 0.1 + 0.1 * x + coins.mean(axis=0) * 0.6)
    log = db.Log(dict(zip(names, coins, strict=True)) | {"x": x, "y": y})
    agent = db.Agent(db.Problem(diagram, "y", manipulable=["x"]), log, seed=seed)
    return study(agent, case(agent, [0.4, 0.5]))


def clinic(seed: int, logged: int, rounds: int) -> Study:
    world, rng = wide_worlds().Clinic(seed), np.random.default_rng(seed)
    logs = [db.Log(world.log(rng, logged))] if logged else []
    agent = db.Agent(db.Problem(**world.problem), logs, seed=seed)
    wide_worlds().play(world, agent, rounds, 10, rng)
    contexts, truth = world.contexts(rng, 200_000), []
    for arm in agent.arms:
        actions = {name: np.full(200_000, arm.get(name, -1)) for name in world.problem["manipulable"]}
        truth.append(world.mean(contexts, world.step(rng, contexts, actions)).mean())
    return study(agent, case(agent, truth))


PAYOFFS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as in the log": lambda need: need,
    "negated": lambda need: -need,
    "raised": lambda need: need + 0.3,
    "halved": lambda need: need / 2,
    "bent": lambda need: need - 0.3 * need**2,
}
"""What an offer gains now. In the log it gained the need."""


def proxy(seed: int, payoff: str, rounds: int = 300) -> Study:
    """The mean need has fallen from 1 to between 0 and 1 since the log, and only a score that reflects it is seen."""
    rng, gain = np.random.default_rng(seed), PAYOFFS[payoff]
    need, offer, level = rng.normal(1, 1, 1_000), rng.integers(2, size=1_000), rng.random()
    log = {"need": need, "score": rng.normal(need, 0.3), "offer": offer, "gain": rng.normal(need * offer)}
    problem = db.Problem.with_proxy("offer", "gain", ["need"], ["score"], levels={"gain": float})
    agent = db.Agent(problem, db.Log(log), seed=seed)
    for needs in rng.normal(level, 1, (rounds // 10, 10)):
        made = zip(agent.choose_many({"score": rng.normal(needs, 0.3)}), needs, strict=True)
        agent.update_many((own, {"gain": rng.normal(gain(z) * own.action["offer"])}) for own, z in made)
    return study(agent, case(agent, [0, gain(rng.normal(level, 1, 1_000_000)).mean()]))
