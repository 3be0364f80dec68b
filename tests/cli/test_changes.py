import csv
from pathlib import Path

import polars as pl
import pytest

PLAIN = 'diagram = "ad -> sale"\nreward = "sale"\nlevels = { ad = ["a", "b"] }\nallow_observe = false\n'
REGIONAL = (
    'diagram = "ad -> sale <- region"\nreward = "sale"\ncontext = ["region"]\nlevels.region = ["n", "s"]'
)


@pytest.fixture
def start(cli):
    def run(problem=PLAIN, *flags):
        Path("p.toml").write_text(problem)
        return cli("start", "p.toml", "s.db", "--seed", 0, "--policy", "thompson", "--json", *flags)

    return run


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def fill_in(name, **values):
    pl.read_csv(name).with_columns(**{key: pl.lit(value) for key, value in values.items()}).write_csv(name)


def test_amend_says_what_changed(cli, start):
    assert start(PLAIN, "--goal", "best")["goal"] == "best"
    Path("q.toml").write_text(PLAIN.replace('"b"', '"b", "c"') + 'settable.ad = ["b", "c"]\ncosts.ad = 0.5')
    assert cli("amend", "s.db", "q.toml", "--goal", "reward").splitlines() == [
        "Added do(ad=c).",
        "Retired do(ad=a).",
        'Changed the levels of ad from ["a", "b"] to ["a", "b", "c"].',
        'Changed the settable levels of ad from no limit to ["b", "c"].',
        "Changed the cost of ad from 0 to 0.5.",
        'Changed the goal from "best" to "reward".',
    ]
    assert "nothing changed" in cli("amend", "s.db", "q.toml")
    found = cli("amend", "s.db", "--floor", 0.1, "--json")
    assert (found["changed"], found["arms"]) == ({"floor": [0, 0.1]}, [{"ad": "b"}, {"ad": "c"}])


def test_a_bad_amendment_is_refused(cli, start):
    start()
    cli("next", "s.db", "--count", 20)
    Path("q.toml").write_text(PLAIN.replace('"b"', '"c"'))
    assert "leave it out of settable" in cli("amend", "s.db", "q.toml", status=2)
    assert "Give the amended PROBLEM" in cli("amend", "s.db", status=2)
    assert "need PROBLEM" in cli("amend", "s.db", "--minimize", status=2)


def test_levels_that_came_from_a_log_need_not_be_stated_to_amend(cli, start):
    Path("old.csv").write_text("ad,sale\n" + "a,0\nb,1\n" * 20)
    start(problem := 'diagram = "ad -> sale"\nreward = "sale"\n', "--log", "old.csv", "--levels-from-logs")
    Path("q.toml").write_text(problem + 'settable.ad = ["b"]\nallow_observe = false')
    assert cli("amend", "s.db", "q.toml", "--json")["arms"] == [{"ad": "b"}]


def test_results_are_corrected_one_by_one_or_from_a_file(cli, start):
    start()
    cli("next", "s.db", "--count", 3, "--out", "b.csv")
    fill_in("b.csv", sale=1)
    cli("record", "s.db", "--file", "b.csv")
    assert "record --correct" in cli("record", "s.db", 2, "sale=0", status=2)
    assert "1 new or corrected" in cli("record", "s.db", 2, "sale=0", "--correct")
    assert "0 new; 3 known" in cli("record", "s.db", "--file", "b.csv")
    fill_in("b.csv", sale=0)
    assert cli("record", "s.db", "--file", "b.csv", "--correct", "--json")["new"] == 2
    cli("export", "s.db", "out.csv")
    assert [row["sale"] for row in rows_of("out.csv")] == ["0"] * 3


def test_a_unit_that_returns_in_another_context_can_be_recorded_from_its_batch(cli, start):
    start(REGIONAL)
    first = cli("next", "s.db", "--unit", "=ann", "--context", "region=n", "--json")
    assert (first[0]["id"], first[0]["unit"]) == (1, "=ann")
    cli("next", "s.db", "--unit", "=ann", "--context", "region=s", "--out", "b.csv")
    assert [(row["decision"], row["region"], row["unit"]) for row in rows_of("b.csv")] == [
        ("1", "n", "'=ann")
    ]
    assert cli("next", "s.db", "--contexts", "b.csv", "--unit-column", "unit", "--json") == first
    fill_in("b.csv", sale=1)
    assert "1 new" in cli("record", "s.db", "--file", "b.csv")


def test_a_column_names_the_units(cli, start):
    start(REGIONAL)
    Path("c.csv").write_text("Customer,region\n007,n\n7,s\n 007 ,s\n")
    cli("next", "s.db", "--contexts", "c.csv", "--unit-column", "customer", "--out", "b.csv")
    assert [row["decision"] for row in rows_of("b.csv")] == ["1", "2", "1"]
    assert cli("next", "s.db", "--unit", 7, "--context", "region=n", "--json")[0]["id"] == 2


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("id,age\n1,30\n,40\n", ["--unit-column", "id"], 'row 3, column "id": Every row needs its unit'),
        ("id\n1.23457E+15\n", ["--unit-column", "id"], "a spreadsheet has rounded"),
        ("name,age\nann,30\n", ["--unit-column", "nam"], 'did you mean "name"'),
        ("id\n1\n", ["--unit", "ann"], "--unit-column"),
    ],
)
def test_units_that_cannot_be_told_apart_are_refused(cli, start, table, flags, message):
    start()
    Path("c.csv").write_text(table)
    assert message in cli("next", "s.db", "--contexts", "c.csv", *flags, status=2)
    assert cli("next", "s.db", "--json")[0]["id"] == 1


@pytest.mark.parametrize(
    "table",
    [
        "name\nAnn Lee\nBob\n",
        "name,stage\nAnn Lee,lead\n,\nBob,sale\n",
        "Customers\n\nname;spend\nAnn Lee;1,5\nBob;2,5\n;\n",
        "Customers,,\n,name,sale\n0,Ann Lee,1\n1,Bob,0\n",
    ],
)
def test_without_a_context_each_row_of_a_table_gets_a_decision(cli, start, table):
    start()
    Path("c.csv").write_text(table)
    cli("next", "s.db", "--contexts", "c.csv", "--out", "b.csv")
    assert [(row["decision"], row["name"]) for row in rows_of("b.csv")] == [("1", "Ann Lee"), ("2", "Bob")]


def test_amend_keeps_what_the_flags_of_start_said(cli):
    Path("d.txt").write_text("{advert price mood} -> sale")
    roles = "--reward", "sale", "--manipulable", "advert", "--hidden", "mood", "--minimize"
    cli("start", "d.txt", "s.db", "--policy", "thompson", *roles)
    assert "nothing changed" in cli("amend", "s.db", "d.txt")
    Path("p.toml").write_text('diagram = "d.txt"\nnon_manipulable = []')
    assert cli("amend", "s.db", "p.toml", "--json")["arms"][0] == {"advert": 0, "price": 0}
