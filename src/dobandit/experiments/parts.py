"""Finished parts of a long experiment, kept on disk so that it resumes after an interruption."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import polars as pl

from dobandit import __version__
from dobandit.errors import InputError


class Parts:
    """A part is named by a hash of all that it depends on, so a changed setting never meets an old result."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None

    def path(self, key: object) -> Path:
        return self.folder / f"{hashlib.sha256(repr((__version__, key)).encode()).hexdigest()[:20]}.parquet"

    def put(self, key: object, table: pl.DataFrame) -> None:
        write_whole(table, self.path(key))

    def get(self, key: object, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        if not self.path(key).exists():
            self.put(key, compute())
        return pl.read_parquet(self.path(key), glob=False)


def write_whole(table: pl.DataFrame, path: Path) -> None:
    """The file appears only once it is complete."""
    unfinished = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        table.write_parquet(unfinished)
        unfinished.replace(path)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot write {path}: {error}") from None


def digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
