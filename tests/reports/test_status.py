"""The status page, as Chromium lays it out."""

import html
import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from http_client import call, connect, serving

import dobandit as db
from dobandit.analysis.question import Asked
from dobandit.reports.status import status_page
from dobandit.reports.verdicts import winners

LONG = "Spring is here, and so is our best offer of the whole year so far, in variant "
EVIL = "<script>alert(1)</script>"
PROBLEM = db.Problem(
    "{subject discount region} -> {sale left}",
    "sale",
    manipulable=["subject", "discount"],
    context=["region"],
    levels={
        "subject": [EVIL, LONG + "A", LONG + "B"],
        "discount": [0, 10],
        "region": ["north", "south"],
        "left": ["no", "yes"],
    },
)
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
)


def sale(region, action):
    return (
        0.2
        + 0.3 * action["subject"].endswith("B")
        + 0.02 * action["discount"] * (1 if region == "south" else -1)
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """300 decisions that never got a result, and then 2,100 that did, over eight days."""
    path, rng = tmp_path_factory.mktemp("status") / "spring.db", np.random.default_rng(0)
    with db.Agent(PROBLEM, store=path, policy="random", seed=0) as agent:
        regions = ["north", "south", "south"] * 800
        made = list(zip(agent.choose_many({"region": regions}), regions, strict=True))
        agent.update_many(
            (
                own,
                {
                    "sale": rng.random() < sale(region, own.action),
                    "left": "yes" if own.action["discount"] else "no",
                },
            )
            for own, region in made[300:]
        )
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE dobandit_events SET time = time - (7 - (decision - 1) / 300) * 86400")
    return path


@pytest.fixture(scope="module")
def page(study):
    with db.Agent.open(study) as agent:
        return status_page(agent.reading(), Asked(), is_served=True)


@pytest.fixture
def browser(tmp_path):
    """Gives what a script returns about a page, which it has as `page`, on the screen of a phone."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs Chromium on PATH")

    def look(text, script, *flags):
        (tmp_path / "phone.html").write_text(
            f'<meta charset="utf-8"><iframe width="390" height="660" srcdoc="{html.escape(text)}"></iframe>'
            "<script>onload = () => { const page = document.querySelector('iframe').contentDocument;"
            f"document.body.textContent = JSON.stringify((() => {{ {script} }})()); }}</script>",
            encoding="utf-8",
        )
        own = [
            *FLAGS.split(),
            *flags,
            "dump-dom",
            f"user-data-dir={tmp_path}",
            *["no-sandbox"] * (os.geteuid() == 0),
        ]
        command = [chromium, *(f"--{flag}" for flag in own), (tmp_path / "phone.html").as_uri()]
        shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
        return json.loads(html.unescape(re.search("<body>(.*)</body>", shown)[1]))

    return look


def words(page, start="", stop=None):
    text = " ".join(html.unescape(re.sub(r"(?s)<(style|svg).*?</\1>|<.*?>", " ", page)).split())
    text = text[text.index(start) :]
    return text if stop is None else text[: text.index(stop)]


def test_the_answer_is_on_a_phones_first_screen_and_names_stay_text(page, browser):
    found = browser(
        page,
        """const answer = page.querySelector('#answer p:nth-child(2)');
        return {bottom: answer.getBoundingClientRect().bottom, text: page.body.innerText,
                narrowest: Math.min(...[...page.querySelectorAll('.choices td')].map(own => own.offsetWidth)),
                width: page.documentElement.scrollWidth, scripts: page.scripts.length,
                fetched: page.querySelectorAll('[src], link:not([href^="data:"])').length}""",
    )
    assert (found["bottom"] < 660, found["width"] <= 390, found["scripts"], found["fetched"]) == (
        True,
        True,
        0,
        0,
    )
    assert found["narrowest"] > 100
    assert found["text"].startswith("spring\n")
    assert all(label in found["text"] for label in PROBLEM.levels["subject"])


def test_the_page_follows_dark_mode(page, browser):
    script = "const own = getComputedStyle(page.body); return [own.backgroundColor, own.color]"
    light, dark = (
        [int(re.search(r"\d+", colour)[0]) for colour in browser(page, script, flag)]
        for flag in ("blink-settings=preferredColorScheme=1", "blink-settings=preferredColorScheme=0")
    )
    assert light[0] > 200 > 50 > light[1]
    assert dark[0] < 50 < 200 < dark[1]


def test_the_form_asks_for_a_context_and_a_baseline(study, page, browser):
    query = browser(
        page,
        """const form = page.forms[0];
        form['context.region'].value = 'north';
        form.baseline.value = [...form.baseline.options].find(own => own.text.endsWith('A, discount: 0')).value;
        return new URLSearchParams(new FormData(form)).toString()""",
    )
    with serving(study) as port, connect(port) as client, db.Agent.open(study) as agent:
        status, shown = call(client, f"/?{query}")
        found = agent.recommend({"region": "north"}, {"subject": LONG + "A", "discount": 0})
        assert (status, str(found) in words(shown)) == (200, True)
        assert "where region is north" in str(found)
        counts = re.findall(r"([\d,]+) results", words(shown, "How the choices compare", "What each lever"))
        assert sum(map(int, counts)) == 700
        for query, cause in {
            "tolerance=much": "must be a number",
            "tolerance=1": "write 1%",
            "regoin=north": "no parameter",
            "context.region=nroth": "not a level",
        }.items():
            status, shown = call(client, f"/?{query}")
            assert (status, cause in words(shown), "How the choices compare" in shown) == (422, True, True)
        routes = call(client, "/docs")[1]
        assert ("POST /decisions" in routes, re.search("<script|https?:", routes)) == (True, None)


def test_the_page_and_the_terminal_lead_with_one_true_sentence(study, page, cli):
    sentence = cli("status", study).splitlines()[0]
    assert sentence in words(page, stop="Next:")
    assert f'to set subject to "{LONG}B" and discount to 10; the chance of sale is then' in sentence
    low, high = map(
        int, re.search(r"points \((\d+) to (\d+)\) higher than if you set subject to <", sentence).groups()
    )
    assert low <= 36.7 <= high


def test_each_context_lever_and_other_variable_has_its_answer(page):
    contexts = words(page, "Best choice by region", "What each lever does")
    assert re.findall(r"(north|south) subject: .*?variant (\w), discount: (\d+)", contexts) == [
        ("north", "B", "0"),
        ("south", "B", "10"),
    ]
    gaps = re.findall(r"(-\d+) points", words(page, "What each lever does", "What else changes"))
    assert np.allclose(list(map(int, gaps)), [-30, -30, -7], atol=8)
    others = words(page, "Chance that left is yes", "Over time")
    shares = re.findall(r"discount: (\d+) (?:[a-z]+ )?([\d.]+)%", others)
    assert len(shares) == 6
    assert all(abs(float(share) - 10 * int(discount)) < 3 for discount, share in shares)
    answer = words(page, stop="Next:")
    assert re.findall(r"plainly better where (.*?):", answer) == ["region is north"]
    assert "also changes the chance that left is yes by +" in answer
    assert "a bar for every day" in words(page)


def test_old_pending_decisions_are_counted_with_their_age(page):
    assert "300 of 2,400 decisions have no result. The oldest, number 1, was made 7 days ago." in words(page)


def test_without_results_there_is_a_next_step_and_no_ranking(cli):
    with db.Agent(PROBLEM, store="new.db", expire_after="2 days", default_reward=0) as agent:
        assert "No results yet. Next: Ask for the first decisions" in words(
            status_page(agent.reading(), Asked())
        )
        agent.choose_many([{"region": "north"}] * 1_481)
    printed = cli("status", "new.db", "--report", "new.html")
    with open("new.html", encoding="utf-8") as file:
        shown = words(file.read())
    assert "Record the results" in shown
    assert " 1481 subject:" in shown
    for text in (printed, shown):
        assert "until the others expire" in text
        assert not re.search("with an expiry|(?i:chance)", text)


def test_a_log_that_cannot_answer_is_said_to_be_one():
    log = db.Log({"advert": [0, 1] * 50, "sale": [0, 1] * 50})
    for diagram, is_warned in {"advert -> sale": False, "advert -> sale; advert <-> sale": True}.items():
        shown = words(status_page(db.Agent(db.Problem(diagram, "sale"), log).reading(), Asked()))
        assert ("An experiment on advert would settle it" in shown) == is_warned


def test_a_reward_that_never_varies_ranks_nothing():
    agent = db.Agent(db.Problem("advert -> spend", "spend", levels={"spend": float}), seed=0)
    agent.update_many((own, {"spend": 5}) for own in agent.choose_many(300))
    shown = words(status_page(agent.reading(), Asked()))
    assert "spend has been 5 in every result so far" in shown
    assert ("check how it is recorded" in shown, "recommended" in shown) == (True, False)


@pytest.mark.parametrize("runs", [3, 100])
def test_equal_policies_seldom_get_a_winner(runs):
    regrets = np.random.default_rng(0).lognormal(size=(400, 2, runs))
    names = {"world": "w", "policy": ["a", "b"], "arms": "all", "runs": runs}
    tables = (
        names | {"regret": own.mean(axis=1), "se": own.std(axis=1, ddof=1) / runs**0.5} for own in regrets
    )
    assert np.mean([" won: " in winners(pl.DataFrame(own))[0] for own in tables]) < 0.07


def test_a_simulation_says_who_won_only_when_that_is_plain(cli):
    printed = cli(
        "simulate", "front-door", "--policy", "random,thompson", "--rounds", 2_000, "--report", "r.html"
    )
    won = re.match(
        r"thompson won: its regret of [\d.]+ is \d+% below the [\d.]+ of random, the next best.", printed
    )
    with open("r.html", encoding="utf-8") as file:
        assert won[0] in words(file.read(), stop="runs of")
    assert "won" not in cli(
        "simulate", "front-door", "--policy", "random,thompson", "--rounds", 5, "--runs", 3
    )


def test_with_the_goal_best_the_least_shortfall_wins():
    losses = {"regret": [1.0, 9.0], "se": 0.1, "shortfall": [0.5, 0.1], "shortfall_se": 0.01}
    (sentence,) = winners(
        pl.DataFrame({"world": "w", "policy": ["a", "b"], "arms": "all", "runs": 20} | losses)
    )
    assert sentence.startswith("b won: its shortfall of 0.100 is 80% below")


def test_retired_arms_are_named_and_can_be_the_baseline():
    levels = {"advert": ["banner", "quiz", "video"]}
    problem = db.Problem("advert -> sale", "sale", levels=levels, allow_observe=False)
    agent = db.Agent(problem, policy="random", seed=0)
    made = agent.choose_many(90)
    banners = [own for own in made if own.action["advert"] == "banner"]
    agent.update_many((own, {"sale": own.id % 2}) for own in made)
    agent.amend(problem.replace(settable={"advert": ["quiz", "video"]}))
    page = status_page(agent.reading(), Asked(baseline={"advert": "banner"}), is_served=True)
    assert f"no longer chosen: “advert: banner” ({len(banners)} results)." in words(page)
    assert "advert: banner (retired)" in words(page, "Over time")
    assert " selected>advert: banner<" in page


def test_a_change_is_marked_and_the_tables_count_from_it():
    agent = db.Agent(db.Problem("advert -> sale", "sale"), policy="random", seed=0)
    agent.update_many(
        (own, {"sale": (own.action["advert"] == (own.id > 400)) != (own.id % 10 == 0)})
        for own in agent.choose_many(800)
    )
    reading = agent.reading()
    page = status_page(reading, Asked())
    assert abs(reading.change - 400) < 50
    assert page.count(">change</text>") == 2
    table = words(page, "are of the results since then", "Over time")
    assert sum(map(int, re.findall(r"(\d+) results", table))) == 800 - reading.change + 1
    assert sum(row["plays"] for row in reading.status()["arms"]) == 800


def test_the_history_of_a_range_shows_the_settings_tried():
    agent = db.Agent(db.Problem("heat -> y", "y", levels={"heat": db.Range(60, 140), "y": float}), seed=0)
    heats = [own.action["heat"] for own in agent.choose_many(4)]
    assert agent.reading().settings_tried("heat", [1, 4]).to_list() == [heats[0], heats[3]]
    assert "What heat was set to, with a dot for each decision" in words(
        status_page(agent.reading(), Asked())
    )


def test_a_cost_is_shown_in_the_reward_s_units_and_beside_no_other_variable():
    problem = db.Problem("visit <- advert -> sale", "sale", manipulable=["advert"], costs={"advert": 0.15})
    log = db.Log(db.World.random(problem.diagram, "sale", seed=0).table(np.random.default_rng(0), 200))
    page = status_page(db.Agent(problem, log).reading(), Asked())
    choices, others = page.split('id="others"')
    assert "· costs 15 points" in choices
    assert "· costs" not in others


def test_a_context_may_be_called_cost():
    problem = db.Problem("{advert cost} -> sale", "sale", context=["cost"], levels={"cost": ["low", "high"]})
    log = db.Log({"advert": [0, 1] * 20, "cost": ["low"] * 20 + ["high"] * 20, "sale": [0, 1, 1, 1] * 10})
    assert "Best choice by cost" in status_page(db.Agent(problem, log).reading(), Asked())


def test_a_cause_that_no_lever_reaches_is_shown_only_if_asked_for():
    problem = db.Problem("weather -> sale <- visit <- advert; complaint", "sale", manipulable=["advert"])
    log = db.Log(db.World.random(problem.diagram, "sale", seed=0).table(np.random.default_rng(0), 200))
    reading = db.Agent(problem, log).reading()
    usual, asked = (status_page(reading, Asked(of=of)) for of in (None, "weather"))
    assert "chance of visit" in usual.lower()
    assert "chance of complaint" in usual.lower()  # Its edges may just have been forgotten.
    assert "chance of weather" not in usual.lower()
    assert "chance of weather" in asked.lower()
