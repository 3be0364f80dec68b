import subprocess
import sys
from pathlib import Path

import pytest


def test_arms_lists_counts_and_explains(cli):
    text = cli("arms", "six-variable")
    assert "saves 12 of 27 arms" in text
    assert "{B, E} is dominated by {D, E}" in text
    answers = cli("arms", "six-variable", "--explain", "B,D,E", "--explain", "A", "--explain", "", "--json")
    assert [(a["verdict"], a["instead"]) for a in answers] == [
        ("equal", ["D", "E"]),
        ("infeasible", None),
        ("worth trying", None),
    ]


def test_a_diagram_file_takes_flags_and_names_stay_text(cli):
    Path("d.dag").write_text('"[red]a, b" -> "m\x1b" -> y')
    assert cli("arms", "d.dag", "--reward", "y", "--manipulable", '"[red]a, b"', "--json")["sets"] == [
        {"set": ["[red]a, b"], "arms": 2}
    ]
    assert "{m\\x1b}" in cli("arms", "d.dag", "--reward", "y")


def test_graph_questions_load_no_compiler():
    code = "import sys, dobandit as db; list(db.World.named('markovian').problem.arms()); print('numba' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "False\n"
    )


def test_simulate_runs_a_network_and_writes_a_report(cli, data):
    flags = ["--reward", "LowerBodyO2", "--success", "12+", "--hidden", "Disease,CardiacMixing"]
    flags += [
        "--manipulable",
        "DuctFlow,LungParench,HypoxiaInO2",
        "--policy",
        "thompson",
        "--rounds",
        5_000,
        "--runs",
        30,
    ]
    (row,) = cli("simulate", data / "diagrams/bif/child.bif", *flags, "--report", "r.html", "--json")
    assert (row["n_arms"], row["regret"]) == (28, pytest.approx(172, rel=0.1))
    assert "LowerBodyO2" in Path("r.html").read_text()


def test_the_terminal_json_and_report_say_how_long_a_study_takes(cli):
    command = ["simulate", "front-door", "--goal", "best", "--tolerance", 0.4, "--policy", "thompson,ucb"]
    command += ["--rounds", 800, "--runs", 2]
    thompson, ucb = cli(*command, "--json")
    in_percent = cli(*("40%" if part == 0.4 else part for part in command), "--json")
    assert [row["sentence"] for row in in_percent] == [thompson["sentence"], ucb["sentence"]]
    assert (thompson["settled"], thompson["wrong"]) == (1, 0)
    assert (ucb["settled"], ucb["rounds_to_verdict"]) == (0, None)
    assert thompson["sentence"].startswith("With thompson, half of all studies reach a verdict within")
    assert ucb["sentence"].startswith("With ucb, no run reached a verdict in 800 decisions")
    for text in (cli(*command, "--report", "r.html"), page := Path("r.html").read_text()):
        assert all(part in text for part in (thompson["sentence"], ucb["sentence"], "rounds to verdict 90"))
    assert "by more than 0.4" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate six-variables", 'did you mean "six-variable"'),
        ("simulate six-variable --policy thomson", 'did you mean "thompson"'),
        ("simulate six-variable --policy absent:Policy", "Cannot load"),
        ("simulate six-variable --runs 0", "at least 1"),
        ("simulate six-variable --report absent/r.html", "Cannot write"),
        ("simulate six-variable --tolerance 0.1", 'only with goal="best"'),
        ("simulate six-variable --goal best --tolerance nan", 'The tolerance must be a number, not "nan"'),
        ("arms absent.toml", "Cannot read absent.toml"),
        ("arms six-variable --arms some", "no arms of the kind"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(cli, arguments, message):
    error = cli(*arguments.split(), status=2)
    assert message in error
    assert error.count("\n") == 1
