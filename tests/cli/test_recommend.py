import csv
from dataclasses import asdict
from pathlib import Path

import polars as pl
import pytest
from regional import run_study

import dobandit as db
from dobandit.cli.app import app

CUSTOMERS = "id,Region,note\n007,North,=1+1\n8,south,\n9,north,x\n10,south,y\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("recommend") / "s.db")


def rows_of(name):
    return list(csv.reader(Path(name).read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("tolerance", [0.01, "1%"])
def test_the_sentence_and_its_fields_are_those_of_the_agent(cli, study, tolerance):
    flags = "--context", "region=south", "--baseline", "advert=banner", "--tolerance", tolerance
    with db.Agent.open(study) as agent:
        expected = agent.recommend({"region": "south"}, {"advert": "banner"}, 0.01)
    found = cli("recommend", study, *flags, "--json")
    assert (found, cli("recommend", study, *flags)) == (asdict(expected), f"{expected}\n")
    assert (found["action"], found["settled"]) == ({"advert": "=video"}, True)
    assert found["difference_low"] < 0.4 < found["difference_high"]


def test_before_any_result_nothing_is_infinite(cli, capsys):
    db.Agent(db.Problem("X -> Y", "Y", levels={"Y": float}), store="s.db", policy="random").close()
    Path("c.csv").write_text("name\nAnn\n")
    found = cli("recommend", "s.db", "--json")
    assert (found["low"], found["high"], found["settled"]) == (None, None, False)
    assert cli("recommend", "s.db", "--contexts", "c.csv", "--json")["value_high"] is None
    app(["recommend", "s.db", "--contexts", "c.csv"], standalone_mode=False)
    words, warned = capsys.readouterr()
    assert "(no interval yet).\nIt gives every row the best single arm" in words
    assert "no results yet" in warned


def test_the_rule_is_the_users_file_with_each_rows_best_arm(cli, study):
    Path("c.csv").write_text(CUSTOMERS)
    flags = "--contexts", "c.csv", "--baseline", "advert==video"
    words, found = (
        cli("recommend", study, *flags, "--out", "r.csv"),
        cli("recommend", study, *flags, "--json"),
    )
    header, *rows = rows_of("r.csv")
    assert header == ["id", "Region", "note", "advert", "arm", "mean"]
    assert [row[:4] for row in rows[:2]] == [
        ["007", "North", "'=1+1", "banner"],
        ["8", "south", "", "'=video"],
    ]
    with db.Agent.open(study) as agent:
        expected = agent.recommend_many([{"region": "north"}, {"region": "south"}] * 2, {"advert": "=video"})
    assert [float(row[-1]) for row in rows] == expected["mean"].to_list()
    assert [found | row for row in found.pop("rows")] == expected.to_dicts()
    for name, truth in {"value": 0.75, "lead": 0.2, "difference": 0.3}.items():
        centre, low, high = (found[name + end] for end in ("", "_low", "_high"))
        assert low < truth < high
        assert f"{centre:.3f} ({low:.3f} to {high:.3f})" in words
    assert "best single arm, do(advert=banner)," in words
    assert "007  North" in cli("recommend", study, *flags)


def test_no_column_of_the_users_is_lost_to_a_clash(cli, study):
    Path("c.csv").write_text("region,advert,mean,sale,tag,tag\nsouth,retired,7,lots,a,b\n")
    cli("recommend", study, "--contexts", "c.csv", "--out", "r.csv")
    header, row = rows_of("r.csv")
    assert header[1:] == [
        "advert",
        "mean",
        "sale",
        "tag",
        "tag (6)",
        "dobandit advert",
        "arm",
        "dobandit mean",
    ]
    assert row[:7] == ["south", "retired", "7", "lots", "a", "b", "'=video"]


def test_a_column_of_lists_is_written_as_json(cli, study):
    pl.DataFrame({"region": ["north"], "basket": [[1, 2]]}).write_parquet("c.parquet")
    cli("recommend", study, "--contexts", "c.parquet", "--out", "r.csv")
    assert rows_of("r.csv")[1][:3] == ["north", "[1, 2]", "banner"]


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("id,regoin\n1,north\n", [], 'did you mean "regoin"'),
        ("id,region\n1,nroth\n", [], '"nroth"'),
        ("id,region\n", [], "no rows"),
        (CUSTOMERS, ["--baseline", "advert=quiz"], '"quiz" is not a level'),
        (CUSTOMERS, ["--tolerance", 0.1], "leave it out"),
        (CUSTOMERS, ["--context", "region=north"], "leave out --context"),
        (CUSTOMERS, ["--out", "c.csv"], "never overwritten"),
        (None, [], "--contexts FILE"),
    ],
)
def test_a_bad_request_for_a_rule_writes_nothing(cli, study, table, flags, message):
    if table is not None:
        Path("c.csv").write_text(table)
        flags = [*flags, "--contexts", "c.csv"]
    assert message in cli("recommend", study, "--out", "r.csv", *flags, status=2)
    assert not Path("r.csv").exists()


def test_the_status_and_its_page_open_with_the_verdict(cli, study):
    verdict = cli("recommend", study).strip()
    assert " ".join(cli("status", study, "--report", "r.html").split()).startswith(" ".join(verdict.split()))
    page = Path("r.html").read_text()
    assert page.index(verdict.partition(",")[0]) < page.index("<h2")
