"""Files that are damaged, hold totals or are of another format."""

import gzip

import pandas as pd
import polars as pl
import pytest

import dobandit as db
from dobandit.data.logs import delimited

PROBLEM = db.Problem("X -> Y", "Y", levels={"Y": float})


@pytest.fixture
def saved(tmp_path):
    def save(text, name="old.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return db.Log(tmp_path / name)

    return save


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 1000)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        'X\tY\tnote\n0\t1\t"great\n1\t0\ta\n1\t0\t"nice" he said\n1\t1\tc\n',
        'X,Y,note\n0,1,"big\n1,0,a\n1,1,c',
        'X,Y,note\n0,1,"big\n1,0,a\n1,1,24"\n',
        'X,Y,note\n0,1,"\n1,0,"\n1,1,c\n',
        'note,X,Y\n"great,0,1\n"nice" he said,1,0\nc,1,1\n',
        'X,note,Y\n0,"big,1\n1,a,0\n',
        'who,X,Y,note\n"Li, A",0,1,"big\nb,1,0,24"\nc,1,1,\n',
    ],
)
def test_a_stray_quote_swallows_no_rows(saved, text, end):
    with pytest.raises(db.DataError, match=r"row 2: .*never closed"):
        saved(text.replace("\n", end)).read(PROBLEM)


@pytest.mark.parametrize("before", [0, 150, 166, 167, 700, 995])
@pytest.mark.parametrize("closed_after", [None, 1, 400])
def test_a_stray_quote_is_found_anywhere_in_a_large_file(saved, small_batches, before, closed_after):
    rows = ["0,1,a"] * 1000
    rows[before] = '1,0,"big'
    if closed_after:
        rows[min(before + closed_after, 999)] = '1,0,24"'
    with pytest.raises(db.DataError, match=f"row {before + 2}: .*never closed"):
        saved("\n".join(["X,Y,note", *rows])).read(PROBLEM)


@pytest.mark.parametrize(
    "note",
    ['"thanks\n"', '"Hello\nwell, good, bye"', '"Flat 2\n12, Main St, Leeds"', '24" tv', '"nice" he said'],
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_note_may_hold_line_breaks_and_quotes(saved, note, end):
    assert len(saved(f"X,Y,note\n0,1,a\n1,0,{note}{end}").read(PROBLEM)) == 2


ROWS = "ann,0,10\nbob,1,20\ncy,0,15\n"


@pytest.mark.parametrize(
    ("rows", "row"),
    [
        *((f"{ROWS}{label},,4800\n", 5) for label in ("Total", "SUM", "Grand total", " totals: ", "Average")),
        (f"{ROWS}Total,1,45\n", 5),
        (f"{ROWS},Total,45\n", 5),
        (f"{ROWS}\nTotal (n=3),,45\n\n\n\n\n\n", 6),
        (f"Total,,45\n{ROWS}", 2),
        (f"{ROWS}north Total,1,45\n{ROWS}south Total,1,45\n{ROWS}", 5),
        (f"{ROWS}Subtotal,1,45\n{ROWS}Subtotal,1,45\n", 5),
        (f"{ROWS * 300}Total,300,13500\n", 902),
    ],
)
def test_a_total_is_refused_by_its_row(saved, small_batches, rows, row):
    log = saved("who,X,Y\n" + rows)
    for read in (log.read, lambda problem: problem.with_levels_from(log)):
        with pytest.raises(db.DataError, match=f"row {row}: .*sum up"):
            read(PROBLEM)


def test_a_total_is_refused_in_a_data_frame():
    table = pd.DataFrame({"X": [0, 1, 0], "Y": [10, 20, 15]})
    table.loc["Total"] = table.sum()
    for source in (table, pl.DataFrame({"who": [*"abc", "Total"], "X": [0, 1, 0, None], "Y": [1, 2, 3, 6]})):
        with pytest.raises(db.DataError, match='row 4: "Total"'):
            db.Log(source).read(PROBLEM)


def test_total_may_be_a_level_a_customer_or_part_of_a_remark(saved):
    log = saved("X,Y\npartial,1\npartial,2\ntotal,3\ntotal,9\ntotal,8.5\n")
    problem = PROBLEM.with_levels_from(log)
    assert (problem.levels["X"], len(log.read(problem))) == (("partial", "total"), 5)
    with pytest.warns(UserWarning, match="empty"):
        assert len(saved("X,Y\npartial,1\npartial,2\ntotal,\n").read(problem)) == 3
    with pytest.raises(db.DataError, match='row 4: "Total"'):
        saved("X,Y\npartial,1\ntotal,2\nTotal,3\n").read(problem)
    assert len(saved(f"who,X,Y\n{ROWS}total rubbish,0,3\nTotal,1,99\n").read(PROBLEM)) == 5


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [
        ("old.dta", b"\x72\x02\x01\x00\xff", "Stata.*read_stata"),
        ("old.csv", b"<stata_dta><header>", "Stata"),
        ("OLD.SAV", b"$FL2", "SPSS.*read_spss"),
        ("old.sas7bdat", b"\x00\x00\xc2", "SAS.*read_sas"),
        ("old.rds", gzip.compress(b"X\n", mtime=0), "R data.*write.csv"),
        ("old.feather", b"ARROW1", "Feather.*read_ipc"),
        ("old.csv.zip", b"PK\x03\x04", "zip archive.*Unpack"),
        ("old.xlsx", b"PK\x03\x04", "workbook.*CSV"),
        ("old.json.gz", gzip.compress(b"[]", mtime=0), "JSON.*read_json"),
        ("old.txt", b'{"X": 0, "Y": 1}\n', "JSON"),
        ("old.csv", gzip.compress(b"X,Y\n", mtime=0), r"gzipped.*\.gz"),
    ],
)
def test_another_format_is_named_with_the_way_out(saved, name, start, message):
    with pytest.raises(db.DataError, match=message):
        saved(start, name).read(PROBLEM)
