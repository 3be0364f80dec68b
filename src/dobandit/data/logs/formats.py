"""Files that hold a table in a format which is not read, and what to do with each."""

from pathlib import Path
from typing import NamedTuple

from dobandit.errors import DataError


class _Format(NamedTuple):
    called: str
    way_out: str
    suffixes: str
    starts: tuple[bytes, ...] = ()
    """How such a file begins, whatever it is named."""


def _through(reader: str) -> str:
    return f"Save it as CSV, or read it with {reader} and give the data frame."


_UNPACK = "Unpack it, and give the table inside; only a .gz file is read packed."
_FORMATS = (
    _Format("a workbook", _through("pandas.read_excel"), ".xlsx .xlsm .xlsb .xls .ods", (b"\xd0\xcf\x11",)),
    _Format("a Numbers document", "Export it as CSV.", ".numbers"),
    _Format("a Stata file", _through("pandas.read_stata"), ".dta", (b"<stata_dta>",)),
    _Format("an SPSS file", _through("pandas.read_spss"), ".sav .zsav .por", (b"$FL2", b"$FL3")),
    _Format("a SAS file", _through("pandas.read_sas"), ".sas7bdat .xpt", (b"HEADER RECORD*******",)),
    _Format("an R data file", "Save it from R with write.csv.", ".rds .rdata .rda"),
    _Format("a MATLAB file", "Save it from MATLAB with writetable.", ".mat", (b"MATLAB 5.0 MAT",)),
    _Format("a Feather (Arrow) file", _through("polars.read_ipc"), ".feather .arrow .ipc", (b"ARROW1",)),
    _Format("an ORC file", _through("pandas.read_orc"), ".orc"),
    _Format("an Avro file", _through("polars.read_avro"), ".avro", (b"Obj\x01",)),
    _Format("an HDF5 file", _through("pandas.read_hdf"), ".h5 .hdf5", (b"\x89HDF",)),
    _Format("a NumPy file", "Load it, and give a dict of its columns.", ".npy .npz", (b"\x93NUMPY",)),
    _Format("a pickle", _through("pandas.read_pickle"), ".pkl .pickle"),
    _Format("an SQLite database", _through("pandas.read_sql"), ".sqlite .sqlite3", (b"SQLite format 3",)),
    _Format("a JSON Lines file", _through("polars.read_ndjson"), ".jsonl .ndjson"),
    _Format("a JSON file", _through("pandas.read_json"), ".json", (b'{"', b'[{"')),
    _Format("an XML file", _through("pandas.read_xml"), ".xml", (b"<?xml",)),
    _Format("a web page", _through("pandas.read_html"), ".html .htm", (b"<!DOCTYPE", b"<html")),
    _Format("a PDF document", "Export the table as CSV from where it came.", ".pdf", (b"%PDF-",)),
    _Format("a zip archive", _UNPACK, ".zip"),
    _Format("an archive", _UNPACK, ".tar .tgz .7z .rar .bz2 .xz .zst .lz4"),
    _Format("a zip archive or a workbook", "Unpack it, or save it as CSV.", "", (b"PK\x03\x04",)),
    _Format("gzipped", "End its name with .gz.", "", (b"\x1f\x8b",)),
    _Format("a Parquet file", "End its name with .parquet.", "", (b"PAR1\x15",)),
)


def refuse_other_formats(path: Path, start: bytes) -> None:
    """`start` is how the file begins, once unpacked. The name goes first, since many formats are zip archives."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    by_name = (known for known in _FORMATS if suffix in known.suffixes.split())
    by_start = (known for known in _FORMATS if start.startswith(known.starts))
    if found := next(by_name, None) or next(by_start, None):
        raise DataError(f"{path} is {found.called}, and cannot be read as it is. {found.way_out}")
