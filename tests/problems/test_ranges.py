import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dobandit as db
from dobandit.data.space import action_of


def sets(problem):
    return set(problem.intervention_sets())


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"low": 2, "high": 1}, "low below high"),
        ({"low": 1, "high": 1}, "low below high"),
        ({"low": 0, "high": math.inf}, "finite"),
        ({"low": "0", "high": 1}, "finite number"),
        ({"low": False, "high": 1}, "must be a number"),
        ({"low": 0, "high": 1, "step": 0}, "step"),
        ({"low": 0, "high": 1, "step": 2}, "step"),
        ({"low": 0, "high": 1, "log": True}, "above 0"),
        ({"low": 1, "high": 2, "log": "yes"}, "true or false"),
        ({"low": 0}, "takes low and high"),
        ({"low": 0, "high": 1, "steps": 3}, "steps"),
    ],
)
def test_a_bad_range_names_its_variable_and_the_cause(stated, cause):
    with pytest.raises(db.ProblemError, match=f'"x".*{cause}'):
        db.Problem("x -> y", "y", levels={"x": stated})


def test_a_file_states_what_python_does(tmp_path):
    text = 'diagram = "x -> z -> y"\nreward = "y"\nlevels.x = { low = 1, high = 9, log = true }\n'
    (path := tmp_path / "p.toml").write_text(text + "settable.z = { low = 0, high = 1, step = 0.1 }")
    problem = db.Problem.read(path)
    assert problem.settable == {"x": db.Range(1, 9, log=True), "z": db.Range(0, 1, step=0.1)}
    assert problem.levels["z"] is float


def test_only_a_whole_range_prunes_the_sets_before_it():
    whole = db.Problem("x -> z -> y", "y", levels=dict.fromkeys("xz", db.Range(0, 1)))
    assert sets(whole) == {frozenset("z")}
    for part in (db.Range(0, 0.5), [0.1, 0.9]):
        assert sets(whole.replace(settable={"z": part})) == {frozenset("z"), frozenset("x")}


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"levels": {"x": db.Range(0, 1)}, "settable": {"x": db.Range(0, 2)}}, "beyond the range"),
        ({"levels": {"x": db.Range(0, 1)}, "settable": {"x": [0.5, 3]}}, "beyond the range"),
        ({"levels": {"x": float}, "settable": {"x": ["low"]}}, "finite number"),
        ({"levels": {"x": [1, 2]}, "settable": {"x": db.Range(1, 2)}}, "has levels"),
        ({"levels": {"x": float}, "manipulable": ["x"]}, "levels or a range"),
    ],
)
def test_what_can_be_set_must_fit_the_variable(keywords, cause):
    with pytest.raises(db.ProblemError, match=cause):
        db.Problem("x -> y", "y", **keywords)


@given(
    st.floats(1e-6, 1e6), st.floats(1.01, 1e4), st.none() | st.floats(1, 1e3), st.booleans(), st.floats(0, 1)
)
def test_every_position_gives_a_setting_that_can_be_set(low, ratio, steps, log, position):
    own = db.Range(low, low * ratio, steps and low * (ratio - 1) / steps, log)
    setup = db.Setup.of(db.Problem("x -> y", "y", levels={"x": own}))
    (value,) = action_of(setup.problem, exact := setup.space.values(np.array([position]))).values()
    assert type(value) is float
    assert own.low <= value <= own.high
    assert abs(value - exact[0]) <= 1e-3 * (own.high - own.low)
    if own.step:
        assert (value - own.low) / own.step == pytest.approx(round((value - own.low) / own.step), abs=1e-6)


@pytest.mark.parametrize(
    ("own", "asked", "accepted", "refused"),
    [
        (db.Range(60, 140), 72.4831, [72.5, 72, 70, 75], [725, 80, 100, 7.25]),
        (db.Range(1, 4), 2.48, [2.5, 2], [3, 2.2]),
        (db.Range(1e-3, 10, log=True), 0.0123, [0.012, 0.01], [0, 0.1, 0.00123]),
    ],
)
def test_a_rounded_setting_is_told_from_another(own, asked, accepted, refused):
    assert [value for value in (*accepted, *refused) if own.stands_for(value, asked)] == accepted


def test_a_limit_on_one_lever_leaves_the_others_set():
    problem = db.Problem(
        "{a b c} -> y", "y", levels=dict.fromkeys("ab", db.Range(0, 9)), settable={"a": db.Range(0, 5)}
    )
    assert sets(problem) == {frozenset("abc"), frozenset("bc")}
    assert problem.explanation(["a"]).instead == ("a", "b", "c")
    assert sets(problem.replace(max_set_size=1)) == {frozenset(name) for name in "abc"}
    assert frozenset("ab") in sets(problem.replace(costs={"c": 1}))


def test_a_part_of_a_range_keeps_its_steps_and_scale():
    problem = db.Problem(
        "x -> y", "y", levels={"x": db.Range(1, 10, step=1, log=True)}, settable={"x": db.Range(2.5, 5.5)}
    )
    assert problem.settable["x"] == db.Range(3, 5.5, step=1, log=True)


def test_a_log_beyond_the_range_names_the_row():
    problem = db.Problem("x -> y", "y", levels={"x": db.Range(60, 140)})
    with pytest.raises(db.DataError, match=r'row \d.*1400 is far outside the range of "x"'):
        db.Agent(problem, db.Log({"x": [70, 1400, 140.3], "y": [0, 1, 0]}))


def test_too_many_sets_are_refused():
    names = [f"x{index}" for index in range(12)]
    problem = db.Problem(f"{{{' '.join(names)}}} -> y", "y", settable=dict.fromkeys(names, db.Range(0, 1)))
    with pytest.raises(db.TooLarge, match=r"2,000 sets.*max_set_size"):
        db.Agent(problem)


def test_a_log_scale_may_be_asked_for_with_a_numpy_boolean():
    doses = db.Range(1, 1000, log=np.True_)
    assert doses.log is True
    assert str(doses) == "1 to 1000 on a log scale"
