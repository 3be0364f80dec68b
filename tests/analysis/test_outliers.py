import numpy as np

import dobandit as db


def test_a_wild_result_is_named_until_it_is_corrected():
    problem = db.Problem("recipe -> output", "output", levels={"output": float})
    agent, rng = db.Agent(problem, policy="thompson", seed=0), np.random.default_rng(0)
    agent.update_many(
        (own, {"output": 860 if own.id == 4 else rng.normal(80, 5)}) for own in agent.choose_many(30)
    )
    assert "decision 4 has output = 860" in str(agent.recommend())
    assert agent.reading().status()["warnings"][0].startswith("Decision 4 has output = 860")
    agent.correct(9, {"output": 7_900})
    assert "Decision 9 has output = 7900" in agent.recommend_many([{}])["note"][0]
    agent.correct(9, {"output": 790})
    assert "decision 4 has output = 860 and decision 9 has output = 790" in str(agent.recommend())
    agent.correct_many([(4, {"output": 86}), (9, {"output": 79})])
    assert "slip" not in str(agent.recommend())
