import json
import random
from itertools import islice, product

import numpy as np
import pytest
import truth
from matplotlib.mathtext import MathTextParser

import dobandit as db
from dobandit.identification.samples import Sample

FOUR = db.Diagram.parse("A -> C -> Y; B -> C; A -> Y; A <-> B <-> Y")
PROXY = db.Diagram.parse("Z -> {W X Y}; X -> Y")


def exact_sample(world, source, rng):
    """Every possible row, weighted by its chance. Shifted mechanisms are redrawn, and arms chosen at random."""
    model = dict(world.model)
    for name in source.shifted:
        table = model[name].table
        model[name] = model[name]._replace(table=rng.dirichlet(np.ones(table.shape[-1]), table.shape[:-1]))
    for name in source.do:
        shape = [len(model[cause].levels) for cause in source.chosen_on]
        model[name] = model[name]._replace(
            parents=source.chosen_on, table=rng.dirichlet(np.ones(len(model[name].levels)), shape)
        )
    names = list(
        {
            *(world.problem.variables if source.recorded is None else source.recorded),
            *source.do,
            *source.chosen_on,
        }
    )
    table = truth.marginal(type("Changed", (), {"model": model}), names)
    return Sample(
        dict(zip(names, np.indices(table.shape).reshape(len(names), -1), strict=True)), table.ravel()
    )


def exact_effect(world, formula):
    tables = []
    for values in product(*(world.model[name].levels for name in formula.do)):
        table = truth.marginal(
            world, [*formula.given, *formula.outcome], dict(zip(formula.do, values, strict=True))
        )
        tables.append(table / table.sum(tuple(range(len(formula.given), table.ndim)), keepdims=True))
    return np.ravel(tables)


def random_question(rng, plain):
    size = rng.randint(3, 6)
    diagram = truth.random_diagram(rng, size, hidden=rng.randrange(2))
    diagram = db.Diagram(
        diagram.directed, diagram.bidirected[:5], diagram.nodes, diagram.hidden, outcome=diagram.outcome
    )

    def some(names, chance):
        return [name for name in names if rng.random() < chance]

    seen = list(diagram.observed)
    outcome = [seen.pop(), *some(seen[1:], 0.1)]
    do = some([name for name in seen if name not in outcome], 0.4)
    given = [] if plain else some([name for name in seen if name not in outcome + do], 0.3)
    sources = []
    for _ in range(rng.randint(1, 3)):
        set_ = some(seen, rng.choice([0, 0.3]))
        early = [name for name in seen if not diagram.ancestors([name]) & set(set_)]
        recorded = None if plain or rng.random() < 0.6 else [outcome[0], *some(diagram.nodes, 0.8)]
        chosen_on = some(early, 0.4) if set_ and not plain else []
        sources.append(db.Source(set_, some(diagram.nodes, rng.choice([0, 0.2])), recorded, chosen_on))
    return diagram, outcome, do, given, sources


@pytest.mark.parametrize("plain", [True, False], ids=["unconditional", "conditional and partly recorded"])
def test_every_formula_equals_the_exact_effect(plain):
    rng, checked = random.Random(plain), 0
    for seed in range(800):
        diagram, *question = random_question(rng, plain)
        try:
            formulas = [db.identify(diagram, *question), *islice(db.estimators(diagram, *question), 4)]
        except db.NotIdentifiable:
            continue
        sizes = {name: rng.choice([2, 2, 3]) for name in diagram.nodes}
        world = db.World.random(
            diagram, seed=seed, levels={name: range(size) for name, size in sizes.items()}
        )
        samples = [exact_sample(world, source, np.random.default_rng(seed)) for source in question[-1]]
        expected = exact_effect(world, formulas[0])
        for formula in formulas:
            assert np.abs(formula.evaluate(samples, sizes).ravel() - expected).max() < 1e-9, (
                diagram,
                question,
                formula,
            )
        checked += 1
    assert checked > 400


def test_an_effect_fails_exactly_when_there_is_a_hedge():
    rng, failures = random.Random(5), 0
    for _ in range(1_000):
        diagram = truth.random_diagram(rng, 5)
        do = {name for name in diagram.nodes[:-1] if rng.random() < 0.3}
        arcs = [*diagram.bidirected, *(arc[::-1] for arc in diagram.bidirected)]

        def inside(edges, names):
            return [edge for edge in edges if set(edge) <= names]

        causes = truth.ancestors(diagram.directed, ["V4"], do) - do
        districts = {frozenset(truth.reach([name], inside(arcs, causes))) for name in causes}
        hedge = any(
            district
            < larger
            == truth.reach(district, inside(arcs, larger))
            == truth.ancestors(inside(diagram.directed, larger), district)
            for district in districts
            for larger in truth.subsets(diagram.nodes)
        )
        if hedge:
            failures += 1
            with pytest.raises(db.NotIdentifiable, match=r"not identifiable.*\n.*hedge"):
                db.identify(diagram, ["V4"], do)
        else:
            db.identify(diagram, ["V4"], do)
    assert 100 < failures < 900


def test_the_published_cases_get_their_stated_answers(data):
    for case in json.loads((data / "identification_cases.json").read_text())["cases"]:
        diagram = db.Diagram(case["directed"], case["bidirected"])
        sources = [db.Source(do) for do in case["experiments"]]
        if "selection_targets" in case:
            sources += [db.Source(do, case["selection_targets"]) for do in truth.subsets(diagram.nodes)]
        try:
            found = bool(db.identify(diagram, case["outcome"], case["treatment"], sources=sources))
        except db.NotIdentifiable:
            found = False
        assert found == case["identifiable"], case["name"]


@pytest.mark.parametrize(
    ("diagram", "text"),
    [
        ("X -> {A B} -> Y", "P(Y | X)"),
        ("Z -> X -> Y; Z -> Y", "sum_{Z} P(Y | Z, X) P(Z)"),
        ("X -> Z -> Y; X <-> Y", "sum_{Z} P(Z | X) sum_{X'} P(Y | X', Z) P(X')"),
        ("X <-> Y", "P(Y)"),
        (
            "W -> Z -> X -> Y; X <-> W <-> Y",
            "mean_{Z} (sum_{W} P(Y | W, Z, X) P(X | W, Z) P(W)) / (sum_{W} P(X | W, Z) P(W))",
        ),
    ],
)
def test_textbook_formulas_come_out_as_in_the_textbook(diagram, text):
    assert str(db.identify(diagram, ["Y"], ["X"])) == text


def test_the_slides_four_formulas_are_among_the_estimators():
    """On unrelated tables for the three sources, only the same formula gives the same numbers."""
    rng = np.random.default_rng(0)
    columns = dict(zip("ABCY", np.indices([2] * 4).reshape(4, -1), strict=True))
    seen, b, c = (rng.dirichlet(np.ones(16)).reshape([2] * 4) for _ in range(3))
    b /= b.sum((2, 3), keepdims=True)  # Within an experiment, what is set is independent of A ...
    b *= np.array([0.3, 0.7])[:, None, None, None] / 2
    c = np.einsum("ab,abcy->abcy", rng.dirichlet(np.ones(4)).reshape(2, 2) / 2, c / c.sum(3, keepdims=True))
    # ... and Y ignores a B that is set.
    b = np.einsum("abc,acy->abcy", b.sum(3), rng.dirichlet([1, 1], (2, 2)))

    def given(table, *axes):
        return table / table.sum(axes, keepdims=True)

    slides = [
        ([], np.einsum("abc,abcy->y", given(b.sum(3), 2), given(c, 0, 1, 3))),
        (["B"], np.einsum("abc,adcy,ad->by", given(seen.sum(3), 2), given(seen, 3), seen.sum((2, 3)))),
        (["C"], np.einsum("abcy,ab->cy", given(seen, 3), seen.sum((2, 3)))),
        (["C"], np.einsum("acy,a->cy", given(b.sum(1), 2), b.sum((1, 2, 3)))),
    ]
    sources, samples = (
        [db.Source(), db.Source(["B"]), db.Source(["C"])],
        [Sample(columns, t.ravel()) for t in (seen, b, c)],
    )
    for do, expected in slides:
        values = [
            f.evaluate(samples, dict.fromkeys("ABCY", 2))
            for f in db.estimators(FOUR, ["Y"], do, sources=sources)
        ]
        assert 1 <= sum(np.allclose(value, expected, atol=1e-12) for value in values) < len(values)


def test_the_transfer_papers_propositions_follow():
    old = db.Source(shifted=["Z"])
    assert str(db.identify(PROXY, ["Y"], ["X"], ["Z"], [old])) == "P[shifted Z](Y | Z, X)"
    with pytest.raises(db.NotIdentifiable, match=r"(?s)No formula was found.*may shift \{Z\}"):
        db.identify(PROXY, ["Y"], ["X"], ["W"], [old, db.Source(recorded=["W"])])
    formula = db.identify(PROXY, ["Y"], ["X"], ["W"], [old, db.Source(recorded=["Z", "W"])])
    assert str(formula) == "sum_{Z} P[shifted Z](Y | Z, X) P(Z | W)"


def test_latex_keeps_names_as_text():
    formula = db.identify(
        db.Diagram([("a_b", "$x"), ("$x", "50% \\y"), ("a_b", "50% \\y")]), ["50% \\y"], ["$x"]
    )
    assert r"\mathit{a\_b}" in formula.to_latex()
    assert MathTextParser("path").parse(f"${formula.to_latex()}$").width > 0


def test_a_level_that_was_never_logged_gives_nan():
    formula = db.identify("X -> Y", ["Y"], ["X"])
    table = formula.evaluate(
        [Sample({"X": np.array([0, 0]), "Y": np.array([0, 1])}, np.array([1.0, 3.0]))], {"X": 2, "Y": 2}
    )
    np.testing.assert_array_equal(table, [[0.25, 0.75], [np.nan, np.nan]])


def test_a_source_takes_its_names_from_an_array():
    assert db.Source(recorded=np.array(["Y", "X"])) == db.Source(recorded=["X", "Y"])
