import random
from itertools import islice

import numpy as np
import pytest
import truth

import dobandit as db
from dobandit.problems.counting import count


def limited_problem(rng, size=5):
    """Keywords for a problem with a random choice of limits."""
    diagram = truth.random_diagram(rng, size)
    names = diagram.nodes[:-1]
    context = rng.sample(names[:2], rng.choice([0, 0, 1, 2]))
    free = [name for name in names if name not in diagram.ancestors(context)]
    manipulable = [name for name in free if rng.random() < 0.85] or free[-1:]
    return diagram, {
        "manipulable": manipulable,
        "context": context,
        "minimize": rng.random() < 0.3,
        "settable": {name: [rng.randrange(2)] for name in manipulable if rng.random() < 0.2},
        "costs": {name: rng.random() / 8 for name in manipulable} if rng.random() < 0.3 else None,
        "max_set_size": rng.choice([None, None, 1, 2]),
        "allow_observe": rng.random() < 0.7,
    }


def test_sets_match_the_definitions_on_thousands_of_diagrams():
    rng = random.Random(1)
    for _ in range(3_000):
        diagram = truth.random_diagram(rng, rng.randint(3, 8), hidden=rng.randrange(2))
        fixed = [name for name in diagram.observed if name != diagram.outcome and rng.random() < 0.2]
        problem = db.Problem(diagram, non_manipulable=fixed)
        directed, bidirected = truth.projection(diagram, [*fixed, *diagram.hidden])
        every = list(truth.subsets(problem.manipulable))
        expected = {
            "all": every,
            "mis": [cut for cut in every if cut <= truth.ancestors(diagram.directed, [problem.reward], cut)],
            "pomis": [cut for cut in every if truth.border(directed, bidirected, problem.reward, cut) == cut],
        }
        for kind, sets in expected.items():
            assert sorted(map(sorted, problem.intervention_sets(kind))) == sorted(map(sorted, sets))


def test_default_arms_hold_the_best_feasible_one_in_every_context():
    rng = random.Random(2)
    pruned = pomis_lost = 0
    for seed in range(600):
        diagram, keywords = limited_problem(rng)
        world = db.World.random(diagram, seed=seed, **keywords)
        problem = world.problem
        values = {}
        for arm in truth.feasible_arms(problem):
            table = truth.marginal(world, [*problem.context, problem.reward], arm)
            mean = table[..., 1] / table.sum(axis=-1)
            values[frozenset(arm.items())] = (-mean if problem.minimize else mean) - problem.cost(arm)
        best = np.max(list(values.values()), axis=0)
        offered = {
            kind: [values[frozenset(arm.items())] for arm in problem.arms(kind)]
            for kind in (None, "mis", "pomis")
        }
        for kind in (None, "mis"):
            assert np.allclose(np.max(offered[kind], axis=0), best), (diagram, keywords)
        pruned += len(offered[None]) < len(offered["mis"])
        pomis_lost += not offered["pomis"] or not np.allclose(np.max(offered["pomis"], axis=0), best)
    assert pruned > 100
    assert pomis_lost > 50


def test_counts_and_explanations_agree_with_the_lists():
    rng = random.Random(3)
    for _ in range(400):
        diagram, keywords = limited_problem(rng, 6)
        problem = db.Problem(diagram, **keywords)
        for kind in ("all", "mis", "pomis", None):
            assert count(problem, kind) == (
                len(set(problem.intervention_sets(kind))),
                len(list(problem.arms(kind))),
                True,
            )
        kept = set(problem.intervention_sets())
        for names in problem.intervention_sets("all"):
            explanation = problem.explanation(names)
            assert (explanation.verdict == "worth trying") == (names in kept)
            assert names in kept or frozenset(explanation.instead) in kept


def test_observing_stays_when_the_context_is_a_collider():
    diagram = "X -> Y; X <-> C; C <-> Y"
    assert {} not in list(db.Problem(diagram, "Y", non_manipulable=["C"]).arms())
    assert {} in list(db.Problem(diagram, "Y", context=["C"]).arms())


def test_sets_are_listed_lazily():
    problem = db.Problem(db.Diagram([(f"X{index}", "Y") for index in range(200)]), "Y")
    for kind in ("all", "mis", "pomis"):
        assert len(list(islice(problem.arms(kind), 5))) == 5
    assert count(problem, "mis") == (2**200, 3**200, True)
    with pytest.raises(db.TooLarge, match="max_set_size"):
        db.Agent(problem, policy="thompson")
    assert len(db.Agent(problem).choose().action) == 200
    assert len(db.Agent(problem.replace(max_set_size=1), policy="thompson").arms) == 401


def test_sachs_keeps_the_arm_that_pomis_would_lose(data):
    settable = {"Mek": ["LOW"], "PIP2": ["LOW"], "Akt": ["LOW"], "PKA": ["HIGH"], "PKC": ["LOW", "HIGH"]}
    world = db.World.read(
        data / "diagrams/bif/sachs.bif",
        reward="Akt",
        success="HIGH",
        manipulable=["Mek", "PIP2", "PKA", "PKC"],
        settable=settable,
    )
    best = max(world.problem.arms(), key=world.mean)
    assert (best, world.mean(best)) == ({"PKC": "LOW"}, pytest.approx(0.183, abs=5e-4))
    assert [world.mean(arm) for arm in world.problem.arms("pomis")] == [pytest.approx(0.0002, abs=5e-5)]
    assert db.simulate(world, rounds=2_000, runs=5).summary()["best_rate"][0] > 0.8
    with pytest.warns(UserWarning, match="may miss the best arm"):
        db.Agent(world.problem, arms="pomis")


def test_andes_is_counted_and_refused_without_listing_its_arms(data, cli):
    path = data / "diagrams/bif/andes.bif"
    diagram = db.Diagram.read(path)
    causes = diagram.ancestors(["RApp11"])
    hidden = [
        name for name in causes if sum(edge[0] == name and edge[1] in causes for edge in diagram.directed) > 1
    ]
    shown = cli(
        "arms",
        path,
        "--reward",
        "RApp11",
        "--success",
        "true",
        "--hidden",
        ",".join(hidden),
        "--limit",
        3,
        "--json",
    )
    assert len(hidden) == 25
    assert max(len(row["set"]) for row in shown["sets"]) == 51
    assert len(shown["sets"]) <= 3
    assert shown["counts"]["pomis"]["arms"] > 10**6
    with pytest.raises(db.TooLarge, match="max_set_size"):
        db.Agent(db.Problem(diagram.hide(hidden), "RApp11", success="true"))
