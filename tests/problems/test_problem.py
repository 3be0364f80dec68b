import pytest

import dobandit as db

DIET = "Gene [latent]; Gene -> {Diet Health}; Diet -> Cholesterol -> Health"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reward": None}, "which variable is the reward"),
        ({"reward": "health"}, 'did you mean "Health"'),
        ({"reward": "Gene"}, "hidden"),
        ({"manipulable": ["Diet"], "non_manipulable": []}, "not both"),
        ({"manipulable": "Diet"}, "list of names"),
        ({"manipulable": ["Health"]}, "is the reward"),
        ({"manipulable": ["Diet"], "levels": {"Diet": float}}, "numeric"),
        ({"levels": {"Diet": ["a", "a"]}}, "all different"),
        ({"levels": {"Diet": "ab"}}, "must be a list"),
        ({"levels": {"Health": ["bad", "good"]}}, "success"),
        ({"levels": {"Health": ["bad", "good"]}, "success": "fine"}, "not a level"),
        ({"levels": {"Health": ["bad", "good"]}, "reward_values": {"good": 1}}, 'no number for "bad"'),
        ({"settable": {"Diet": [2]}, "levels": {"Diet": [0, 1]}}, "2 is not a level"),
        ({"settable": {"Diet": []}}, "one level or more"),
        ({"costs": {"Diet": -1}}, "negative"),
        ({"costs": {"Diet": float("nan")}}, "finite"),
        ({"context": ["Cholesterol"]}, "downstream"),
        ({"max_set_size": 1.5}, "whole number"),
        ({"minimize": "no"}, "true or false"),
        ({"manipulable": [], "allow_observe": False}, "no arm"),
    ],
)
def test_a_bad_problem_is_refused(keywords, message):
    with pytest.raises(db.InputError, match=message):
        db.Problem(DIET, **{"reward": "Health"} | keywords)


@pytest.mark.parametrize("diagram", [f'"{DIET}"', '"diet.dag"'])
def test_toml_gives_the_same_keywords(tmp_path, diagram):
    (tmp_path / "diet.dag").write_text(DIET)
    (tmp_path / "diet.toml").write_text(
        f'diagram = {diagram}\nreward = "Health"\nreward_values = {{ 1 = 0.5, 2 = 3 }}\n'
        '[levels]\nDiet = ["vegan", "poke"]\nHealth = [1, 2]\nCholesterol = "float"'
    )
    problem = db.Problem.read(tmp_path / "diet.toml")
    assert sorted(problem.arms(), key=str) == [{"Diet": "poke"}, {"Diet": "vegan"}, {}]
    assert problem.reward_values == {1: 0.5, 2: 3}
    assert problem.levels["Cholesterol"] is float


def test_a_misspelt_setting_is_refused(tmp_path):
    (tmp_path / "p.toml").write_text('diagram = "X -> Y"\nreward = "Y"\nminimise = true')
    with pytest.raises(db.ProblemError, match=r'p\.toml: .*did you mean "minimize"'):
        db.Problem.read(tmp_path / "p.toml")


def test_replacing_keeps_the_rest():
    problem = db.Problem(
        DIET, "Health", levels={"Health": ["bad", "good"]}, success="good", costs={"Diet": 1}
    )
    changed = problem.replace(non_manipulable=["Cholesterol"])
    assert (changed.manipulable, changed.reward_values, changed.costs) == (
        ("Diet",),
        {"bad": 0, "good": 1},
        {"Diet": 1},
    )


def test_a_setting_below_a_heading_is_pointed_out(tmp_path):
    (tmp_path / "p.toml").write_text(
        'diagram = "X -> Y"\nreward = "Y"\n[levels]\nX = [1, 2]\nmax_set_size = 1'
    )
    with pytest.raises(db.ProblemError, match=r"Move it above"):
        db.Problem.read(tmp_path / "p.toml")
