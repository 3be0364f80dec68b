import numpy as np
import pytest

import dobandit as db

ROWS = 445
RNG = np.random.default_rng(0)
COIN = RNG.integers(2, size=ROWS)
AGE = RNG.integers(17, 56, ROWS)
SCHOOLING = np.r_[3:17, 3 + RNG.binomial(13, 0.55, ROWS - 14)]
CENTS = RNG.uniform(5, 15, ROWS).round(2)


def beside_a_lever(name, column, **keywords):
    log = db.Log({name: column, "X": COIN, "Y": COIN})
    return db.Problem(f"{name} -> {{X Y}}; X -> Y", "Y").with_levels_from(log, **keywords)


@pytest.mark.parametrize("keywords", [{}, {"manipulable": ["X"]}])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("age", AGE),
        ("W", AGE.astype(float)),
        ("education", SCHOOLING),
        ("W", RNG.poisson(2, ROWS)),
        ("visits", RNG.integers(30, size=ROWS)),
        ("W", RNG.integers(10_000, 99_999, ROWS)),
        ("W", 1000 * RNG.integers(20, 60, ROWS)),
        ("store_size", RNG.integers(1, 40, ROWS)),
        ("W", np.r_[0:101, RNG.normal(80, 40, ROWS - 101).clip(0, 100).round()]),
    ],
)
def test_whole_amounts_are_numbers(name, column, keywords):
    with pytest.warns(UserWarning, match=f'"{name}" as numbers .*state levels') as caught:
        problem = beside_a_lever(name, column, **keywords)
    assert (problem.levels[name], problem.manipulable, len(caught)) == (float, ("X",), 1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("storeID", RNG.integers(101, 140, ROWS)),
        ("item_no", RNG.geometric(0.1, ROWS)),
        ("W", RNG.integers(1, 31, ROWS)),
        ("W", RNG.choice(RNG.integers(10_000, 99_999, 30), ROWS)),
    ],
)
def test_many_codes_are_labels_with_a_warning(name, column):
    with pytest.warns(UserWarning, match=f'"{name}" as {len(set(column))} labels'):
        assert beside_a_lever(name, column).levels[name] == tuple(sorted(set(column)))


@pytest.mark.parametrize(
    "column",
    [COIN.astype(float), RNG.integers(1, 6, ROWS), RNG.integers(8, size=ROWS), [f"{age:03}" for age in AGE]],
)
def test_a_few_codes_and_padded_codes_are_plainly_labels(column):
    assert beside_a_lever("W", column).levels["W"] == tuple(sorted(set(column)))


def test_stated_levels_settle_it():
    assert beside_a_lever("age", AGE, levels={"age": float}).levels["age"] is float
    assert beside_a_lever("age", AGE, levels={"age": range(99)}).levels["age"] == tuple(range(99))


LEVERS = [
    ({"manipulable": ["X"]}, {}),
    ({"non_manipulable": ["W"]}, {}),
    ({"costs": {"X": 1}}, {}),
    ({"context": ["W"]}, {}),
    ({}, {"do": ["X"]}),
    ({}, {"do_column": "how"}),
]


@pytest.mark.parametrize(("stated", "described"), LEVERS)
@pytest.mark.parametrize("column", [AGE, RNG.choice([0.25, 0.5, 1, 2.5], ROWS)])
def test_a_lever_keeps_its_levels(column, stated, described):
    log = db.Log({"W": COIN, "X": column, "Y": COIN, "how": ["X"] * ROWS}, **described)
    before, after = db.Problem("{W X} -> Y", "Y", **stated), db.Problem("{W X} -> Y", "Y")
    for problem in (before.with_levels_from(log), after.with_levels_from(log, **stated)):
        assert problem.settable["X"] == tuple(sorted(set(column)))


@pytest.mark.parametrize(("stated", "described"), LEVERS)
@pytest.mark.parametrize("rows", [40, ROWS])
def test_a_lever_with_many_fractions_gets_their_range(stated, described, rows):
    log = db.Log({"W": COIN[:rows], "X": CENTS[:rows], "Y": COIN[:rows], "how": ["X"] * rows}, **described)
    with pytest.warns(UserWarning, match='"X" as a range'):
        problem = db.Problem("{W X} -> Y", "Y", **stated).with_levels_from(log)
    assert problem.settable["X"] == db.Range(min(CENTS[:rows]), max(CENTS[:rows]))


def test_the_last_thing_left_to_set_is_the_lever():
    log = db.Log({"age": AGE, "W": CENTS, "V": AGE, "X": AGE, "Y": COIN})
    with pytest.warns(UserWarning, match='"age" as numbers'):
        assert db.Problem("{age W X} -> Y", "Y").with_levels_from(log).manipulable == ("X",)
    with pytest.warns(UserWarning, match='"W" as a range'):
        assert db.Problem("{age W} -> Y", "Y").with_levels_from(log).manipulable == ("W",)
    with pytest.warns(UserWarning, match="cannot be set.*manipulable"):
        assert db.Problem("{V X} -> Y", "Y").with_levels_from(log).manipulable == ()


def levels(**rows):
    cells = [cell for cell, count in rows.items() for _ in range(count)]
    log = db.Log({"X": cells, "Y": [1] * len(cells)})
    problem = db.Problem("X -> Y", "Y").with_levels_from(log)
    assert len(log.read(problem)) == len(cells)
    return problem.levels["X"]


@pytest.mark.parametrize("slip", ["coupon.", "'coupon", "Coupon?", "coupn", "cuopon", "couponn", "coupom"])
def test_a_slip_is_named(slip):
    with pytest.raises(db.DataError, match='in 1 row, beside 500 of "coupon"') as caught:
        levels(coupon=500, none=500, **{slip: 1})
    assert f'"{slip}"' in str(caught.value)


def test_a_word_among_codes_is_a_slip():
    with pytest.raises(db.DataError, match='"O" in 1 row, beside 200 of numbers'):
        levels(**{"0": 100, "1": 100, "O": 1})


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("store 1", "store 17"),
        ("A", "A+"),
        ("plan A", "plan B"),
        ("type II", "type III"),
        ("male", "female"),
        ("4", "5+"),
        ("1_12", "11_2"),
        ("5 mg", ".5 mg"),
    ],
)
def test_a_rare_level_is_no_slip(common, rare):
    assert set(levels(**{common: 500, rare: 1})) == {common, rare}


def test_spellings_of_a_label_are_one_level_in_the_commonest():
    assert levels(COUPON=1, coupon=500, none=3, **{"su\u0308d": 2, "süd": 9}) == ("coupon", "none", "süd")
    with pytest.raises(db.DataError, match="State its levels"):
        levels(AA=5, Aa=9, aa=4)


def test_real_smokers_have_the_kinds_that_their_study_gives(data):
    labels, numbers = "sex race education exercise active qsmk", "age smokeintensity smokeyrs wt71"
    problem = db.Problem(f"{{{labels} {numbers}}} -> wt82_71", "wt82_71")
    with pytest.warns(UserWarning, match="as numbers"):
        found = problem.with_levels_from(db.Log(data / "tables/nhefs.csv"))
    assert set(found.codes) == set(labels.split())
