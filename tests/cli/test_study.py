import csv
import io
import re
import sys
from pathlib import Path

import pytest

import dobandit as db
from dobandit.cli.app import main

PROBLEM = """diagram = 'region -> sale <- "=ad"'
reward = "sale"
context = ["region"]
levels = { "=ad" = ["+big", "small"], region = ["north", "Süd"] }
"""


@pytest.fixture
def batch(cli):
    Path("p.toml").write_text(PROBLEM)
    Path("people.csv").write_text("Region\n" + "north\nsüd\n" * 10)
    cli("start", "p.toml", "s.db", "--seed", 0, "--policy", "thompson")
    cli("next", "s.db", "--contexts", "people.csv", "--out", "batch.csv")
    return list(csv.DictReader(Path("batch.csv").read_text("utf-8-sig").splitlines()))


def save(rows):
    with open("back.csv", "w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_a_batch_goes_out_comes_back_and_warms_the_next_study(cli, batch):
    assert not any(cell.startswith(("=", "+")) for row in batch for cell in [*row, *row.values()])
    assert "Most results are missing" in cli("status", "s.db")
    save([row | {"sale": int(row["'=ad"] == "small")} for row in batch[:18]] + batch[18:])
    assert cli("record", "s.db", "--file", "back.csv", "--json") == {
        "new": 18,
        "known": 0,
        "without_reward": 2,
    }
    assert "0 new; 18 known" in cli("record", "s.db", "--file", "back.csv")
    assert "1 new" in cli("record", "s.db", 19, f"sale={int(batch[18][chr(39) + '=ad'] == 'small')}")
    status = cli("status", "s.db", "--report", "r.html", "--json")
    assert (status["pending"], status["arms"][1]["chance_best"] > 0.95) == (1, True)
    cli("export", "s.db", "log.csv")
    counts = db.Log("log.csv").read(db.Problem.read("p.toml"))
    assert (len(counts), counts.chosen_on, counts.sets[1:]) == (19, ("region",), (("=ad",),))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sale": "yes"}, 'row 21, column "sale"'),
        ({"decision": 99}, "no decision 99"),
        ({"decision": "x"}, "row 21"),
        ({"region": "north"}, "Decision 20: .*context"),
    ],
)
def test_one_bad_row_keeps_every_row_out(cli, batch, change, message):
    rows = [row | {"sale": 1} for row in batch]
    save([*rows[:-1], rows[-1] | change])
    with pytest.raises(AssertionError, match=message):
        cli("record", "s.db", "--file", "back.csv")
    assert cli("status", "s.db", "--json")["results"] == 0


def test_nothing_is_overwritten(cli, batch):
    assert "never overwritten" in cli("start", "p.toml", "s.db", "--policy", "thompson", status=2)
    assert "never overwritten" in cli(
        "next", "s.db", "--context", "region=north", "--out", "batch.csv", status=2
    )
    assert "never overwritten" in cli("export", "s.db", "s.db", status=2)
    assert "not overwritten" in cli("status", "s.db", "--report", "s.db", status=2)
    assert cli("next", "s.db", "--context", "region=north", "--json")[0]["id"] == 21
    assert "token" in cli("serve", "s.db", "--host", "0.0.0.0", status=2)


def test_a_row_without_a_context_keeps_its_place_and_its_other_columns(cli, batch):
    Path("named.csv").write_text("customer,region\nann,north\nbob,\n,\ncy,Süd\n")
    assert "name it .csv" in cli("next", "s.db", "--contexts", "named.csv", "--out", "b.xlsx", status=2)
    cli("next", "s.db", "--contexts", "named.csv", "--out", "b.csv")
    rows = csv.DictReader(Path("b.csv").read_text("utf-8-sig").splitlines())
    assert [(row["decision"], row["customer"], row["region"]) for row in rows] == [
        ("21", "ann", "north"),
        ("22", "bob", ""),
        ("23", "cy", "Süd"),
    ]


def test_status_and_estimate_take_by_and_of(cli):
    Path("p.toml").write_text('diagram = "{x member} -> {y left}"\nreward = "y"\ncontext = ["member"]')
    Path("old.csv").write_text("x,member,y,left\n" + "0,0,0,0\n0,1,1,0\n1,0,1,1\n1,1,0,1\n" * 50)
    cli("start", "p.toml", "s.db", "--log", "old.csv")
    for rows in (
        cli("status", "s.db", "--by", "member", "--json")["arms"],
        cli("estimate", "p.toml", "--log", "old.csv", "--by", "member", "--json"),
    ):
        assert [(row["member"], row["action"]["x"], row["mean"]) for row in rows] == [
            (0, 0, 0),
            (0, 1, 1),
            (1, 0, 1),
            (1, 1, 0),
        ]
    assert [row["mean"] for row in cli("status", "s.db", "--of", "left", "--json")["arms"]] == [0, 1]
    cli("status", "s.db", "--by", "member", "--report", "r.html")
    assert "Best choice by member" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_a_batch_tells_excel_that_it_is_utf8(cli, batch, name):
    cli("next", "s.db", "--context", "region=Süd", "--out", name)
    header, row = Path(name).read_bytes().decode().splitlines()
    assert header.startswith("\ufeffdecision")
    separator = header[len("\ufeffdecision")]
    cells = row.split(separator)
    cells[header.split(separator).index("sale")] = "1"
    Path(name).write_bytes(f"{header}\r\n{separator.join(cells)}\r\n".encode())
    assert "1 new" in cli("record", "s.db", "--file", name)


@pytest.mark.filterwarnings("ignore:.*no variable is called")
def test_a_total_is_neither_a_context_nor_a_result(cli, batch):
    Path("named.csv").write_text("customer,region,spend\nann,north,5\nbob,north,7\nTotal,,12\n")
    assert 'row 4: "Total"' in cli("next", "s.db", "--contexts", "named.csv", status=2)
    rows = [row | {"sale": 1, "note": ""} for row in batch]
    save([*rows, {"decision": 210, "sale": 20, "note": "Sum"}])
    assert 'row 22: "Sum"' in cli("record", "s.db", "--file", "back.csv", status=2)


@pytest.mark.filterwarnings("ignore:.*no variable is called")
def test_a_customer_called_total_may_wait_for_a_result(cli, batch):
    save([*(row | {"sale": 1, "customer": "ann"} for row in batch[:-1]), batch[-1] | {"customer": "Total"}])
    assert "19 new" in cli("record", "s.db", "--file", "back.csv")


def test_names_that_the_console_lacks_are_escaped(cli, monkeypatch):
    Path("p.toml").write_text('diagram = "x -> y"\nreward = "y"\nlevels = { x = ["東", "西"] }', "utf-8")
    cli("start", "p.toml", "s.db", "--policy", "random")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    with pytest.raises(SystemExit, match="0"):
        main(["next", "s.db", "--count", "30"])
    assert rb"do(x=\u6771)" in console.buffer.getvalue()


def test_a_row_without_any_context_is_pointed_out(cli, batch, capsys):
    Path("named.csv").write_text("region,spend\n,EUR\nnorth,5\n")
    with pytest.raises(SystemExit, match="0"):
        main(["next", "s.db", "--contexts", "named.csv"])
    assert "no context for these decisions: 21." in capsys.readouterr().err


def test_a_status_lists_the_best_arms_first_and_json_lists_all_in_order(cli):
    problem = db.Problem("x -> y", "y", levels={"x": range(25), "y": float})
    with db.Agent(problem, store="s.db", policy="random", seed=0) as agent:
        agent.update_many((own, {"y": 9 * own.action["x"] + own.id % 2}) for own in agent.choose_many(250))
    printed = cli("status", "s.db", "--baseline", "x=0")
    assert re.findall(r"(?m)^do\(x=(\d+)", printed) == list(map(str, [*range(24, 4, -1), 0]))
    assert "and 4 more; --json lists them all" in printed
    assert [row["action"]["x"] for row in cli("status", "s.db", "--json")["arms"]] == list(range(25))


def test_a_label_may_hold_a_comma(cli):
    problem = db.Problem("{subject off} -> y", "y", levels={"subject": ["Hi", "Hi, you"]})
    db.Agent(problem, store="s.db", policy="random").close()
    for flags in (['"subject=Hi, you",off=1'], ["subject=Hi, you", "--baseline", "off=1"]):
        found = cli("recommend", "s.db", "--baseline", *flags, "--json")
        assert found["compared_with"] == {"subject": "Hi, you", "off": 1}
    assert "repeat the option" in cli("status", "s.db", "--baseline", "subject=Hi, you,off=1", status=2)
