import gzip
from contextlib import suppress

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dobandit as db

PROBLEM = db.Problem(
    "age group -> Diet -> spend", "spend", levels={"Diet": ["vegan", "poke"], "spend": float}
)
CLEAN = "age group,Diet,spend\n0,vegan,1.5\n1,poke,20\n0,vegan,1.5\n"
COLUMNS = {"age group": [0, 1, 0], "Diet": ["vegan", "poke", "vegan"], "spend": [1.5, 20, 1.5]}
CELLS = ["", "NA", "0", "1", "07", "2.5", '"1,234"', "1e999", "9" * 30, "true", "a", "A", ".", "Total", '"']
EXPECTED = [(0, 0, 1.5, 0, 2), (1, 1, 20.0, 0, 1)]


def read(tmp_path, text, problem=PROBLEM, **keywords):
    (tmp_path / "old.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return db.Log(tmp_path / "old.csv", **keywords).read(problem)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("5\n", "5,\n").replace("20", "20,"),
        '"Order\nid",age group,Diet,spend\n24" tv,0,vegan,1.5\n,1,poke,20\n27" tv,0,vegan,1.5',
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        'Report on "Diet\n\n' + CLEAN.replace("\n1", "\n\n,,\n1") + "\n",
        CLEAN.upper().replace("AGE GROUP", "Age_Group"),
        CLEAN.replace("\n0,", "\nFALSE,").replace("\n1,", "\n1.0,"),
        ',spend,Diet,age group,note,note\n1,1.5,vegan,0,"a,\nb",\n2,2e1,poke,1,,\n3,1.5,vegan,0,,\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert read(tmp_path, text).table.rows() == EXPECTED


@pytest.mark.parametrize("cells", ["1,234.5|7.25", "1.234,5|7,25", "1 234,5|7,25", "1'234.5|7.25"])
def test_thousands_are_read_when_the_column_shows_its_convention(cells):
    log = db.Log({"age group": [0, 0], "Diet": ["poke"] * 2, "spend": cells.split("|")})
    assert log.read(PROBLEM).column(2).tolist() == [1234.5, 7.25]


def test_every_kind_of_table_gives_the_same_counts(tmp_path):
    frame = pl.DataFrame(COLUMNS, strict=False)
    frame.write_parquet(tmp_path / "old[1].parquet")
    (tmp_path / "old.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    categories = pd.DataFrame(COLUMNS).astype({"Diet": "category", "age group": bool})
    for source in (COLUMNS, frame, categories, pa.table(COLUMNS), *tmp_path.iterdir()):
        assert db.Log(source).read(PROBLEM).table.rows() == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("poke", "pokr"),
            r'old\.csv, row 3, column "Diet": "pokr" .*known: "vegan", "poke".*with_levels_from',
        ),
        (CLEAN.replace("\n1,", "\n\n2,"), r'row 4, column "age group": "2" .*known: 0, 1.*with_levels_from'),
        (CLEAN.replace("Diet", "Dieet"), r'no column "Diet" \(did you mean "Dieet"\?\).*mark it hidden'),
        (CLEAN.replace("20", "$20"), r'row 3, column "spend": "\$20"'),
        (CLEAN.replace("20", "inf"), "finite"),
        (CLEAN.replace("20", '"1,234"').replace("1.5", "2"), "two ways"),
        ("age group;Diet;spend\n0;poke;1,234\n", "1,234"),
        ("age group;Diet;spend\n0;poke;1,5\n0;poke;1.25\n", "could be read"),
        (CLEAN.replace("20", "1,234"), "row 3.*has 4 cells"),
        ("age group,diet,DIET,spend\n", "several columns"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "empty"),
        ("age group;Diet;spend\n0;poke;1.234\n0;poke;999\n", "two ways"),
        ('age group,Diet,spend,note\n0,poke,1,"open\n0,poke,2,\n', "never closed"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, text, message):
    with pytest.raises(db.DataError, match=message):
        read(tmp_path, text)


def test_an_empty_cell_is_unrecorded_and_counted(tmp_path):
    with pytest.warns(UserWarning, match=r"2 empty cells \(age group: 1, spend: 1\)"):
        assert read(tmp_path, "age group,Diet,spend\n,poke,NA\n").table.rows() == [(None, 1, None, 0, 1)]
    with pytest.raises(db.DataError, match=r"row 2.*cannot be empty"):
        read(tmp_path, "age group,Diet,spend\n0,,1\n", do=["Diet"])


def test_rows_say_what_was_set_in_them(tmp_path):
    text = "a,Diet,spend,set\n0,1,1,\n0,2,1,diet\n0,1,1,Diet; age group\n"
    counts = read(
        tmp_path, text, do_column="set", rename={"a": "age group"}, recode={"Diet": {1: "poke", 2: "vegan"}}
    )
    assert [(counts.sets[row[3]], row[1]) for row in counts.table.rows()] == [
        ((), 1),
        (("Diet",), 0),
        (("age group", "Diet"), 1),
    ]


def test_blanks_can_be_recoded():
    for blank in ("", None):
        log = db.Log({"X": [0, 0], "Y": [None, 1]}, recode={"Y": {blank: 0}})
        assert log.read(db.Problem("X -> Y", "Y")).column(1).tolist() == [0, 1]


def test_a_recoded_blank_is_a_level_of_the_log():
    log = db.Log({"X": ["coupon", None], "Y": [0, 1]}, recode={"X": {None: "none"}})
    assert db.Problem("X -> Y", "Y").with_levels_from(log).levels["X"] == ("coupon", "none")


def test_discovery_keeps_doses_codes_and_regions():
    log = db.Log(
        {"dose": [0.5, 1.0], "code": ["007", "07"], "region": ["NA", "EU"], "Y": ["1,000", "500"]},
        do=["dose"],
    )
    levels = db.Problem("{dose code region} -> Y", "Y").with_levels_from(log).levels
    assert dict(levels) == {"dose": (0.5, 1), "code": ("007", "07"), "region": ("EU", "NA"), "Y": float}


def test_levels_come_from_logs_only_when_asked():
    log = db.Log({"X": ["b", "a"], "N": [3, 1], "F": [0.5, 2], "B": [1, 1], "Y": ["won", "lost"]})
    problem = db.Problem("{X N F B} -> Y", "Y", success="won", levels={"N": [1, 2, 3]}).with_levels_from(
        [log]
    )
    assert dict(problem.levels) == {
        "X": ("a", "b"),
        "N": (1, 2, 3),
        "F": float,
        "B": (0, 1),
        "Y": ("lost", "won"),
    }
    assert (problem.manipulable, problem.reward_values) == (("X", "N", "B"), {"lost": 0, "won": 1})


@pytest.mark.filterwarnings("ignore:.*empty cells")
@settings(max_examples=300)
@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.text(',;"\n\r\t .-0a\x00', max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path, start, length, insert):
    with suppress(db.InputError):
        assert len(read(tmp_path, CLEAN[:start] + insert + CLEAN[start + length :])) <= 6


@pytest.mark.filterwarnings("ignore:.*empty cells", "ignore:From the logs")
@settings(max_examples=200)
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), max_size=14))
def test_levels_from_any_cells_are_found_or_refused(tmp_path, rows):
    (tmp_path / "old.csv").write_text("\n".join(["W,X,Y", *map(",".join, rows)]))
    log = db.Log(tmp_path / "old.csv")
    with suppress(db.InputError):
        assert len(log.read(db.Problem("{W X} -> Y", "Y").with_levels_from(log))) <= len(rows)
