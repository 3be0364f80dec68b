"""One stored study, from its first day to its verdict. It is opened anew for every step."""

import numpy as np
import polars as pl
import pytest

import dobandit as db

RATES = {"plain": 0.2, "loud": 0.1, "quiz": 0.4}
PROBLEM = db.Problem(
    "{advert region} -> sale",
    "sale",
    context=["region"],
    levels={"advert": ["plain", "loud"], "region": ["north", "south"]},
    allow_observe=False,
)


def test_a_study_keeps_every_id_and_row_through_its_whole_life(store, tmp_path):
    rng, made, told, late = np.random.default_rng(0), {}, {}, []

    def sale(advert, region):
        return int(rng.random() < RATES[advert] + 0.1 * (region == "north"))

    def day():
        """A batch, of whose results a third come only on the next day."""
        regions = rng.choice(PROBLEM.levels["region"], 150).tolist()
        with db.Agent.open(store) as agent:
            decisions = agent.choose_many({"region": regions})
        assert [own.id for own in decisions] == list(range(len(made) + 1, len(made) + 151))
        for own, region in zip(decisions, regions, strict=True):
            made[own.id] = own.action["advert"], region, own.propensity
        due, late[:] = late + decisions[::3] + decisions[1::3], decisions[2::3]
        report(due)
        return {own.action["advert"] for own in decisions}

    def report(decisions):
        told.update({own.id: sale(*made[own.id][:2]) for own in decisions})
        with db.Agent.open(store) as agent:
            assert agent.update_many({own.id: {"sale": told[own.id]} for own in decisions}) == len(decisions)

    old = [
        (advert, region, sale(advert, region))
        for advert in ("plain", "loud")
        for region in ("north", "south")
        for _ in range(25)
    ]
    log = db.Log(pl.DataFrame(old, ["advert", "region", "sale"], orient="row"), do=["advert"])
    db.Agent(PROBLEM, [log], floor=0.1, seed=0, store=store).close()
    assert day() | day() == {"plain", "loud"}

    with db.Agent.open(store) as agent:
        wider = agent.problem.replace(levels=PROBLEM.levels | {"advert": ["quiz", "plain", "loud"]})
        assert agent.amend(wider, goal="best").added == [{"advert": "quiz"}]
    assert day() == set(RATES)
    assert "loud" in {own.action["advert"] for own in late}

    with db.Agent.open(store) as agent:
        retired = agent.amend(wider.replace(settable={"advert": ["quiz", "plain"]})).retired
        assert retired == [{"advert": "loud"}]
        told[1] = 1 - told[1]
        agent.correct(1, {"sale": told[1]})
    for _ in range(5):
        assert day() == {"quiz", "plain"}
    report(late)

    with db.Agent.open(store) as agent:
        found = agent.recommend(baseline={"advert": "plain"})
        assert (found.action, found.settled, found.rests_on_diagram) == ({"advert": "quiz"}, True, False)
        assert found.difference_low < 0.2 < found.difference_high
        assert (agent.progress().decisions, agent.progress().pending) == (1_200, 0)
        rows = agent.export(tmp_path / "export.csv")
    expected = [(number, *made[number], told[number]) for number in range(1, 1_201)]
    assert rows["decision", "advert", "region", "propensity", "sale"].rows() == expected

    value = db.evaluate(wider, db.Log(tmp_path / "export.csv"), {"advert": "quiz"}).row(0, named=True)
    assert 0.25 < value["low"] < 0.45 < value["high"]
    assert value["mean"] == pytest.approx(0.45, abs=0.06)
